"""Moving thresholds, with the tree's shape fixed."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from aamrt_spark.binning.bins import ThresholdBins
from aamrt_spark.binning.cuts import ordered_cut
from aamrt_spark.learn.revision.judge import Judge
from aamrt_spark.learn.revision.rules import Rules
from aamrt_spark.learn.search.rival_cuts import cut_histograms
from aamrt_spark.model.columns import value_of_key
from aamrt_spark.model.tree import ThresholdSplit
from aamrt_spark.numeric.block import Block
from aamrt_spark.stats.steps import run
from aamrt_spark.tree.binned_tree import measure

LEEWAY = 0.005  # of a node's rows: how far a threshold may go to be round
_NEGLIGIBLE = 0.002  # of all variation
_ROUNDS = 6
GONE = 0.01  # of the rows: a segment with fewer has all but gone


def tightened(rules: Rules, free: Sequence[int], judge: Judge) -> Rules:
    """Tree alternating optimisation of the cuts at these nodes, each on its own column.

    One beside a segment that has all but gone stays, or other rows would take its place.
    """
    rows, moved = judge.rows, rules
    for _ in range(_ROUNDS if free else 0):
        histograms = cut_histograms(run(measure(moved.cuts, moved.ids), rows), rows)
        for node, histogram in zip(list(moved.cuts), histograms, strict=True):
            weights, costs, _ = histogram.T
            if (
                node in free
                and min(np.bincount(moved.cuts[node].left, weights, 2)) > GONE * rows.weight
            ):
                moved = _cheapest(moved, node, weights, costs)
    for node in free:  # a move that gains next to nothing is not worth a changed rule
        back = replace(moved, cuts={**moved.cuts, node: rules.cuts[node]})
        if rules.cuts[node] in rules.exact and judge.gain(back, moved).size <= _NEGLIGIBLE:
            moved = back
    return moved


def towards(rules: Rules, wanted: np.ndarray, block: Block) -> Rules:
    """With any threshold moved that then gives more rows the ids that are `wanted`."""
    for node in sorted(n for n, cut in rules.cuts.items() if cut not in rules.pinned):
        rows, cut = block.route(rules.cuts)[node], rules.cuts[node]
        left, right = (
            block.labels(rules.cuts, rules.ids, rows, side) != wanted[rows]
            for side in (2 * node, 2 * node + 1)
        )
        weights, costs = (
            np.bincount(
                block.bins[cut.feature][rows], each * block.row_weights[rows], len(cut.left)
            )
            for each in (1, 1.0 * left - right)
        )
        if costs @ cut.left - np.cumsum(costs[:-1]).min() > GONE * block.weight:
            rules = _cheapest(rules, node, weights, costs)
    return rules


def _cheapest(rules: Rules, node: int, weights: np.ndarray, costs: np.ndarray) -> Rules:
    """From each bin's weight and extra cost on the left. In the middle of a gap, or else round."""
    cut = rules.cuts[node]
    bins = rules.encoding.bins[cut.feature]
    if not isinstance(bins, ThresholdBins) or cut.left[: bins.n_bins].all():
        return rules
    on_left, total = np.cumsum(weights[: len(bins.edges)]), weights[:-1].sum()
    allowed = np.minimum(on_left, total - on_left) > GONE * total
    if not allowed.any():
        return rules
    last = int(np.where(allowed, np.cumsum(costs[: len(bins.edges)]), np.inf).argmin())
    left = ordered_cut(cut.feature, last, cut.left[-1], len(cut.left)).left
    if ((centred := bins.centre_cut(left, weights > 0)) == left).all():
        near = np.flatnonzero(np.abs(on_left - on_left[last]) <= LEEWAY * total)
        centred = bins.roundest_cut(left, near)
    (key,) = bins.column.unpack(bins.edges[[int(centred[:-1].sum()) - 1]])
    threshold = value_of_key(key, bins.feature, bins.column.scale)
    return rules.with_split(node, ThresholdSplit(bins.feature, threshold, bool(left[-1])))
