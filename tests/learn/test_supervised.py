"""CART and MRT against R, scikit-learn and exhaustive search."""

import json
from itertools import combinations
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.cluster import KMeans
from sklearn.datasets import load_iris
from sklearn.metrics import precision_score, recall_score
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor

from aamrt_spark import AAMRT, CART, MRT, AamrtError, AamrtWarning, explain_labels
from aamrt_spark.model.routing import leaf_of_row
from tests.tables import blobs, mixed, planted, same_partition, splits

RPART = json.loads((Path(__file__).parents[1] / "reference/rpart_iris.json").read_text())


@pytest.mark.parametrize("name", [name for name in RPART if name != "source"])
def test_matches_rpart(name):
    expected, table = RPART[name], load_iris(as_frame=True).frame
    control = expected["control"]
    model = CART(
        "target",
        criterion={"gini": "gini", "information": "entropy"}[expected["split"]],
        alpha=control["cp"],
        min_split_size=control["minsplit"],
        min_leaf_size=control["minbucket"],
    ).fit(table)

    nodes = model._fit.tree.nodes.values()
    np.testing.assert_allclose(
        sorted((n.n_rows, n.error) for n in nodes), sorted(expected["nodes"])
    )
    assert same_partition(leaves(model, table), expected["leaf_of_row"])
    path, theirs = model.complexity_table, pd.DataFrame(expected["cptable"])
    assert list(path.n_leaves - 1) == list(theirs.nsplit)
    np.testing.assert_allclose(path.relative_error, theirs["rel error"], atol=1e-12)
    np.testing.assert_allclose(path.alpha[:-1], theirs.CP[:-1])  # their last is the setting


def leaves(model, table):

    return [leaf_of_row(model._fit.tree, row) for row in table.to_dict("records")]


def rounded_table(seed, n_targets):
    rng = np.random.default_rng(seed)
    features = blobs(700, seed=seed).round()
    targets = np.sin(features @ rng.normal(size=(4, n_targets)) / 4).add_prefix("y")
    return features, 10 * targets + rng.normal(size=targets.shape)


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("n_targets", [1, 3])
@pytest.mark.parametrize("sample_size", [100_000, 150])
def test_regression_and_its_pruning_path_match_scikit_learn(seed, n_targets, sample_size):
    features, targets = rounded_table(seed, n_targets)
    limits = {"max_depth": 5, "min_leaf_size": 8, "sample_size": sample_size, "tolerance": 0}
    model = MRT(targets.columns, alpha=0, **limits).fit(features.join(targets))
    peer = DecisionTreeRegressor(max_depth=5, min_samples_leaf=8).fit(features, targets)

    np.testing.assert_allclose(model.predict(features), peer.predict(features), atol=1e-9)
    path, ours = peer.cost_complexity_pruning_path(features, targets), model.complexity_table[::-1]
    np.testing.assert_allclose(ours.error / targets.size, path.impurities)
    np.testing.assert_allclose(ours.alpha * path.impurities[-1], path.ccp_alphas, atol=1e-9)


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("criterion", ["gini", "entropy"])
@pytest.mark.parametrize("sample_size", [100_000, 150])
def test_probabilities_match_scikit_learn(seed, criterion, sample_size):
    features, scores = rounded_table(seed, 3)
    classes = scores.idxmax(axis=1)
    settings = {"min_leaf_size": 25, "sample_size": sample_size, "tolerance": 0}
    model = CART("y", criterion=criterion, n_leaves=7, **settings).fit(features.assign(y=classes))
    peer = DecisionTreeClassifier(criterion=criterion, max_leaf_nodes=7, min_samples_leaf=25)
    peer.fit(features, classes)
    assert model.classes == list(peer.classes_)
    np.testing.assert_allclose(model.predict_proba(features), peer.predict_proba(features))
    assert model.error == pytest.approx((model.predict(features) != classes).sum())


def impurity(target, criterion):
    if criterion == "squared_error":
        return ((target - target.mean()) ** 2).sum()
    counts = np.unique(target, return_counts=True)[1]
    shares = counts / len(target)
    return {
        "gini": counts @ (1 - shares),
        "entropy": -counts @ np.log(shares),
        "misclassification": len(target) - counts.max(),
    }[criterion]


@pytest.mark.parametrize(
    ("criterion", "n_categories", "n_classes"),
    [
        ("squared_error", 12, 9),
        *((name, 12, 2) for name in ("gini", "entropy", "misclassification")),
        *((name, 7, 4) for name in ("gini", "entropy", "misclassification")),
    ],
)
def test_a_nominal_split_is_the_best_of_all_subsets(criterion, n_categories, n_classes):
    rng = np.random.default_rng(n_categories)
    codes = rng.integers(n_categories, size=400)
    odds = rng.dirichlet(np.ones(n_classes), n_categories)
    target = np.array([rng.choice(n_classes, p=odds[code]) for code in codes])
    table = pd.DataFrame({"code": codes, "y": target})
    model = CART("y", criterion=criterion, nominal=["code"], n_leaves=2).fit(table)

    def cost(side):
        left = np.isin(codes, side)
        return impurity(target[left], criterion) + impurity(target[~left], criterion)

    sides = (s for n in range(1, n_categories) for s in combinations(range(1, n_categories), n))
    assert cost(splits(model)[1].categories) == pytest.approx(min(map(cost, sides)))


@pytest.mark.parametrize(
    "make",
    [
        lambda **given: AAMRT(5, search="greedy", **given),
        lambda **given: AAMRT(4, scale="robust", **given),
        lambda **given: MRT(["x0", "region"], scale="standard", n_leaves=6, **given),
        lambda **given: CART("x1", max_leaves=12, cv_folds=3, **given),
        lambda **given: CART("grade", n_leaves=6, min_leaf_size=30, **given),
    ],
)
def test_whole_weights_act_as_repeated_rows(make):
    table = mixed(300)
    counts = np.random.default_rng(0).integers(4, size=len(table))
    weighted = make(row_weights="count").fit(table.assign(count=counts))
    repeated = make().fit(table.loc[table.index.repeat(counts)])
    assert splits(weighted) == splits(repeated)
    pd.testing.assert_frame_equal(weighted.size_table, repeated.size_table)


def test_whole_weights_that_may_not_be_counts_get_a_warning_and_a_remedy():
    rng = np.random.default_rng(0)
    table = blobs(300).assign(y=rng.normal(size=300), w=rng.integers(200, 3000, 300))
    estimator = CART("y", row_weights="w", max_leaves=8)
    with pytest.warns(AamrtWarning, match="divide them by their mean"):
        estimator.fit(table)
    assert estimator.fit(table.assign(w=table.w / table.w.mean())).n_leaves == 1


@pytest.mark.parametrize("weight", [-1, np.nan, np.inf])
def test_a_bad_weight_is_named(weight):
    with pytest.raises(AamrtError, match="Column 'w' has the row weight"):
        CART("x0", row_weights="w").fit(blobs(30).assign(w=[weight] + [1] * 29))


@pytest.mark.parametrize("seed", [0, *(pytest.param(s, marks=pytest.mark.slow) for s in (1, 2))])
@pytest.mark.parametrize("sample_size", [100_000, 500])
def test_cross_validation_recovers_a_planted_tree(seed, sample_size):
    table, leaf = planted(1500, seed)
    settings = {"max_leaves": 20, "cv_folds": 5, "sample_size": sample_size}
    model = CART("y", **settings).fit(table)
    assert same_partition(model.predict(table), leaf)

    flipped = np.where(np.random.default_rng(seed).random(len(leaf)) < 0.1, (leaf + 1) % 5, leaf)
    assert CART("y", criterion="gini", **settings).fit(table.assign(y=flipped)).n_leaves == 5


@pytest.mark.parametrize("seed", range(3))
def test_a_target_of_noise_gets_the_root(seed):
    table, noise = blobs(400, seed=seed), np.random.default_rng(seed + 10).normal(size=400)
    for target in (noise, noise > 0):
        with pytest.warns(AamrtWarning, match="the tree is its root"):
            assert CART("y", max_leaves=20).fit(table.assign(y=target)).n_leaves == 1


def test_the_least_error_never_picks_a_smaller_tree_than_one_standard_error():
    features, targets = rounded_table(0, 1)
    least, within = (
        CART("y0", max_leaves=30, cv_folds=4, cv_rule=rule).fit(features.join(targets))
        for rule in ("min", "1se")
    )
    table = least.size_table.set_index("n_leaves")
    assert table.criterion.idxmin() == least.n_leaves
    limit = table.criterion.min() + table.standard_error[least.n_leaves]
    assert within.n_leaves == table.index[table.criterion <= limit][0]
    assert "cv error" in str(within)


def test_targets_keep_their_units_unless_scaled():
    rng = np.random.default_rng(0)
    table = pd.DataFrame(rng.random((500, 2)) > 0.5, columns=["a", "b"])
    table = table.assign(large=1000 * (table.a + rng.normal(size=500)), small=table.b * 1.0)
    for scale, feature in ((None, "a"), ("standard", "b"), ("rank", "b")):
        model = MRT(["large", "small"], n_leaves=2, scale=scale).fit(table)
        assert splits(model)[1].feature.name == feature
        means = table.groupby(feature)[["large", "small"]].transform("mean")
        np.testing.assert_allclose(model.predict(table), means)
        assert (
            model.targets == list(model.r_squared) == list(model.variance_explained) == list(means)
        )


def test_a_class_that_the_sample_misses_is_still_counted():
    table = blobs(3000).assign(y=["rare"] * 5 + ["a", "b"] * 1497 + ["a"])
    model = CART("y", n_leaves=1, sample_size=20).fit(table)
    np.testing.assert_allclose(model.predict_proba(table)[0] * 3000, [1498, 1497, 5])


def test_a_clustering_is_explained_with_its_fidelity():
    table = blobs(1000, spread=2.0)
    labels = KMeans(4, n_init=1, random_state=0).fit_predict(table) - 1
    model = explain_labels(table.assign(label=labels), "label")
    predicted = model.predict(table)
    assert 4 <= model.n_leaves <= 16
    assert (predicted == labels).mean() > 0.88
    for column, score in (("fidelity", recall_score), ("precision", precision_score)):
        np.testing.assert_allclose(model.fidelity[column], score(labels, predicted, average=None))
    assert "fidelity" in str(model)


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: CART("x00"), "no column 'x00'. Did you mean 'x0'"),
        (lambda: CART("region", criterion="squared_error"), "'region' holds classes"),
        (lambda: CART("x1", criterion="gini"), "more than 64 classes"),
        (lambda: CART("x1", features=["x1", "x0"]), "two roles"),
        (lambda: CART("x1", n_clusters=3), "for clustering alone"),
        (lambda: MRT([]), "nothing to predict"),
        (lambda: AAMRT(target="x1"), "Use CART"),
    ],
)
def test_mistakes_are_explained(make, message):
    with pytest.raises(AamrtError, match=message):
        make().fit(mixed(200))
