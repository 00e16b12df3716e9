"""Choosing the number of clusters on the sample, by a named rule."""

from collections.abc import Sequence

import numpy as np

from aamrt_spark.choose_k.named_rules import choose_by_rule
from aamrt_spark.model.findings import Sizing
from aamrt_spark.sampling.resamples import repeat_by_weight
from aamrt_spark.settings import Settings
from aamrt_spark.tree.geometry import deviations
from aamrt_spark.tree.grower import grow_below
from aamrt_spark.tree.limits import Limits
from aamrt_spark.tree.rows import RowsInMemory

_WIDEST_FOR_REFERENCE_TREES = 50


def by_named_rule(sample: RowsInMemory, limits: Limits, settings: Settings) -> Sizing:
    """The choice, up to `limits.max_leaves`."""
    rule = str(settings.n_clusters)
    sample = RowsInMemory(repeat_by_weight(sample.block), sample.criterion)
    large = grow_below({}, sample, limits)
    subtrees = large.subtrees(sample.criterion)
    trees = {size: large.subtree(subtrees.splits(size)) for size in range(1, len(large.leaves) + 1)}
    partitions = {size: sample.block.labels(t.cuts, t.clusters) for size, t in trees.items()}
    matrix = deviations(sample.block, sample.criterion)
    partition = _reference_trees if matrix.shape[1] <= _WIDEST_FOR_REFERENCE_TREES else None
    size, scores = choose_by_rule(rule, matrix, partitions, settings.seed, partition)
    return Sizing(int(size), "rule", rule, scores)


def _reference_trees(matrix: np.ndarray, sizes: Sequence[int]) -> dict[int, np.ndarray]:
    """Labels from a greedy tree at each size, for the gap statistic's reference data.

    scikit-learn numbers nodes in the order it makes them, so one tree gives every size.
    """
    from sklearn.tree import DecisionTreeRegressor

    tree = DecisionTreeRegressor(max_leaf_nodes=max(2, *sizes), random_state=0).fit(matrix, matrix)
    visited = tree.decision_path(matrix).toarray() * np.arange(tree.tree_.node_count)
    return {size: visited[:, : 2 * size - 1].max(axis=1) for size in sizes}
