"""Profiles against pandas, and the names that they suggest."""

import duckdb
import numpy as np
import pandas as pd
import pytest

from aamrt_spark import AAMRT, AamrtError
from aamrt_spark.datasets import synthetic_customers
from tests.tables import blobs

USED = ["orders", "basket_value", "days_since_order", "discount_share"]


@pytest.fixture(scope="module")
def table():
    return synthetic_customers(3000)


@pytest.fixture(scope="module")
def model(table):
    return AAMRT(4, features=USED, scale="log", sample_size=500).fit(table)


@pytest.mark.compat
def test_figures_are_those_of_all_rows_in_any_column(model, table):
    profile, labels = model.profile(table), model.predict(table)
    for cluster, rows in [("all", table), *table.groupby(labels)]:
        own = profile[cluster]
        assert own["", "rows"] == len(rows)
        for name in ("basket_value", "income", "age"):
            assert own[name, "mean"] == pytest.approx(rows[name].mean())
        assert own["income", "missing"] == pytest.approx(rows.income.isna().mean())
        assert own["churned", "share of True"] == pytest.approx(rows.churned.mean())
        assert own["region", "share of east"] == pytest.approx(
            (rows.region.dropna() == "east").mean()
        )
        assert own["joined", "mean"] == pd.to_datetime(rows.joined).mean().round("D").date()
    assert "customer_id" not in profile.index.get_level_values("column")


@pytest.mark.compat
def test_columns_can_be_chosen_and_may_be_awkward(model, table):
    table = table.assign(wild=[np.inf, 1e300] + [1.0] * 2998, empty=np.nan, nested=[[1]] * 3000)
    profile = model.profile(table, ["WILD", "empty"])
    assert list(profile.index[1:]) == [("wild", "mean"), ("empty", "missing")]
    assert "nested" not in model.profile(table).index.get_level_values("column")
    with pytest.raises(AamrtError, match="'nested' is not numbers"):
        model.profile(table, ["nested"])


def test_rows_are_weighted_as_in_the_fit(table):
    model = AAMRT(2, features=USED[1:], row_weights="orders").fit(table)
    mean = model.profile(table, ["age"])["all"]["age", "mean"]
    assert mean == pytest.approx(np.average(table.age, weights=table.orders))


def test_spark_makes_and_profiles_the_same_rows(spark, model, table):
    frame = synthetic_customers(3000, spark=spark)
    ours, theirs = (model.profile(rows).drop("sampled median", level=1) for rows in (frame, table))
    pd.testing.assert_frame_equal(ours, theirs)
    pd.testing.assert_frame_equal(model.drift(frame), model.drift(table))


def test_the_generator_is_seeded_and_of_any_size(table):
    large = synthetic_customers(60_001)
    assert list(large.customer_id) == list(range(100_001, 160_002))
    pd.testing.assert_frame_equal(table, synthetic_customers(3000))
    assert not table.equals(synthetic_customers(3000, seed=1))
    assert table.basket_value.skew() > 1


def test_names_say_what_sets_a_cluster_apart():
    rng, group = np.random.default_rng(0), np.arange(600) % 3
    table = pd.DataFrame(
        {
            "BALANCE": rng.normal(np.take([9000, 500, 500], group), 100),
            "purchases": rng.poisson(np.take([2, 60, 2], group)),
            "=plan": np.take(["basic", "basic", "gold"], group),
        }
    )
    model = AAMRT(3).fit(table)
    names = model.transform(table, labels="names").cluster
    assert names[0].startswith("high balance")
    without_plan = set(AAMRT(3, exclude=["=plan"]).fit(table).cluster_names)
    assert without_plan == {"high balance", "many purchases", "low balance, few purchases"}
    assert "many purchases" in names[1].split(", ")
    assert "plan: gold" in " ".join(AAMRT(3, exclude=["purchases"]).fit(table).cluster_names)
    query = model.to_sql("duckdb", labels="names")
    assert duckdb.sql(f'SELECT {query} AS name FROM "table"').df().name.tolist() == list(names)


def test_names_differ_however_many_clusters_there_are():
    names = AAMRT(40, search="greedy").fit(blobs(600, 1)).cluster_names
    assert len(set(names)) == 40
