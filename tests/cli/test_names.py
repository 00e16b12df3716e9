"""Names wherever ids go, renaming in place, and the commands `why` and `contrast`."""

import runpy
from pathlib import Path

import pandas as pd
import pytest

from aamrt_spark import AamrtError, AamrtWarning, load_model
from aamrt_spark.cli.clusters import cluster_before, cluster_of, clusters_of

NAMED = {0: "low, town: Rome", 1: "low", 2: "a=b", 3: "2024", 4: "0", 5: "Gold", 6: "GOLD"}
JOBS = Path(__file__).parents[2] / "jobs"


@pytest.fixture
def named(aamrt, shop):
    """The model in fitted/, with names that hold every mark."""
    shop.assign(customer_id=[f"{i:03}" for i in range(120)]).to_csv("ids.csv", index=False)
    aamrt("name fitted '0=Young, town: A' 1=Big=spenders 2=Old")
    return load_model("fitted")


def test_names_are_told_from_the_marks_around_them():
    assert clusters_of("LOW, town: Rome, low,2024,2", NAMED) == [0, 1, 3, 2]
    assert clusters_of('"low, town: Rome",GOLD', NAMED) == [0, 6]
    assert cluster_before(":", "low, town: Rome", NAMED) == (0, None)
    assert cluster_before(":", "low, town: Rome:a:b", NAMED) == (0, "a:b")
    assert cluster_before("=", "a=b=c", NAMED) == (2, "c")
    assert cluster_before("=", "1=a=b", NAMED) == (1, "a=b")
    with pytest.warns(AamrtWarning, match="Took 0 for an id.*its id, 4"):
        assert cluster_of("0", NAMED) == 0
    with pytest.raises(AamrtError, match=r"(?s)no cluster 'gold'.*5: 'Gold'"):
        cluster_of("gold", NAMED)
    with pytest.raises(AamrtError, match="more than one way"):
        clusters_of("a,b,c", {0: "a", 1: "b", 2: "c", 3: "a,b"})


def test_python_takes_text_for_a_name_and_a_number_for_an_id(fitted_folder, shop):
    model = load_model(fitted_folder / "fitted").with_names(["2", "0", "Old"])
    assert model.with_names({"2": "a", 2: "b"}).cluster_names == ["a", "0", "b"]
    assert model.to_sql(form="where", cluster="old") == model.to_sql(form="where", cluster=2)
    assert model.merge(["0", "old"], shop).cluster_sizes == [60, 60]
    before = shop.assign(id=range(120))
    moved = model.movers(before, before.assign(id=range(119, -1, -1)), "id", left="Old", joined="2")
    assert moved.id.tolist() == list(range(100, 120))
    with pytest.raises(AamrtError, match="Name each once"):
        model.with_names({"Old": "a", 2: "b"})


def test_renaming_is_one_step(named, aamrt, refusal):
    aamrt("name fitted 'big=spenders=Old' old=Retired")
    assert load_model("fitted").cluster_names == ["Young, town: A", "Old", "Retired"]
    assert "Retired" in Path("fitted/report.html").read_text(encoding="utf-8")
    named.save("one.json")
    aamrt("name one.json Old=Gold")
    assert load_model("one.json").cluster_names[2] == "Gold"
    assert "2: 'Retired'" in refusal("name fitted Gold=Silver")
    aamrt("fit shop.csv --target spend --leaves 2 --out tree")
    assert "Give --out" in refusal("name tree 0=Low")


def test_edits_take_names(named, aamrt, shop):
    aamrt("edit fitted shop.csv --split 'Young, town: A:age' --merge Big=spenders,old --out new")
    assert load_model("new").to_sql() == named.split(0, shop, on="age").merge([1, 2], shop).to_sql()


def test_why(named, aamrt, refusal, shop):
    printed = aamrt("why fitted ids.csv --key 007").out
    assert printed == repr(named.why(shop.iloc[7])).replace("This row", "customer_id 007") + "\n"
    assert "to cluster 2: Old" in aamrt("why fitted ids.csv customer_id=007 --to old").out
    assert "as in --on age" in refusal("why fitted shop.csv --key 7")


def test_contrast(named, aamrt, refusal, shop):
    for _ in range(2):  # it replaces its own file
        printed = aamrt("contrast fitted ids.csv old 1 --out c.csv").out
    assert printed.splitlines()[3].split() == ["Old", "Big=spenders", "difference"]
    ages = pd.read_csv("c.csv", index_col=0).loc["age", ["2: Old", "1: Big=spenders"]]
    assert ages.tolist() == pytest.approx([shop.age[100:].median(), shop.age[60:100].median()])
    assert "2: 'Old'" in refusal("contrast fitted ids.csv")


def test_help_leads_with_the_main_job_and_offers_nothing_that_is_refused(aamrt):
    listed = aamrt("--help").out
    assert listed.index("\n  segment") < listed.index("\n  why") < listed.index("\n  compare")
    for flag in ("--target ", "--explain ", "--leaves ", "--learning-rate ", "forest|boosting"):
        assert flag in aamrt("fit --help").out
        assert flag not in aamrt("segment --help").out


@pytest.mark.slow
@pytest.mark.parametrize("line", ["why fitted ids.csv --key 007", "contrast fitted ids.csv Old 0"])
def test_the_jobs_print_the_same(spark, named, aamrt, monkeypatch, capsys, line):
    expected = aamrt(line).out
    monkeypatch.setattr("sys.argv", line.split())
    runpy.run_path(str(JOBS / f"{line.split()[0]}.py"), run_name="__main__")
    assert capsys.readouterr().out == expected
