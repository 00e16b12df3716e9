"""The report that a fit writes, refits, and the drift check, as commands."""

from pathlib import Path

from aamrt_spark import load_model


def test_the_report_follows_names_and_profiles_described_columns(aamrt, shop):
    shop.assign(visits=4321, score=["1"] * 119 + ["?"]).to_csv("more.csv", index=False)
    aamrt("fit more.csv --clusters 3 --describe visits --exclude score --out out")
    assert "4,321" in Path("out/report.html").read_text()
    aamrt("name out 0=Savers --out named.json")
    aamrt("report named.json more.csv --out named.html --examples 2")
    assert "Savers" in Path("named.html").read_text()
    assert "Example rows" in Path("named.html").read_text()


def test_a_refit_into_the_same_folder_keeps_names(aamrt, shop):
    aamrt("name fitted 0=Savers --out fitted/model.json")
    before = load_model("fitted/model.json").transform(shop, labels="names")
    shop[::-1].assign(age=shop.age + 1).to_csv("later.csv", index=False)
    assert "0: Savers" in aamrt("fit later.csv --clusters 3 --previous fitted --out fitted").out
    assert load_model("fitted/model.json").transform(shop, labels="names").equals(before)


def test_drift_has_an_exit_status_of_its_own(aamrt, shop, refusal):
    assert aamrt("drift fitted shop.csv").out.endswith("No drift.\n")
    shop.assign(town="Bern").to_csv("moved.csv", index=False)
    outcome = aamrt("drift fitted moved.csv", fails=True)
    assert outcome.status == 3
    assert "town: unseen in 120 rows, such as 'Bern'." in outcome.out
    shop.drop(columns="age").to_csv("less.csv", index=False)
    assert aamrt("drift fitted less.csv", fails=True).status == 1
    assert "would change the input" in refusal("report fitted shop.csv --out shop.csv")
