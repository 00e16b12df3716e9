"""The classic algorithm against R, scikit-learn and exhaustive search."""

import json
from itertools import combinations
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn import datasets
from sklearn.tree import DecisionTreeRegressor

from aamrt_spark import AAMRT
from tests.tables import GRADES, as_points, blobs, mixed, same_partition, splits, squared_error


def greedy(table, n_clusters="auto", **settings):
    return AAMRT(n_clusters, search="greedy", **settings).fit(table)


@pytest.mark.parametrize("name", ["iris", "wine"])
def test_matches_mvpart(name):
    expected = json.loads((Path(__file__).parents[1] / f"reference/mvpart_{name}.json").read_text())
    table = getattr(datasets, f"load_{name}")(as_frame=True).data
    model = greedy(
        table, alpha=expected["control"]["cp"], min_leaf_size=expected["control"]["minbucket"]
    )

    assert same_partition(model.predict(table), expected["leaf_of_row"])
    # Our weights sum to 1, where mvpart's are 1 each.
    ours = sorted((n.n_rows, n.error * table.shape[1]) for n in model._fit.tree.nodes.values())
    np.testing.assert_allclose(ours, sorted((n["n"], n["ss"]) for n in expected["nodes"]))
    path, theirs = model.complexity_table, pd.DataFrame(expected["cptable"])
    assert list(path.n_clusters - 1) == list(theirs.nsplit)
    np.testing.assert_allclose(path.relative_error, theirs["rel error"])
    np.testing.assert_allclose(path.alpha[:-1], theirs.CP[:-1])  # their last is the setting


@pytest.mark.parametrize("seed", range(8))
@pytest.mark.parametrize("sample_size", [100_000, 60])
def test_matches_scikit_learn(seed, sample_size):
    table, k = blobs(900, seed=seed).round(1), 3 + 2 * seed
    limits = (
        {"max_depth": 4, "min_leaf_size": 20} if seed % 2 else {"max_depth": 30, "min_leaf_size": 1}
    )
    table = table.round() if sample_size == 60 else table.clip(-12, 12)
    model = greedy(table, k, scale="none", sample_size=sample_size, tolerance=0, **limits)
    peer = DecisionTreeRegressor(
        max_leaf_nodes=k, max_depth=limits["max_depth"], min_samples_leaf=limits["min_leaf_size"]
    )
    assert same_partition(model.predict(table), peer.fit(table, table).apply(table))


def every_division(table):
    for name, column in table.items():
        gaps = column.isna()
        values = GRADES.get(name) or sorted(column.dropna().unique())
        if name in GRADES or column.dtype.kind in "fi":
            sides = [values[:stop] for stop in range(1, len(values) + 1)]
        else:
            sides = [s for size in range(1, len(values) + 1) for s in combinations(values, size)]
        for side in sides:
            yield column.isin(side)
            yield column.isin(side) | gaps


@pytest.mark.parametrize("seed", range(6))
def test_first_split_is_the_best_of_all(seed):
    table = mixed(40, seed)
    points = as_points(table)
    model = greedy(table, 2, ordinal=GRADES)
    assert model.error == pytest.approx(
        min(squared_error(points, d) for d in every_division(table))
    )


def test_many_categories_split_exactly_on_one_number():
    rng = np.random.default_rng(0)
    codes = rng.integers(12, size=300)
    table = pd.DataFrame({"shop": [f"s{c}" for c in codes], "y": rng.normal(size=12)[codes]})
    model = greedy(table, 2, weights={"shop": 0}, scale="none")
    assert splits(model)[1].feature.name == "shop"  # it ties with y, and comes first
    best = min(squared_error(table[["y"]], table.y <= cut) for cut in table.y.unique())
    assert model.error == pytest.approx(best)


@pytest.mark.parametrize("sample_size", [100_000, 150])
def test_figures_come_from_all_rows(sample_size):
    table = mixed(2000)
    model = greedy(table, 7, ordinal=GRADES, sample_size=sample_size)
    labels, points = model.predict(table), as_points(table)
    assert model.cluster_sizes == np.bincount(labels).tolist()
    assert model.error == pytest.approx(squared_error(points, labels))
    assert model.total_error == pytest.approx(squared_error(points, 0 * labels))


def test_missing_rows_get_a_side_of_their_own():
    table = pd.DataFrame({"a": [1.0, 2, 1, 2, None, None], "b": [0, 9, 9, 0, 50, 50.0]})
    model = greedy(table, 2)
    assert model.predict(table).tolist() == [0, 0, 0, 0, 1, 1]
    assert "a is missing" in str(model)


def test_unmet_gaps_and_unseen_categories_follow_the_larger_side():
    for column in ([1.0, 1, 1, 9], [1.0, 9, 9, 9], list("aaabb"), list("aabbb")):
        model = greedy(pd.DataFrame({"x": column}), 2)
        larger = int(np.argmax(model.cluster_sizes))
        assert model.predict_one({}) == larger
        if isinstance(column[0], str):
            assert model.predict_one({"x": "new"}) == model.predict_one({"x": ""}) == larger


def test_ties_go_to_the_first_column_in_any_row_order():
    table = blobs(200, 1).assign(twin=lambda t: t.x0)
    models = [greedy(table.sample(frac=1, random_state=seed), 4) for seed in range(3)]
    assert len({model.to_json() for model in models}) == 1
    assert {split.feature.name for split in splits(models[0]).values()} == {"x0"}


@pytest.mark.parametrize(
    ("settings", "reason"),
    [
        ({"max_depth": 1}, "max_depth=1"),
        ({"min_leaf_size": 0.3}, "min_leaf_size=0.3"),
        ({"min_gain": 0.1}, "min_gain=0.1"),
        ({"alpha": 0.1}, "alpha=0.1"),
        ({"max_bins": 2, "features": ["x0"]}, "max_bins=2"),
    ],
)
@pytest.mark.parametrize("search", ["greedy", "refined"])
def test_fewer_clusters_come_with_the_reason(settings, reason, search):
    model = AAMRT(8, search=search, **settings).fit(blobs())
    assert model.n_clusters < 8
    assert any(reason in note and "of the 8 clusters" in note for note in model.notes)


def test_fewer_distinct_rows_than_clusters():
    model = AAMRT(5).fit(pd.DataFrame({"x": [1, 1, 2, 2, 7]}))
    assert model.cluster_sizes == [2, 2, 1]
    assert "identical" in model.notes[0]


def test_no_leaf_is_undersized():
    table = pd.DataFrame({"x": [0.0] * 1000 + [50.0], "y": [1.0] * 1000 + [9.0]})
    assert AAMRT(2, min_leaf_size=2).fit(table).cluster_sizes == [1001]
