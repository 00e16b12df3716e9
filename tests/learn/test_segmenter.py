"""`Segmenter`: its sizes, its recovery of planted groups, and what it says."""

import duckdb
import numpy as np
import pandas as pd
import pytest
from sklearn.cluster import KMeans
from sklearn.datasets import make_moons
from sklearn.metrics import adjusted_rand_score

from aamrt_spark import AAMRT, AamrtError, Model, Segmenter
from aamrt_spark.datasets import synthetic_customers
from benchmarks.known_k_awkward import CLUSTERED, correlated
from benchmarks.messy_tables import MESSES, messy, planted
from benchmarks.prepared_space import explained, prepared_columns
from benchmarks.usable import is_usable


@pytest.fixture(scope="module")
def shoppers():
    """Skewed and correlated, with no groups."""
    rng = np.random.default_rng(0)
    loyalty = rng.normal(size=3000)
    orders = 1 + rng.poisson(np.exp(0.7 + loyalty))
    spend = (orders * rng.lognormal(4, 0.9, 3000)).round(2)
    days = rng.exponential(60 * np.exp(-0.6 * loyalty)).astype(int)
    return pd.DataFrame({"days": days, "orders": orders, "spend": spend})


@pytest.fixture(scope="module")
def model(shoppers):
    return Segmenter().fit(shoppers)


@pytest.mark.parametrize("mess", MESSES)
def test_planted_groups_are_recovered_through_any_mess(mess):
    table, groups = messy(mess, seed=0, n_rows=2000)
    model = Segmenter().fit(table)
    assert (model.has_structure, model.n_clusters) == (True, 4)
    assert adjusted_rand_score(groups, model.predict(table)) > 0.9
    labelled = duckdb.from_df(table).select(model.to_sql("duckdb")).df().iloc[:, 0]
    assert np.bincount(labelled).tolist() == model.cluster_sizes


def test_without_groups_the_segments_are_useful_tight_and_stable(model, shoppers):
    labels = model.predict(shoppers)
    assert is_usable(model)
    points = prepared_columns(model, shoppers)
    k_means = KMeans(model.n_clusters, n_init=10, random_state=0).fit_predict(points)
    assert explained(points, labels) > 0.85 * explained(points, k_means)
    again = Segmenter(seed=1).fit(shoppers.sample(frac=0.9, random_state=1))
    assert adjusted_rand_score(labels, again.predict(shoppers)) > 0.8
    text = " ".join(model.details().split())
    assert "stable: growing the tree again on random halves" in text


def test_it_is_aamrt_with_other_defaults(model, shoppers):
    assert AAMRT(**Segmenter().get_params()).fit(shoppers).to_json() == model.to_json()
    assert repr(Segmenter(5, prepare=False)) == "Segmenter(n_clusters=5, prepare=False)"
    assert Model.from_json(model.to_json())._fit == model._fit
    assert "Segmenter" in AAMRT(3).fit(shoppers).notes[-1]


def test_noise_is_called_noise():
    model = Segmenter().fit(pd.DataFrame(np.random.default_rng(0).lognormal(size=(1500, 4))))
    assert model.has_structure is False
    assert "not natural groups" in model.notes[0]


def test_a_large_segment_is_divided_or_else_reported():
    rng = np.random.default_rng(0)
    active = rng.random(2000) < 0.25
    table = pd.DataFrame(rng.lognormal(size=(2000, 4)) * active[:, None]).add_prefix("x")
    assert "over 60%" in " ".join(Segmenter(min_clusters=4).fit(table).notes)
    model = Segmenter(min_clusters=4).fit(table.assign(age=rng.normal(40, 9, 2000)))
    assert max(model.cluster_sizes) <= 1200


@pytest.mark.parametrize("seed", range(3))
def test_a_heavy_tail_or_a_flag_is_no_natural_group(shoppers, seed):
    rng = np.random.default_rng(seed)
    loyalty = np.log(shoppers.orders) + rng.normal(size=3000)
    profit = (loyalty - 1) * rng.lognormal(0, 1.2, 3000)
    for column in (profit, loyalty > 2.5):
        sizes = Segmenter().fit(shoppers.assign(more=column)).cluster_sizes
        assert 60 <= min(sizes) <= max(sizes) <= 1800


def test_natural_groups_may_be_few_and_unequal():
    rng = np.random.default_rng(0)
    table = pd.DataFrame(rng.normal(9 * (np.arange(1500) < 150)[:, None], size=(1500, 3)))
    assert sorted(Segmenter().fit(table).cluster_sizes) == [150, 1350]


@pytest.mark.parametrize("seed", range(2))
@pytest.mark.parametrize("kind", ["heap", "category", "gap", "rare"])
@pytest.mark.slow
def test_one_column_of_many_is_never_the_whole_answer(shoppers, kind, seed):
    rng = np.random.default_rng(seed)
    loyalty = np.log(shoppers.orders) + rng.normal(size=3000)
    is_loyal = loyalty > loyalty.quantile(0.4)
    column = {
        "heap": is_loyal * rng.lognormal(3, 0.3, 3000),
        "category": np.where(is_loyal, "member", "guest"),
        "gap": rng.normal(10 * is_loyal),
        "rare": rng.normal(12 * (loyalty > loyalty.quantile(0.983))),
    }[kind]
    age = rng.normal(40 + 4 * loyalty, 9)
    assert is_usable(Segmenter().fit(shoppers.assign(age=age, more=column)))


@pytest.mark.parametrize("correlation", [0, 0.5])
@pytest.mark.parametrize("n_columns", [4, 10, 30])
@pytest.mark.slow
def test_a_gap_in_one_of_many_normal_columns_is_not_the_whole_answer(n_columns, correlation):
    values = correlated(np.random.default_rng(0), 2000, n_columns, correlation)
    values[:, 0] += 8 * (values[:, 1:].mean(axis=1) > 0.1)
    assert is_usable(Segmenter().fit(pd.DataFrame(values)))


def test_customers_who_ordered_once_are_not_the_whole_answer():
    rng = np.random.default_rng(0)
    loyalty = rng.normal(size=4000)
    orders = 1 + rng.poisson(np.exp(loyalty - 1))
    days = rng.exponential(90 * np.exp(-0.5 * loyalty)).astype(int)
    spend = orders * rng.lognormal(3.5, 0.3, 4000)
    assert np.mean(orders == 1) > 0.6
    assert is_usable(Segmenter().fit(pd.DataFrame({"r": days, "f": orders, "m": spend})))


@pytest.mark.parametrize("seed", range(6))
@pytest.mark.slow
def test_a_small_distant_group_stays_whole(seed):
    rng, groups = np.random.default_rng(seed), np.repeat(range(4), [1000, 1000, 1000, 30])
    width = 2 + seed % 3
    centres = np.vstack([8 * np.eye(3, width), 40 * rng.normal(size=width) + 60])
    table = pd.DataFrame(centres[groups] + rng.normal(size=(3030, width)))
    labels = Segmenter().fit(table).predict(table)
    assert np.flatnonzero(labels == labels[-1]).tolist() == list(range(3000, 3030))
    assert adjusted_rand_score(groups, labels) > 0.98


@pytest.mark.parametrize("name", ["zero-heavy", "all nominal", "20 clusters"])
def test_groups_in_heaps_or_categories_that_account_for_the_table_are_natural(name):
    k, make = CLUSTERED[name]
    table = pd.DataFrame(make(np.random.default_rng(0), 1200))
    assert adjusted_rand_score(np.arange(1200) % k, Segmenter().fit(table).predict(table)) > 0.8


def test_no_rule_is_for_a_sliver_of_rows():
    table = pd.DataFrame(make_moons(3000, noise=0.1, random_state=0)[0])
    tree = Segmenter(2, guide="graph", max_leaves=30).fit(table)._fit.tree
    assert len(tree.leaves) > 2
    assert min(tree.nodes[leaf].n_rows for leaf in tree.leaves) >= 30


def test_a_given_limit_is_never_taken_for_a_default():
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"x": np.append(rng.normal(size=995), rng.normal(40, 1, 5))})
    settings = {"n_clusters": 3, "scale": "standard", "search": "greedy"}
    assert min(Segmenter(**settings).fit(table).cluster_sizes) >= 20
    model = Segmenter(**settings, min_leaf_size=1, max_depth=30).fit(table)
    assert min(model.cluster_sizes) == 5
    saved = Model.from_json(model.to_json())._fit.settings
    assert (saved["min_leaf_size"], saved["max_depth"]) == (1, 30)


@pytest.mark.parametrize("kind", [AAMRT, Segmenter])
def test_a_limit_on_the_size_holds_and_is_named(kind):
    table, groups = planted(0, 600)
    more, fewer = kind(min_clusters=6).fit(table), kind(max_clusters=3).fit(table)
    assert (more.n_clusters, fewer.n_clusters) == (6, 3)
    assert "fewer groups than min_clusters=6" in " ".join(more.details().split())
    assert "more groups than max_clusters=3" in " ".join(fewer.details().split())
    # Whole groups are joined or divided, and none is mixed with a part of another.
    for coarse, fine in ((fewer.predict(table), groups), (groups, more.predict(table))):
        assert pd.crosstab(fine, coarse).max(axis=1).sum() > 0.97 * len(table)
    assert kind("elbow", min_clusters=9).fit(table).n_clusters == 9
    for model in (more, fewer, kind().fit(table).prune(2)):
        assert "set apart" not in " ".join(model.details().split())
    with pytest.raises(AamrtError, match=f"=70 is above max_clusters={kind().max_clusters}"):
        kind(min_clusters=70)


def test_a_gap_is_claimed_only_between_the_clusters_that_are_returned():
    table, groups = messy("a few values 200 times too large", 0, 1000)
    misled, sound = AAMRT().fit(table), Segmenter().fit(table)
    assert adjusted_rand_score(groups, misled.predict(table)) < 0.5
    assert "by a gap" not in " ".join(misled.details().split())
    assert "by a gap" in " ".join(sound.details().split())


def test_one_scan_measures_the_segments_on_all_rows(shoppers):
    table = pd.concat([shoppers, shoppers + 1] * 3, ignore_index=True)
    model = Segmenter(sample_size=2000).fit(table)
    assert model.scans == 1
    assert np.bincount(model.predict(table)).tolist() == model.cluster_sizes
    assert min(model.cluster_sizes) >= 0.02 * len(table)
    assert model.prune(model.n_clusters + 1).error < model.error


@pytest.mark.parametrize("n_rows", [1, 2, 12])
def test_a_tiny_table_is_no_error(shoppers, n_rows):
    assert sum(Segmenter().fit(shoppers[:n_rows]).cluster_sizes) == n_rows


@pytest.mark.slow
def test_spark_fits_and_labels_as_pandas_does(spark):
    frame, table = (synthetic_customers(800, spark=s, messy=True) for s in (spark, None))
    model = Segmenter(weights={"income": 9}).fit(frame)
    assert model.to_json() == Segmenter(weights={"income": 9}).fit(table).to_json()
    labelled = model.transform(frame).orderBy("customer_id").select("cluster").toPandas()
    assert labelled.cluster.tolist() == model.predict(table).tolist()
