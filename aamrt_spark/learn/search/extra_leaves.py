"""Add leaves beyond one per cluster, as in ExKMC, so that a cluster is an OR of rules."""

from dataclasses import replace

import numpy as np

from aamrt_spark.learn.search.refinement import refine
from aamrt_spark.stats.results import Moments
from aamrt_spark.tree.binned_tree import BinnedTree
from aamrt_spark.tree.criterion import SquaredError
from aamrt_spark.tree.grower import grow_below
from aamrt_spark.tree.limits import Limits
from aamrt_spark.tree.rows import RowsInMemory

_STAGES = 4
_OVERGROWTH = 1.5  # grow, then prune: a split with no gain may enable one that has some


class _NearestCentre(SquaredError):
    """The surrogate cost: a node's error about the single best of some fixed centres.

    Histograms hold each bin's weight and its cost about each centre.
    """

    def __init__(self, base: SquaredError, centres: np.ndarray) -> None:
        self._costs = base.centre_costs(centres)
        projection = np.hstack([np.eye(len(self._costs), 1), self._costs])
        super().__init__(replace(base.encoding, projection=projection), base.targets)

    def nearest(self, moments: Moments) -> int:
        return int((moments.sums @ self._costs).argmin())

    def error(self, moments: Moments) -> float:
        squares = moments.squares[self.encoding.channels] @ self.factors
        return max(0.0, float(squares + (moments.sums @ self._costs).min()))

    def gains(self, left: np.ndarray, total: np.ndarray) -> np.ndarray:
        return total[1:].min() - left[..., 1:].min(axis=-1) - (total - left)[..., 1:].min(axis=-1)

    def profiles(self, sums: np.ndarray) -> np.ndarray:
        costs = sums[:, 1:] / sums[:, :1]
        return costs - costs.mean(axis=1, keepdims=True)


def add_leaves(
    grown: BinnedTree, rows: RowsInMemory, limits: Limits, centres: np.ndarray
) -> BinnedTree:
    """Grow to `limits.max_leaves` in stages, refining after each. The first aims at `centres`."""
    start = len(grown.leaves)
    targets = np.linspace(start, limits.max_leaves, _STAGES + 1)[1:].round().astype(int).tolist()
    for n_leaves in (*targets, limits.max_leaves):
        stage = replace(limits, max_leaves=n_leaves, min_gain=0.0, alpha=0.0)
        larger = _grow_towards(centres, grown, rows, stage)
        if larger.n_clusters == len(centres):
            grown = refine(larger, rows, limits)
        centres = grown.centres(rows.criterion)
    return grown


def _grow_towards(
    centres: np.ndarray, grown: BinnedTree, rows: RowsInMemory, limits: Limits
) -> BinnedTree:
    criterion = _NearestCentre(rows.criterion, centres)
    view = replace(rows.block, encoding=criterion.encoding)
    spare = replace(limits, max_leaves=int(limits.max_leaves * _OVERGROWTH))
    large = grow_below(grown.cuts, RowsInMemory(view, criterion), spare)
    subtrees = large.subtrees(criterion)
    errors = subtrees.errors[: limits.max_leaves]
    kept = large.subtree(subtrees.splits(1 + int(np.argmax(errors <= errors.min() * (1 + 1e-9)))))
    return replace(
        kept, groups={leaf: criterion.nearest(kept.moments[leaf]) for leaf in kept.leaves}
    )
