"""Moving thresholds to where the error is least, with the tree's shape fixed."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from aamrt_spark.binning.bins import ThresholdBins
from aamrt_spark.binning.cuts import Cut, ordered_cut
from aamrt_spark.learn.revision.judge import Judge
from aamrt_spark.learn.revision.rules import Rules
from aamrt_spark.learn.search.rival_cuts import cut_histograms
from aamrt_spark.model.columns import value_of_key
from aamrt_spark.model.tree import ThresholdSplit
from aamrt_spark.stats.steps import run
from aamrt_spark.tree.binned_tree import measure

_LEEWAY = 0.005  # of a node's rows: how far a threshold may go to be round
_NEGLIGIBLE = 0.002  # of all variation
_ROUNDS = 6
_SMALLEST_SIDE = 0.01


def tightened(rules: Rules, free: Sequence[int], judge: Judge) -> Rules:
    """Tree alternating optimisation of the cuts at these nodes, each on its own column.

    One beside a segment that has all but gone stays, or other rows would take its place.
    """
    rows, moved, placed = judge.rows, rules, {}
    nodes = [n for n in free if isinstance(_bins(rules, n), ThresholdBins)]
    for _ in range(_ROUNDS if nodes else 0):
        histograms = cut_histograms(run(measure(moved.cuts, moved.ids), rows), rows)
        by_node, cuts = dict(zip(moved.cuts, histograms, strict=True)), dict(moved.cuts)
        for node in nodes:
            cut, n_edges = rules.cuts[node], _bins(rules, node).n_bins - 1
            (weights, costs), now = by_node[node][:, :2].T, int(cut.left[: n_edges + 1].sum()) - 1
            on_left, total = np.cumsum(weights[:n_edges]), weights[:-1].sum()
            allowed = np.minimum(on_left, total - on_left) > _SMALLEST_SIDE * rows.weight
            if not (0 <= now < n_edges and allowed[now]):
                continue
            last = int(np.where(allowed, np.cumsum(costs[:n_edges]), np.inf).argmin())
            cuts[node] = ordered_cut(cut.feature, last, cut.left[-1], len(cut.left))
            placed[node] = weights, np.abs(on_left - on_left[last]) <= _LEEWAY * total
        moved = replace(moved, cuts=cuts)
    for node, (weights, near) in placed.items():
        back = replace(moved, cuts={**moved.cuts, node: rules.cuts[node]})
        rounded = back.with_split(
            node, _rounded(_bins(rules, node), moved.cuts[node], weights, near)
        )
        is_idle = rules.cuts[node] in rules.exact and judge.gain(back, rounded).size <= _NEGLIGIBLE
        moved = back if is_idle else rounded
    return moved


def _rounded(
    bins: ThresholdBins, cut: Cut, weights: np.ndarray, near: np.ndarray
) -> ThresholdSplit:
    """In the middle of any gap, or else at the roundest of the `near` edges."""
    left = cut.left
    centred = bins.centre_cut(left, weights > 0)
    left = centred if (centred != left).any() else bins.roundest_cut(left, np.flatnonzero(near))
    (key,) = bins.column.unpack(bins.edges[[int(left[:-1].sum()) - 1]])
    threshold = value_of_key(key, bins.feature, bins.column.scale)
    return ThresholdSplit(bins.feature, threshold, bool(left[-1]))


def _bins(rules: Rules, node: int) -> ThresholdBins:
    return rules.encoding.bins[rules.cuts[node].feature]  # type: ignore[return-value]
