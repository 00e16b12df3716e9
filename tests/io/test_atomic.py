"""An output appears whole or not at all, whether it is a file or a folder."""

from functools import partial
from unittest.mock import Mock

import pytest

from aamrt_spark.io.location import Location
from aamrt_spark.io.writing.atomic import staged
from aamrt_spark.model.errors import AamrtError


def write(path, kind, text):
    if kind == "folder":
        path.mkdir()
    (path / "part" if kind == "folder" else path).write_text(text)


def contents(folder):
    return [path.read_text() for path in folder.rglob("*") if path.is_file()]


@pytest.mark.parametrize("old", ["file", "folder"])
@pytest.mark.parametrize("new", ["file", "folder"])
def test_the_old_output_stays_until_the_new_one_is_complete(tmp_path, old, new):
    write(tmp_path / "out", old, "old")
    with pytest.raises(KeyboardInterrupt), staged(tmp_path / "out") as draft:
        write(draft, new, "half")
        raise KeyboardInterrupt
    assert contents(tmp_path) == ["old"]

    with staged(tmp_path / "out") as draft:
        write(draft, new, "new")
    assert contents(tmp_path) == ["new"]
    assert [path.name for path in tmp_path.iterdir()] == ["out"]


@pytest.mark.parametrize(
    ("one", "other", "expected"),
    [
        ("data/a.csv", "./data/../data/a.csv", True),
        ("data/a.csv", "link/a.csv", True),
        ("data/a.csv", "file://{here}/data", True),
        ("data/*.csv", "data/a.csv", True),
        ("data", "data/new/b.csv", True),
        ("data/a.csv", "data/a.csv.gz", False),
        ("s3://lake/sales/", "s3://lake/sales/labelled", True),
        ("s3://lake/sales", "s3://lake/sales_labelled", False),
        ("table:Shop.Sales", "table:shop.`sales`", True),
        ("table:shop.sales", "table:shop.sales_2", False),
    ],
)
def test_other_names_for_the_same_place(tmp_path, monkeypatch, one, other, expected):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "data").mkdir()
    (tmp_path / "data/a.csv").touch()
    (tmp_path / "link").symlink_to("data")
    one, other = Location(one), Location(other.format(here=tmp_path))
    assert one.overlaps(other) is other.overlaps(one) is expected


@pytest.mark.parametrize("first", ["file", "folder"])
@pytest.mark.parametrize("second", ["file", "folder"])
@pytest.mark.parametrize("has_links", [True, False])
def test_the_first_to_finish_keeps_a_new_name(tmp_path, monkeypatch, first, second, has_links):
    if not has_links:
        monkeypatch.setattr("os.link", Mock(side_effect=PermissionError))
    claim = partial(staged, tmp_path / "out", overwrite=False)
    with pytest.raises(AamrtError, match="--overwrite"), claim() as slow:
        write(slow, second, "second")
        with claim() as quick:
            write(quick, first, "first")
    assert contents(tmp_path) == ["first"]
    assert [path.name for path in tmp_path.iterdir()] == ["out"]
