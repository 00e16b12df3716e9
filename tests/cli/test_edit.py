"""Owning a segmentation from the command line."""

from pathlib import Path

import pandas as pd
import pytest

from aamrt_spark import load_model


def test_edits_apply_in_their_order_and_survive_a_refit(aamrt, shop):
    line = "edit fitted shop.csv --split 0:age --merge 1,2 --split 1:spend --out edited"
    printed = aamrt(f"{line} --dialect duckdb").out
    model = load_model("edited/model.json")
    expected = load_model("fitted/model.json").split(0, shop, on="age").merge([1, 2], shop)
    assert model.to_sql() == expected.split(1, shop, on="spend").to_sql()
    assert printed == f"{model}\n"
    assert Path("edited/rules.sql").read_text() == model.to_sql("duckdb") + "\n"
    assert model.changes[1] in Path("edited/report.html").read_text(encoding="utf-8")
    aamrt("segment shop.csv --previous edited --out next")
    assert load_model("next/model.json").to_sql() == model.to_sql()


def test_a_cut_is_moved_in_place(aamrt):
    aamrt("fit shop.csv --clusters 2 --split-on spend --out two")
    assert "spend <= 500" in aamrt("edit two shop.csv --move 2=500 --out two").out


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("", "at least one of --merge"),
        ("--merge 1+2", "as in --merge 1,4"),
        ("--move 2", "as in --move 5=500"),
        ("--merge 0,1 --split 1", "no cluster 1"),
    ],
)
def test_a_bad_edit_writes_nothing(refusal, flags, message):
    assert message in refusal(f"edit fitted shop.csv {flags} --out fitted")


def test_given_segments_are_adopted(aamrt):
    aamrt("fit shop.csv --explain town --out towns")
    assert "O'Fallon + Orléans" in aamrt("edit towns shop.csv --merge 1,2 --out two").out


def test_values_and_display_names_reach_the_profile_and_report(aamrt, refusal, shop):
    aamrt("name fitted --display-names 'spend=Spend in 2026' --out fitted/model.json")
    aamrt("profile fitted shop.csv --values spend --columns age --out profile.csv")
    profile = pd.read_csv("profile.csv", index_col=[0, 1])["all rows"]
    assert profile["Spend in 2026", "total"] == pytest.approx(shop.spend.sum())
    assert "share of total" in aamrt("profile fitted shop.csv --values spend").out
    aamrt("report fitted shop.csv --values spend --out r.html")
    assert "of Spend in 2026." in Path("r.html").read_text(encoding="utf-8")
    assert ".csv or .xlsx" in refusal("profile fitted shop.csv --out p.txt")
