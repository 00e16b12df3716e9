"""`aamrt lift`, and the outcome's flags."""

import sqlite3
from contextlib import closing
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from aamrt_spark import load_model
from aamrt_spark.cli import run_job


@pytest.fixture
def mailed(aamrt, shop):
    """In three groups, 6 of 60, 8 of 40 and 18 of 20 replied."""
    replied = np.arange(120) % 10 < np.repeat([1, 2, 9], [60, 40, 20])
    table = shop.assign(reply=np.where(replied, "Yes", "No"))
    table.to_csv("mailed.csv", index=False, sep=";", decimal=",", encoding="utf-8-sig")
    aamrt("fit mailed.csv --clusters 3 --outcome reply --outcome-weight 0 --out model")
    return table


def test_it_ranks_the_fitted_rows_or_those_of_a_table(aamrt, mailed):
    printed = aamrt("lift model --out gains.csv").out
    assert "holds 17% of the rows and 56% of those where reply is 'Yes'." in printed
    assert "20  16.7%  90.0%" in printed
    written = pd.read_csv("gains.csv", index_col="cluster")
    assert written.rate.tolist() == pytest.approx([0.9, 0.2, 0.1])
    assert written.captured.tolist() == pytest.approx([18 / 32, 26 / 32, 1])

    later = mailed[30:].replace({"Yes": "Y", "No": "n"})
    later.to_csv("later.csv", index=False)
    with closing(sqlite3.connect("shop.db")) as link:
        later.to_sql("later", link)
    printed = aamrt("lift model later.csv --of no --out gains.csv").out
    assert "rates are from all 90 rows in this table" in " ".join(printed.split())
    assert pd.read_csv("gains.csv").rate.tolist() == pytest.approx([0.9, 0.8, 0.1])
    assert aamrt("lift model sqlite:///shop.db --table later --of no").out == printed


def test_a_settings_file_may_name_the_outcome(aamrt, mailed):
    Path("own.yaml").write_text("n_clusters: 3\noutcome: reply\noutcome_weight: 0.5\n")
    aamrt("fit mailed.csv --config own.yaml --out steered")
    assert load_model("steered/model.json").outcome_weight == 0.5
    assert "held-out" in aamrt("lift steered").out
    assert "flatters" in aamrt("lift steered mailed.csv").out


def test_mistakes_are_explained(refusal, mailed):
    for line, message in {
        "lift fitted": "Fit a model with --outcome",
        "lift model --of maybe": "Choose from 'No', 'Yes'",
        "lift model shop.csv": "'reply'",
        "lift model --delimiter ,": "--delimiter is for reading INPUT",
        "lift model --out gains.xlsx": "End the name with .csv",
        "lift model --out shop.csv": "does not look like a gains table",
    }.items():
        assert message in refusal(line)


@pytest.mark.slow
def test_spark_gives_the_same_gains(spark, aamrt, mailed, monkeypatch):
    flags = ["mailed.csv", "--clusters", "3", "--outcome", "reply", "--outcome-weight", "0.5"]
    aamrt(f"segment {' '.join(flags)} --out local")
    monkeypatch.setattr("sys.argv", ["segment.py", *flags, "--out", "job"])
    run_job("segment")
    assert aamrt("lift job").out == aamrt("lift local").out
    assert aamrt("lift job mailed.csv --engine spark").out == aamrt("lift local mailed.csv").out
