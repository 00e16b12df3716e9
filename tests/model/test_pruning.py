"""Pruning against exhaustive search and scikit-learn."""

import numpy as np
import pytest
from sklearn.tree import DecisionTreeRegressor

from aamrt_spark import AAMRT, AamrtError
from tests.tables import GRADES, as_points, blobs, mixed, same_partition, squared_error


def every_subtree(tree, node=1):
    """(leaves, error) of each."""
    yield 1, tree.nodes[node].error
    if node in tree.splits:
        for left in every_subtree(tree, 2 * node):
            for right in every_subtree(tree, 2 * node + 1):
                yield left[0] + right[0], left[1] + right[1]


@pytest.mark.parametrize("seed", range(4))
def test_each_size_is_the_best_subtree(seed):
    model = AAMRT(11, search="greedy").fit(mixed(300, seed))
    subtrees = list(every_subtree(model._fit.tree))
    pruned = [model.prune(n_clusters=k) for k in range(1, 12)]
    best = [min(error for size, error in subtrees if size == k) for k in range(1, 12)]
    assert [each.n_leaves for each in pruned] == list(range(1, 12))
    np.testing.assert_allclose([each.error for each in pruned], best)
    np.testing.assert_allclose(model.size_table.error, best)
    assert model.size_table.error.is_monotonic_decreasing


def test_the_path_is_scikit_learns():
    table = blobs(200)
    model = AAMRT(25, search="greedy", scale="none").fit(table)
    peer = DecisionTreeRegressor(max_leaf_nodes=25)
    path = peer.cost_complexity_pruning_path(table, table)
    total = path.impurities[-1]
    np.testing.assert_allclose(model.complexity_table.alpha[::-1], path.ccp_alphas / total)
    for alpha in (0.002, 0.01, 0.2):
        expected = peer.set_params(ccp_alpha=alpha * total).fit(table, table).apply(table)
        assert same_partition(model.prune(alpha=alpha).predict(table), expected)


def test_clusters_of_several_leaves_merge_the_cheapest_pair():
    table = mixed()
    model, points = AAMRT(5, max_leaves=15, ordinal=GRADES).fit(table), as_points(table)
    assert model.n_leaves > 5
    labels = model.predict(table)
    merged = (np.where(labels == a, b, labels) for a in range(5) for b in range(a))
    assert model.prune(4).error == pytest.approx(min(squared_error(points, m) for m in merged))
    for k, error in zip(model.size_table.n_clusters, model.size_table.error, strict=True):
        assert error == pytest.approx(squared_error(points, model.prune(k).predict(table)))
    assert model.prune(1).n_leaves == 1


@pytest.mark.parametrize(
    "asked", [{}, {"n_clusters": 4}, {"n_clusters": 0}, {"n_clusters": 1.5}, {"alpha": -1}]
)
def test_impossible_requests(asked):
    with pytest.raises(AamrtError):
        AAMRT(3).fit(blobs()).prune(**asked)
