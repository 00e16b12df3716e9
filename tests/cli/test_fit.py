"""`aamrt fit` in process, and the commands that read its model."""

import errno
from dataclasses import replace
from pathlib import Path

import duckdb
import pytest

from aamrt_spark import AAMRT, load_model


@pytest.mark.compat
def test_fit_prints_the_tree_and_writes_the_model_and_its_rules(aamrt, shop):
    outcome = aamrt("fit shop.csv --clusters 3 --dialect duckdb --out new/folder")
    model = load_model("new/folder/model.json")
    assert outcome.out == f"{model}\n" == f"{AAMRT(n_clusters=3).fit(shop)}\n"
    assert "reading shop.csv" in outcome.err
    assert sorted(model.cluster_sizes) == [20, 40, 60]
    rules = Path("new/folder/rules.sql").read_text(encoding="utf-8")
    labels = duckdb.sql(f"SELECT {rules} FROM 'shop.csv'").fetchall()
    assert [label for (label,) in labels] == list(model.predict(shop))


def test_the_number_of_clusters_is_chosen_when_not_given(aamrt):
    aamrt("fit shop.csv --out out")
    assert load_model("out/model.json").n_clusters == 3


def test_a_spreadsheet_export_gives_the_same_model(aamrt, shop):
    text = "Customers in May\n\n" + shop.to_csv(index=False, sep=";", decimal=",", na_rep="?")
    Path("export.txt").write_bytes(text.replace("\n", "\r\n").encode("cp1252"))
    outcome = aamrt("fit export.txt --encoding cp1252 --missing ? --clusters 3 --out out --quiet")
    found, clean = (load_model(f"{name}/model.json")._fit for name in ("out", "fitted"))
    assert replace(found, reading=clean.reading) == clean
    assert outcome.err.startswith("Warning: Skipped 1 row")
    assert "reading" not in outcome.err


def test_a_row_number_is_left_out_with_a_warning(aamrt, shop):
    shop.to_csv("indexed.csv")
    outcome = aamrt("fit indexed.csv --clusters 3 --out out --quiet")
    assert any("'column1'" in line for line in outcome.err.splitlines()[1:])
    assert "column1" not in load_model("out/model.json").features


def test_na_can_be_a_real_value(aamrt):
    Path("lands.csv").write_text("land,n\n" + "NA,1\nZA,1\nZA,1\n" * 10)
    aamrt("fit lands.csv --not-missing NA --clusters 2 --out out")
    assert "'NA'" in Path("out/rules.sql").read_text()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("absent.csv", "no file at absent.csv"),
        ("shop.csv --exclude spnd", "Did you mean 'spend'?"),
        ("shop.csv --weights age", "Write --weights A=2"),
        ("shop.csv --delimiter ab", "one character"),
        ("shop.csv --encoding klingon", "'klingon' is not known"),
        ("table:shop --engine local", "Only Spark can reach table:shop"),
        # No such table exists, so these are refused before Spark is asked for it.
        ("table:absent --clusters 0", "n_clusters=0 is not allowed"),
        ("table:absent --clusters atuo", "Did you mean 'auto'?"),
        ("table:absent --out shop.csv", "shop.csv is not a folder"),
        ("table:absent --out table:other", "a path or a URI is needed"),
        ("fitted --out fitted/inside", "would change the input"),
    ],
)
@pytest.mark.compat
def test_a_mistake_gets_a_message(refusal, arguments, message):
    assert message in refusal(f"fit --out fitted {arguments}")


def test_a_file_with_no_rows(refusal):
    Path("header.csv").write_text("age,spend\n")
    assert "no rows" in refusal("fit header.csv --out fitted")


@pytest.mark.parametrize(
    ("fault", "message"),
    [(OSError(errno.ENOSPC, "No space left"), "No space left"), (KeyboardInterrupt, "Aborted")],
)
def test_a_failure_on_the_second_file_leaves_both_earlier_ones(
    refusal, monkeypatch, fault, message
):
    write_text = Path.write_text

    def fail_on_rules(path, text, **options):
        write_text(path, text, **options)
        if path.name == "rules.sql":
            raise fault

    monkeypatch.setattr(Path, "write_text", fail_on_rules)
    assert message in refusal("fit shop.csv --clusters 2 --out fitted")


def test_show_takes_the_file_or_its_folder(aamrt):
    model = load_model("fitted/model.json")
    assert aamrt("show fitted").out == aamrt("show fitted/model.json").out == f"{model}\n"
    assert aamrt("show fitted --sizes").out.split()[0] == model.size_table.columns[0]


@pytest.mark.compat
def test_prune(aamrt):
    outcome = aamrt("prune fitted --clusters 2 --out two.json")
    assert load_model("two.json").n_clusters == 2
    assert outcome.out == aamrt("show two.json").out


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("show absent.json", "no file at absent.json"),
        ("show shop.csv", "shop.csv: "),
        ("prune fitted --out x.json", "either --clusters (or --leaves) or --alpha"),
        ("name fitted Savers --out x.json", "as in 0=Savers"),
        ("name fitted 7=Savers --out x.json", "7"),
    ],
)
def test_a_mistake_with_a_model_gets_a_message(refusal, line, message):
    assert message in refusal(line)
