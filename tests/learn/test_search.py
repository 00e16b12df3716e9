"""The refined search, and clusters of several leaves."""

import numpy as np
import pandas as pd
import pytest
from sklearn.cluster import KMeans
from sklearn.datasets import load_wine

from aamrt_spark import AAMRT
from aamrt_spark.model.tree import depth_of
from tests.tables import GRADES, as_points, blobs, mixed, splits, squared_error

LIMITS = [{}, {"max_depth": 3}, {"min_leaf_size": 0.08}, {"min_gain": 0.03}, {"weights": {"x1": 4}}]


@pytest.fixture(scope="module", params=[100_000, pytest.param(300, marks=pytest.mark.slow)])
def sample_size(request):
    return request.param


@pytest.fixture(scope="module", params=LIMITS)
def limited(request, sample_size):
    """The limits, a table, all settings, and the greedy tree."""
    limits = request.param
    table = mixed(1200, seed=LIMITS.index(limits))
    settings = {"ordinal": GRADES, "sample_size": sample_size, "max_bins": 48, **limits}
    settings["tolerance"] = 0  # or else the greedy tree to beat is the sample's
    return limits, table, settings, AAMRT(6, search="greedy", **settings).fit(table)


@pytest.mark.parametrize("max_leaves", [None, 14])
def test_never_worse_than_greedy_and_within_limits(limited, max_leaves):
    limits, table, settings, greedy = limited
    model = AAMRT(6, max_leaves=max_leaves, **settings).fit(table)
    assert model.error <= greedy.error * (1 + 1e-9)
    assert greedy.n_clusters <= model.n_clusters <= 6
    assert model.n_leaves <= (max_leaves or 6)

    labels, tree = model.predict(table), model._fit.tree
    assert model.cluster_sizes == np.bincount(labels).tolist()
    if "weights" not in limits:
        assert model.error == pytest.approx(squared_error(as_points(table), labels))
    for leaf in tree.leaves:
        assert depth_of(leaf) <= limits.get("max_depth", 30)
        assert tree.nodes[leaf].n_rows >= limits.get("min_leaf_size", 0) * len(table)
        assert tree.clusters[leaf] != tree.clusters.get(leaf ^ 1)
    for node in tree.splits:
        gain = tree.nodes[node].error - tree.nodes[2 * node].error - tree.nodes[2 * node + 1].error
        assert gain >= (limits.get("min_gain", 0) - 1e-9) * model.total_error


def test_comes_close_to_k_means_where_greedy_does_not():
    table = load_wine(as_frame=True).data
    k_means = KMeans(3, n_init=10, random_state=0).fit(as_points(table)).inertia_
    assert AAMRT(3, search="greedy").fit(table).error > 1.1 * k_means
    assert AAMRT(3).fit(table).error < 1.05 * k_means
    assert AAMRT(3, max_leaves=12).fit(table).error < 1.01 * k_means


def test_does_not_cut_through_the_middle_group():
    rng = np.random.default_rng(0)
    truth = np.repeat([0, 1, 2], 300)
    table = pd.DataFrame({"x": rng.normal(4.0 * truth, np.where(truth == 1, 1.0, 0.5))})
    cuts = sorted(split.threshold for split in splits(AAMRT(3).fit(table)).values())
    assert cuts == pytest.approx([2, 6], abs=0.5)


def test_several_leaves_follow_a_slanted_border():
    rng = np.random.default_rng(0)
    table = pd.DataFrame(rng.normal(size=(3000, 2)) @ [[1, 1], [-0.6, 0.6]], columns=["x", "y"])
    side = (table.x + table.y > 0).to_numpy()

    def agreement(model):
        return abs(np.mean(model.predict(table) == side) - 0.5) + 0.5

    few, many = AAMRT(2).fit(table), AAMRT(2, max_leaves=12).fit(table)
    assert many.n_clusters == 2 < many.n_leaves
    assert agreement(many) > 0.95 > agreement(few)


def test_of_equal_trees_the_shallower_wins():
    table = pd.DataFrame({"x": np.repeat([0.0, 10, 100, 1000], 50) + np.tile([-0.1, 0.1], 100)})
    depths = [
        max(map(depth_of, AAMRT(4, search=s).fit(table)._fit.tree.leaves))
        for s in ("greedy", "refined")
    ]
    assert depths == [3, 2]


@pytest.mark.slow
def test_rival_cuts_tighten_the_tree_of_a_small_sample(monkeypatch):
    table = blobs(20_000, 3, n_groups=5, spread=1.5)

    def errors():
        models = [AAMRT(5, sample_size=300, tolerance=1, seed=s).fit(table) for s in range(4)]
        assert [model.scans for model in models] == [1] * 4
        return np.array([model.error for model in models])

    with_rivals = errors()
    monkeypatch.setattr("aamrt_spark.learn.search.best_tree.rival_cuts", lambda *_: [])
    assert (with_rivals / errors()).max() <= 1 and with_rivals.sum() < errors().sum()


@pytest.mark.parametrize("max_leaves", [None, 9])
@pytest.mark.slow
def test_a_large_sample_is_searched_as_well_as_a_small_one(max_leaves):
    table = blobs(12_000, 4, n_groups=7, spread=1.5)
    small, large = (AAMRT(5, max_leaves=max_leaves).fit(t) for t in (table, pd.concat([table] * 4)))
    assert large.error / large.total_error < 1.01 * small.error / small.total_error


def test_same_seed_same_model_in_any_row_order():
    table = mixed(6000)
    first, second = (AAMRT(5, seed=3).fit(t) for t in (table, table.iloc[::-1]))
    assert first.to_json() == second.to_json()
