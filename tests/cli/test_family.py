"""The commands with trees that predict, and with ensembles."""

from pathlib import Path

import duckdb
import pandas as pd
import pytest

from aamrt_spark import load_model


@pytest.mark.parametrize(
    "flags",
    [
        "--target spend --leaves 3",
        "--target town",
        "--explain town",
        "--target town --ensemble forest --trees 3",
        "--target spend --ensemble boosting --trees 4 --row-weights age",
    ],
)
def test_fit_label_and_sql_agree(aamrt, shop, flags):
    assert aamrt(f"fit shop.csv --out out --dialect duckdb {flags}").out == aamrt("show out").out
    aamrt("label out shop.csv --out labelled.parquet")
    expected = load_model("out/model.json").predict(shop).tolist()
    assert pd.read_parquet("labelled.parquet").prediction.tolist() == expected
    rows = duckdb.sql(f"SELECT {Path('out/rules.sql').read_text()} FROM 'shop.csv'").fetchall()
    assert [row[0] for row in rows] == expected


def test_behaviour_is_clustered_and_described_by_other_columns(aamrt):
    aamrt("fit shop.csv --out out --targets spend,town --leaves 3")
    aamrt("label out shop.csv --out labelled.csv --as-clusters")
    assert pd.read_csv("labelled.csv").cluster.value_counts().tolist() == [60, 40, 20]
    assert "age" in aamrt("show out --importance").out


def test_select_lists_the_relevant_columns(aamrt, shop):
    shop.assign(noise=[7 * i % 11 for i in range(120)]).to_csv("noisy.csv", index=False)
    assert aamrt("select noisy.csv --target spend").out.split() == ["age", "town"]


def test_an_option_for_another_kind_of_model_is_refused(refusal):
    assert "--probabilities" in refusal("label fitted shop.csv --out out.csv --probabilities")
    assert "--target" in refusal("sql fitted --dialect spark --target spend")
