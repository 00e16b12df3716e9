"""Forests, their consensus, and boosting."""

import numpy as np
import pandas as pd
import pytest
from sklearn.ensemble import (
    GradientBoostingRegressor,
    RandomForestClassifier,
    RandomForestRegressor,
)
from sklearn.metrics import adjusted_rand_score

from aamrt_spark import AAMRT, CART, MRT, AamrtError, GradientBoosting, RandomForest
from tests.tables import blobs, mixed, planted, splits


@pytest.mark.parametrize("sample_size", [100_000, 200])
def test_boosting_matches_scikit_learn(sample_size):
    table, _ = planted(600, 0)
    features = table.drop(columns="y")
    tree = CART("y", max_depth=2, sample_size=sample_size, tolerance=0)
    model = GradientBoosting(tree, n_trees=12, learning_rate=0.3).fit(table)
    peer = GradientBoostingRegressor(n_estimators=12, learning_rate=0.3, max_depth=2)
    predicted = peer.fit(features, table.y).predict(features)
    np.testing.assert_allclose(model.predict(features), predicted, atol=1e-8)
    assert model.error == pytest.approx(((predicted - table.y) ** 2).sum())


@pytest.mark.parametrize("sample_size", [100_000, 400])
def test_a_regression_forest_is_as_good_as_scikit_learns_and_knows_it(sample_size):
    (table, _), (new, _) = planted(1000, 0), planted(4000, 1)
    tree = CART("y", n_leaves=12, sample_size=sample_size)
    model = RandomForest(tree, n_trees=20, max_features=0.6).fit(table)
    peer = RandomForestRegressor(20, max_leaf_nodes=12, max_features=0.6, random_state=0)
    peer.fit(table.iloc[:, :-1], table.y)
    ours, theirs = (((m.predict(new.iloc[:, :-1]) - new.y) ** 2).mean() for m in (model, peer))
    assert ours < 1.15 * theirs
    assert model.oob_error == pytest.approx(ours, rel=0.3)
    assert model.error == pytest.approx(((model.predict(table) - table.y) ** 2).sum())
    assert set(model.importance.index[:3]) == {"a", "b", "c"}
    assert model.scans < 20  # the trees share them


def test_an_unlucky_draw_of_features_does_not_end_a_branch():
    rng = np.random.default_rng(0)
    features = pd.DataFrame(rng.random((6000, 4))).add_prefix("x")
    table = features.assign(y=features.x0 * features.x1)
    train, new = table[:2000], table[2000:]
    model = RandomForest(CART("y", n_leaves=32), n_trees=20, max_features=0.25).fit(train)
    peer = RandomForestRegressor(20, max_leaf_nodes=32, max_features=1, random_state=0)
    peer.fit(features[:2000], train.y)
    ours, theirs = (((m.predict(features[2000:]) - new.y) ** 2).mean() for m in (model, peer))
    assert ours < theirs


def test_out_of_bag_error_is_not_fooled_by_noise():
    table = blobs(300).assign(y=np.random.default_rng(5).random(300) < 0.5)
    model = RandomForest(CART("y", max_leaves=60), n_trees=15).fit(table)
    peer = RandomForestClassifier(40, oob_score=True, random_state=0).fit(blobs(300), table.y)
    assert model.error / 300 < 0.1
    assert model.oob_error == pytest.approx(1 - peer.oob_score_, abs=0.1)
    np.testing.assert_allclose(model.predict_proba(table).sum(axis=1), 1)


def test_the_seed_alone_decides_a_forest():
    table = mixed(200)
    first, shuffled, other = (
        RandomForest(MRT(["x0", "region"], n_leaves=5, seed=seed), n_trees=4).fit(rows)
        for seed, rows in ((0, table), (0, table.sample(frac=1, random_state=1)), (1, table))
    )
    assert first.to_json() == shuffled.to_json()
    assert first.to_sql() != other.to_sql()


@pytest.mark.parametrize("sample_size", [100_000, pytest.param(200, marks=pytest.mark.slow)])
def test_a_consensus_is_one_tree_and_is_confident_of_real_groups_alone(sample_size):
    forest = RandomForest(AAMRT(4, sample_size=sample_size), n_trees=20)
    table, noise = blobs(600, 6, spread=10.0), blobs(600, 6, spread=0.0)
    model = forest.fit(table)
    assert len(splits(model)) == 3
    assert adjusted_rand_score(model.predict(table), AAMRT(4).fit(table).predict(table)) > 0.99
    assert model.cluster_sizes == np.bincount(model.predict(table)).tolist()
    assert min(model.confidence) > 0.95 > 0.85 > max(forest.fit(noise).confidence)
    assert "confidence" in str(model)


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: GradientBoosting(AAMRT()), "Boosting predicts numbers"),
        (lambda: GradientBoosting(CART("region")), "'region' holds classes"),
        (lambda: RandomForest(CART), "made from an estimator"),
        (lambda: RandomForest(CART("x1"), n_trees=10**6), "from 1 to 1000"),
        (lambda: RandomForest(CART("x1", n_leaves=4000), n_trees=900), "past the limit"),
    ],
)
def test_mistakes_are_explained(make, message):
    with pytest.raises(AamrtError, match=message):
        make().fit(mixed(100))
