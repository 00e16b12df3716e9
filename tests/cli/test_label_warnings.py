"""`aamrt label` on rows that are unlike the fit's in the columns that the rules test."""

import json
import sqlite3
from contextlib import closing
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

from aamrt_spark import load_model
from aamrt_spark.backends import backend_for
from aamrt_spark.evaluate.unfamiliar import UnfamiliarValues

pytestmark = pytest.mark.compat
FIXTURES = Path(__file__).parents[1] / "fixtures"


@pytest.fixture
def homes():
    """Two common codes settle the price, and 30% of the rows have a rare one."""
    random = np.random.default_rng(0)
    codes = np.array(["02134"] * 140 + ["02139"] * 140 + [f"0{3000 + i // 2}" for i in range(120)])
    price = np.where(codes == "02134", 900, 100) + random.normal(0, 5, 400).round(1)
    return pd.DataFrame({"zip": codes, "price": price})


@pytest.fixture
def warnings_for(aamrt):
    def label(table, model, name="rows.parquet"):
        (table.to_csv if name.endswith("csv") else table.to_parquet)(name, index=False)
        return aamrt(f"label {model} {name} --out out.parquet --overwrite -q").err

    return label


@pytest.fixture
def fit(aamrt):
    def run(table, flags):
        table.to_parquet("fitted.parquet", index=False)
        aamrt(f"fit fitted.parquet {flags} --out own")
        return "own"

    return run


@pytest.mark.parametrize("engine", ["local", pytest.param("spark", marks=pytest.mark.spark)])
def test_empty_and_respelled_columns_warn_with_both_shares(
    aamrt, fit, homes, engine, request, tmp_path
):
    if engine == "spark":
        request.getfixturevalue("spark")
    fit(homes[:280], "--clusters 2 --split-on zip")
    homes[:280].assign(zip=[None] * 70 + ["2134"] * 140 + ["02139"] * 70).to_parquet("new.parquet")
    outcome = aamrt(f"label own new.parquet --engine {engine} --out {tmp_path}/out.parquet -q")
    missing, unlisted = outcome.err.splitlines()
    assert "'zip', which the rules test, is missing in 25% of these rows (70 of 280)" in missing
    assert "such as '2134', in 50% of these rows (140 of 280), against 0% in the fit" in unlisted
    assert len(pd.read_parquet("out.parquet")) == 280


def test_a_table_in_a_database_warns(aamrt, fit, homes):
    pytest.importorskip("sqlalchemy")
    fit(homes[:280], "--clusters 2 --split-on zip")
    with closing(sqlite3.connect("homes.db")) as connection:
        homes[:280].replace("02134", "2134").to_sql("homes", connection)
    outcome = aamrt("label own sqlite:///homes.db --table homes --out view:labelled")
    assert "such as '2134', in 50% of these rows (140 of 280)" in outcome.err


def test_only_many_rows_in_a_tested_column_warn(warnings_for, shop, fit):
    model = fit(shop, "--clusters 3 --split-on spend")
    assert "100% of these rows (120 of 120), against 1%" in warnings_for(
        shop.assign(spend=None), model
    )
    few_more = shop.assign(spend=shop["spend"].mask(shop.index < 5))
    for table in (shop, shop[:0], shop[:4].assign(spend=None), few_more, shop.assign(age=None)):
        assert warnings_for(table, model) == ""


@pytest.mark.parametrize(
    "flags",
    ["--clusters 2 --split-on zip", "--target price", "--target price --ensemble forest --trees 5"],
)
def test_pooled_categories_raise_no_false_alarm(warnings_for, fit, homes, flags):
    model = fit(homes, f"{flags} --nominal zip --max-categories 10")
    assert warnings_for(homes, model) == ""
    said = warnings_for(homes.assign(zip=homes["zip"].str[1:]), model)
    counts = homes["zip"].value_counts()
    pooled = 1 - counts[counts >= 5][:10].sum() / len(homes)
    assert f"such as '2134', in 100% of these rows (400 of 400), against {pooled:.0%}" in said


def test_rows_that_weighed_nothing_raise_no_false_alarm(warnings_for, fit, shop):
    table = pd.concat([shop.assign(w=1), shop.assign(w=0, spend=np.nan)])
    model = fit(table, "--clusters 3 --split-on spend --row-weights w")
    assert warnings_for(table, model, "rows.csv") == ""
    assert "(121 of 240)" in warnings_for(table.assign(w="?"), model, "rows.csv")
    for new in (
        table.assign(w=1),
        table.drop(columns="w"),
        table.assign(w="?"),
        table.assign(w=-1),
    ):
        assert "(121 of 240), against 1% in the fit, by weight" in warnings_for(new, model)


def test_chunks_are_judged_together(aamrt, fit, homes):
    model = load_model(f"{fit(homes[:280], '--clusters 2 --split-on zip')}/model.json")
    unfamiliar = UnfamiliarValues(model._fit)

    def warnings_after(code, n_rows):
        unfamiliar.count(backend_for(pa.table({"ZIP": [code] * n_rows})))
        return unfamiliar.warnings()

    assert len(warnings_after("x", 10)) == 1
    assert warnings_after("02134", 980) == []
    assert "such as 'x', in 51% of these rows (1,020 of 2,000)" in warnings_after("y", 1010)[0]


@pytest.mark.parametrize("name", ["clusters", "cart", "forest", "boosting", "consensus", "refit"])
def test_models_of_the_first_release_warn(warnings_for, name):
    rows = pd.DataFrame(json.loads((FIXTURES / "v1" / "rows.json").read_text()))
    model = FIXTURES / "v1" / f"{name}.json"
    rows = rows.assign(joined=pd.to_datetime(rows["joined"]), seen=pd.to_datetime(rows["seen"]))
    assert warnings_for(rows, model) == ""
    root = load_model(model)._fit.trees[0].features[0].name
    assert f"Column {root!r}, which the rules test, is missing in 100%" in warnings_for(
        rows.assign(**{root: None}), model
    )
