"""Moving thresholds with the tree's shape fixed. One that still fits stays where it is."""

import math
from collections.abc import Container
from dataclasses import replace

import numpy as np

from aamrt_spark.binning.bins import ThresholdBins
from aamrt_spark.binning.cuts import Cut, Cuts, ordered_cut
from aamrt_spark.learn.revision.judge import STANDARD_ERRORS, Judge
from aamrt_spark.learn.revision.rules import Rules
from aamrt_spark.learn.search.refinement import best_move
from aamrt_spark.learn.search.rival_cuts import cut_histograms
from aamrt_spark.model.columns import value_of_key
from aamrt_spark.model.fit import Fit
from aamrt_spark.model.tree import ThresholdSplit, is_below
from aamrt_spark.stats.steps import run
from aamrt_spark.tree.binned_tree import measure

_LEEWAY = 0.015  # of a node's rows: how far a threshold may go to be round
_NEGLIGIBLE = 0.002  # of all variation
_WORTH_TIGHTENING = 0.02  # less would only undo the rounding that made the tree steady
_ROUNDS = 6
_SMALLEST_SIDE = 0.01


def with_moved_thresholds(rules: Rules, previous: Fit, first: Rules, judge: Judge) -> Rules:
    """`first` are the rules of `previous`, from which `rules` may already differ.

    Drift in a column is followed by keeping each side's share of the rows. That is wrong where
    groups have only changed in size, so the error has the last word.
    """
    free = movable(rules, rules.pinned)
    old_nodes, shifted = {cut: node for node, cut in first.cuts.items()}, rules
    for node in free:
        if old := old_nodes.get(rules.cuts[node]):
            shifted = _keeping_share(shifted, node, previous, old, judge)
    best = _without_idle_moves(shifted, rules, free, judge, 0.0)
    # The error would have the cuts around an edit make up for it.
    edited = [n for n, cut in rules.cuts.items() if cut in rules.pinned]
    edited += [leaf for leaf, cluster in rules.ids.items() if cluster in rules.whole]
    free = [node for node in free if not any(is_below(below, node) for below in edited)]
    tighter = _without_idle_moves(tightened(best, free, judge), best, free, judge, _NEGLIGIBLE)
    return tighter if judge.gain(best, tighter).exceeds(_WORTH_TIGHTENING) else best


def movable(rules: Rules, fixed: Container[Cut]) -> list[int]:
    """The nodes with a threshold, from the top down, unless their cut is `fixed`."""

    def has_threshold(cut: Cut) -> bool:
        bins = rules.encoding.bins[cut.feature]
        return isinstance(bins, ThresholdBins) and not cut.left[: bins.n_bins].all()

    return [n for n, cut in sorted(rules.cuts.items()) if has_threshold(cut) and cut not in fixed]


def _without_idle_moves(
    moved: Rules, old: Rules, nodes: list[int], judge: Judge, price: float
) -> Rules:
    for node in reversed(nodes):
        if moved.cuts[node] is not old.cuts[node]:
            back = replace(moved, cuts={**moved.cuts, node: old.cuts[node]})
            moved = back if judge.gain(back, moved).size <= price else moved
    return moved if judge.gain(old, moved).size > 0 else old


def _keeping_share(rules: Rules, node: int, previous: Fit, old_node: int, judge: Judge) -> Rules:
    cut, weights = rules.cuts[node], _weights(rules, node, judge)
    parent = previous.tree.nodes[old_node]
    share, total = previous.tree.nodes[2 * old_node].size / parent.size, weights.sum()
    n_rows = total / judge.rows.block.row_weights.mean()
    if not total:
        return rules
    chance = math.sqrt(share * (1 - share) * (1 / n_rows + 1 / parent.n_rows))
    if abs(weights[cut.left].sum() / total - share) <= STANDARD_ERRORS * chance:
        return rules
    on_left = np.cumsum(weights[: len(_bins(rules, cut).edges)]) + cut.left[-1] * weights[-1]
    return _placed(rules, node, int(np.abs(on_left / total - share).argmin()), judge)


def tightened(rules: Rules, nodes: list[int], judge: Judge) -> Rules:
    """Tree alternating optimisation, with each cut kept on its own column."""
    rows, start = judge.rows, rules
    criterion = rows.criterion
    for _ in range(_ROUNDS if nodes else 0):
        tree = run(measure(rules.cuts, rules.ids), rows)
        histograms = cut_histograms(tree, rows)[..., :2]
        cuts = _move_cuts(
            rules.cuts, histograms, criterion.is_nominal, _SMALLEST_SIDE * rows.weight
        )
        rules = replace(rules, cuts={**rules.cuts, **{node: cuts[node] for node in nodes}})
    placed = start
    for node in nodes:
        if (cut := rules.cuts[node]) is not start.cuts[node]:
            placed = _at_edge(placed, node, int(cut.left[:-1].sum()) - 1)
    for node in nodes:
        if (cut := placed.cuts[node]) is not start.cuts[node]:
            placed = _placed(placed, node, int(cut.left[:-1].sum()) - 1, judge)
    return placed


def _placed(rules: Rules, node: int, last: int, judge: Judge) -> Rules:
    """With the cut after bin `last`: in the middle of any gap, and round if that costs nothing."""
    cut, weights = rules.cuts[node], _weights(rules, node, judge)
    bins = _bins(rules, cut)
    left = ordered_cut(cut.feature, last, cut.left[-1], len(cut.left)).left
    on_left = np.cumsum(weights[: len(bins.edges)])
    near = np.flatnonzero(np.abs(on_left - on_left[last]) <= _LEEWAY * weights.sum())
    centred, rounded = (
        _at_edge(rules, node, int(bins.centre_cut(each, weights > 0)[:-1].sum()) - 1)
        for each in (left, bins.roundest_cut(left, near))
    )
    return rounded if judge.gain(rounded, centred).size <= _NEGLIGIBLE else centred


def _at_edge(rules: Rules, node: int, edge: int) -> Rules:
    cut = rules.cuts[node]
    bins = _bins(rules, cut)
    (key,) = bins.column.unpack(bins.edges[[min(edge, len(bins.edges) - 1)]])
    threshold = value_of_key(key, bins.feature, bins.column.scale)
    return rules.with_split(node, ThresholdSplit(bins.feature, threshold, bool(cut.left[-1])))


def _bins(rules: Rules, cut: Cut) -> ThresholdBins:
    bins = rules.encoding.bins[cut.feature]
    assert isinstance(bins, ThresholdBins)
    return bins


def _weights(rules: Rules, node: int, judge: Judge) -> np.ndarray:
    """Of the node's rows, in each bin of its cut's feature."""
    block = judge.rows.block
    rows = block.route({n: cut for n, cut in rules.cuts.items() if is_below(node, n)})[node]
    binned = block.bins[rules.cuts[node].feature].take(rows)
    return np.bincount(binned, block.row_weights.take(rows), block.encoding.n_bins)


def _move_cuts(cuts: Cuts, histograms: np.ndarray, is_nominal: np.ndarray, min_leaf: float) -> Cuts:
    """Every cut re-optimised on its own feature.

    `histograms` is (cuts, bins, 2): the rows' weight, and their extra error on the left.
    """
    moved = dict(cuts)
    for histogram, (node, cut) in zip(histograms, cuts.items(), strict=True):
        move = best_move(
            histogram[None], is_nominal[[cut.feature]], replace(cut, feature=0), min_leaf
        )
        if move and not move.swaps:
            moved[node] = replace(move.cut, feature=cut.feature)
    return moved
