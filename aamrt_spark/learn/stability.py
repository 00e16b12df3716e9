"""The one measure of stability: how many rows keep their segment when only half are seen."""

from collections.abc import Callable, Iterable, Mapping

import numpy as np
from scipy.optimize import linear_sum_assignment

from aamrt_spark.guides.groups import Groups, run_guide
from aamrt_spark.sampling.draw import few_rows
from aamrt_spark.sampling.resamples import repeat_by_weight
from aamrt_spark.tree.binned_tree import BinnedTree
from aamrt_spark.tree.rows import RowsInMemory

_HALVINGS = 2

Trees = Mapping[int, BinnedTree]  # by their number of clusters


def agreement(groups: np.ndarray, labels: np.ndarray) -> float:
    """The share of rows that are in the cluster that is best matched with their group."""
    counts = np.zeros((groups.max() + 1, labels.max() + 1))
    np.add.at(counts, (groups, labels), 1)
    return float(counts[linear_sum_assignment(counts, maximize=True)].sum() / len(labels))


def stability_of_groups(groups: Groups) -> float:
    sample, size = groups.sample, groups.size
    halves = _halves(np.flatnonzero(groups.labels >= 0), sample.seed)[
        :2
    ]  # they vary less than trees
    again = (run_guide(groups.guide, sample.take(half), size).labels for half in halves)
    return _split_half_stability(groups.labels, halves, again)


def stability_of_trees(
    trees: Trees, grow: Callable[[RowsInMemory], Trees], rows: RowsInMemory, seed: int
) -> dict[int, float]:
    """Of each size. `grow` makes the same trees of other rows."""
    block = repeat_by_weight(rows.block)
    drawn = np.random.default_rng(seed).permutation(len(block))
    block = block.take(drawn[: few_rows(block.encoding.n_values)])
    halves = _halves(np.arange(len(block)), seed)
    regrown = [grow(RowsInMemory(block.take(half), rows.criterion)) for half in halves]

    def stability(size: int) -> float:
        others = (own.get(size, own[max(own)]) for own in regrown)
        again = (block.labels(t.cuts, t.clusters, h) for t, h in zip(others, halves, strict=True))
        labels = block.labels(trees[size].cuts, trees[size].clusters)
        return _split_half_stability(labels, halves, again)

    return {size: stability(size) for size in trees}


def _halves(rows: np.ndarray, seed: int) -> list[np.ndarray]:
    rng = np.random.default_rng(seed)
    pairs = (np.array_split(rng.permutation(rows), 2) for _ in range(_HALVINGS))
    return [half for pair in pairs for half in pair if len(half)]


def _split_half_stability(
    labels: np.ndarray, halves: list[np.ndarray], again: Iterable[np.ndarray]
) -> float:
    return float(np.mean([agreement(labels[h], own) for h, own in zip(halves, again, strict=True)]))
