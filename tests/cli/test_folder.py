"""A fit's folder: people's work in it is never replaced unasked, and its three files agree."""

import json
from pathlib import Path

import pytest

from aamrt_spark import AAMRT, AamrtWarning, load_model

FIT = "fit shop.csv --clusters 3 --out fitted"


def assert_agrees(folder, dialect="spark", **options):
    model = load_model(f"{folder}/model.json")
    assert Path(folder, "rules.sql").read_text("utf-8") == model.to_sql(dialect, **options) + "\n"
    assert Path(folder, "report.html").read_text("utf-8") == model.to_html()
    assert len(list(Path(folder).iterdir())) == 3
    return model


def rewrite(name, change):
    path = Path("fitted", name)
    path.write_text(change(path.read_text("utf-8")), "utf-8")


@pytest.mark.parametrize(
    ("line", "work"),
    [
        ("name fitted 0=Savers", "given names"),
        ("name fitted --display-names age=Years", "display names"),
        ("edit fitted shop.csv --merge 0,1", "edits"),
    ],
)
def test_a_model_that_someone_worked_on_is_replaced_only_by_its_own_sequel(
    aamrt, refusal, line, work
):
    aamrt("prune fitted --clusters 3 --out plain.json")
    aamrt(f"{line} --out fitted")
    for other in (
        FIT,
        f"{FIT} --previous plain.json",
        "edit plain.json shop.csv --merge 1,2 --out fitted",
        "prune plain.json --clusters 2 --out fitted",
        "name plain.json 1=Others --out fitted/model.json",
    ):
        message = refusal(other)
        assert f"a model with {work}" in message and "--overwrite" in message
        assert "reading" not in message
    aamrt(f"{FIT} --previous fitted/model.json")
    aamrt(f"{FIT} --overwrite")
    aamrt(FIT)


@pytest.mark.parametrize(
    ("name", "change"),
    [
        ("model.json", lambda _: '{"layers": 3}'),
        ("model.json", lambda text: json.dumps(json.loads(text) | {"version": 99})),
        ("rules.sql", lambda text: text.replace("CASE", "CASE WHEN vip THEN 7")),
        ("report.html", lambda _: "<!DOCTYPE html><h1>Board pack</h1>"),
        ("report.html", lambda text: text.replace("<main>", "<main><p>Ask Ada</p>")),
    ],
)
def test_a_file_that_is_not_as_it_was_written_is_kept(aamrt, refusal, name, change):
    aamrt("prune fitted --clusters 3 --out plain.json")
    rewrite(name, change)
    assert f"fitted/{name} is not" in refusal(FIT)
    assert f"fitted/{name} is not" in refusal("prune plain.json --clusters 2 --out fitted")
    if name != "model.json":
        assert f"fitted/{name} is not" in refusal(f"{FIT} --previous fitted")
    aamrt("prune plain.json --clusters 2 --out fitted --overwrite")
    assert_agrees("fitted")


def test_other_line_endings_are_no_change(aamrt):
    for path in Path("fitted").iterdir():
        path.write_bytes(path.read_bytes().replace(b"\n", b"\r\n"))
    assert "wrote" in aamrt(FIT).err


@pytest.mark.parametrize("out", ["fitted", "fitted/model.json", "new", "new/", "new/model.json"])
def test_naming_and_pruning_keep_the_three_files_in_agreement(aamrt, out):
    aamrt("sql fitted --dialect mysql --labels names --out fitted/rules.sql")
    folder = out.partition("/")[0]
    aamrt(f"prune fitted --clusters 2 --out {out}")
    assert assert_agrees(folder, "mysql", labels="names").n_clusters == 2
    aamrt(f"name {folder} 0=Savers --out {out}")
    assert assert_agrees(folder, "mysql", labels="names").cluster_names[0] == "Savers"
    aamrt(f"name {folder} 1=Others --out {out} --dialect sqlite")
    assert_agrees(folder, "sqlite")


def test_a_renaming_keeps_the_tables_figures(aamrt):
    aamrt("report fitted shop.csv --values spend --out fitted/report.html")
    assert "aamrt report" not in aamrt("name fitted 0=<Savers> --out new").err
    load_model("new/model.json").with_names({1: "O'Brien's"}).save("new/model.json")
    aamrt("report new shop.csv --values spend --out fresh.html")
    assert Path("new/report.html").read_text("utf-8") == Path("fresh.html").read_text("utf-8")


def test_an_edit_keeps_the_dialect_and_a_lone_file_stays_alone(aamrt):
    aamrt("sql fitted --dialect mysql --out fitted/rules.sql")
    aamrt("edit fitted shop.csv --merge 0,1 --out fitted")
    rules = load_model("fitted/model.json").to_sql("mysql")
    assert Path("fitted/rules.sql").read_text("utf-8") == rules + "\n"
    aamrt("name fitted 0=Savers --out model.json")
    assert not Path("rules.sql").exists()


def test_pruning_the_only_copy_does_not_drop_its_names(aamrt, refusal):
    aamrt("name fitted 0=A 1=B 2=C --out fitted")
    assert "would lose the given names" in refusal("prune fitted --clusters 2 --out fitted")
    assert "not have the given names" in aamrt("prune fitted --clusters 2 --out two.json").err
    aamrt("prune fitted --clusters 2 --out two.json")
    aamrt("prune fitted --clusters 2 --out fitted --overwrite")


def test_one_file_of_a_folder_comes_from_its_own_model(aamrt, refusal):
    aamrt("prune fitted --clusters 2 --out two.json")
    assert "another model" in refusal("sql two.json --dialect spark --out fitted/rules.sql")
    assert "another model" in refusal("report two.json shop.csv --out fitted/report.html")
    aamrt("report fitted shop.csv --out fitted/report.html")
    rewrite("rules.sql", lambda text: f"-- checked by Ada\n{text}")
    assert "--overwrite" in refusal("sql fitted --dialect spark --out fitted/rules.sql")


def test_saving_into_a_folder_brings_it_up_to_date(aamrt, shop):
    model = AAMRT(2).fit(shop)
    model.save("fitted/model.json")
    assert assert_agrees("fitted").n_clusters == 2
    rewrite("rules.sql", lambda _: "-- Ada's")
    with pytest.warns(AamrtWarning, match="left as it is"):
        model.with_names(["A", "B"]).save("fitted/model.json")
    assert Path("fitted/rules.sql").read_text() == "-- Ada's"


@pytest.mark.parametrize("name", ["model.json", "rules.sql", "report.html"])
def test_a_failure_between_the_writes_changes_nothing(refusal, monkeypatch, name):
    replace = Path.replace

    def failing(draft, target):
        if Path(target).name == name:
            raise PermissionError(f"{name} is open in another program")
        return replace(draft, target)

    monkeypatch.setattr(Path, "replace", failing)
    for out in ("fitted", "new"):
        assert "open in another" in refusal(f"prune fitted --clusters 2 --out {out}")
