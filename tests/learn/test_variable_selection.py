"""Importance, variance explained and the selection of variables."""

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import r2_score
from sklearn.tree import DecisionTreeRegressor

from aamrt_spark import AAMRT, CART, select_variables
from tests.tables import blobs, planted


def test_error_removed_matches_scikit_learn():
    table, _ = planted(800, 0)
    model, features = CART("y", n_leaves=9).fit(table), table.drop(columns="y")
    peer = DecisionTreeRegressor(max_leaf_nodes=9).fit(features, table.y)
    removed = model.importance.removed[features.columns]
    np.testing.assert_allclose(removed / removed.sum(), peer.feature_importances_, atol=1e-8)
    assert removed.sum() == pytest.approx(peer.score(features, table.y))


@pytest.mark.parametrize("estimator", [CART("y", n_leaves=5), AAMRT(4, exclude=["y"])])
def test_a_twin_of_the_chosen_column_is_not_hidden(estimator):
    table, _ = planted(800, 0)
    importance = estimator.fit(table.assign(twin=2 * table.a)).importance
    assert importance.removed[["a", "twin"]].min() < importance.importance["a"] / 2
    assert importance.importance["twin"] == pytest.approx(importance.importance["a"], rel=0.02)


def test_variance_explained_adds_up_by_column_and_by_split():
    table = blobs(500)
    model = AAMRT(5).fit(table)
    means = table.groupby(model.predict(table)).transform("mean")
    by_column = r2_score(table, means, multioutput="raw_values")
    np.testing.assert_allclose(list(model.r_squared.values()), by_column)
    np.testing.assert_allclose(model.variance_explained.sum(), by_column / 4)
    assert model.variance_explained.iloc[0].sum() == pytest.approx(
        1 - model.prune(2).error / model.total_error
    )


@pytest.mark.slow
@pytest.mark.parametrize("targets", [(), ["y"]])
def test_selection_keeps_the_informative_columns_and_no_noise(targets):
    exact = 0
    for seed in range(10):
        rng = np.random.default_rng(seed)
        group = rng.integers(3, size=400)
        table = pd.DataFrame(rng.normal(size=(400, 8))).add_prefix("x")
        table[["x0", "x1"]] += 5 * np.eye(3)[group, :2]
        table["x2"] = rng.choice(list("abcdefghijkl"), 400)
        table = table.assign(y=np.array([1, -1, 0])[group] + rng.normal(size=400))
        kept = select_variables(table if targets else table.drop(columns="y"), targets, max_bins=48)
        exact += kept == ["x0", "x1"]
    assert exact >= 9
