"""Refine a tree's cuts with its shape fixed, as in tree alternating optimisation (TAO).

With the centres and both subtrees of a node held fixed, each row costs a known amount more on one
side than on the other. The best cut for that is found exactly; then the centres are recomputed.
Neither step can raise the error.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import partial
from typing import TypeVar

import numpy as np

from aamrt_spark.binning.cuts import Cut, Cuts, tested_above
from aamrt_spark.model.tree import ROOT, depth_of, is_below, leaves_of
from aamrt_spark.numeric.block import Block
from aamrt_spark.numeric.kernels import bin_sums
from aamrt_spark.stats.steps import run
from aamrt_spark.tree.binned_tree import BinnedTree, measure
from aamrt_spark.tree.limits import Limits
from aamrt_spark.tree.plainness import TIES_ONLY, plainest
from aamrt_spark.tree.rows import RowsInMemory
from aamrt_spark.tree.splitter import TIE, Candidate, Splitter

T = TypeVar("T")
_MAX_ROUNDS = 12
_CONVERGENCE = 1e-4  # a round that removes less than this share of the error is the last


@dataclass(frozen=True)
class _Reassignment:
    """Scores a histogram of (weight, extra cost of going left). The subtrees may change places."""

    is_nominal: np.ndarray

    def gains(self, left: np.ndarray, total: np.ndarray) -> np.ndarray:
        return min(0.0, total[1]) - np.minimum(left[..., 1], total[1] - left[..., 1])

    def profiles(self, sums: np.ndarray) -> np.ndarray:
        return sums[:, 1:] / sums[:, :1]


@dataclass(frozen=True)
class Move:
    cut: Cut
    swaps: bool  # whether the two subtrees change places


def best_move(
    histogram: np.ndarray,
    is_nominal: np.ndarray,
    cut: Cut,
    min_leaf: float,
    plainer: Callable[[Splitter, Candidate], Candidate] | None = None,
    allowed: np.ndarray | None = None,
) -> Move | None:
    """With `plainer`, a cut on categories also gives way to an equal one that reads better."""
    splitter = Splitter(histogram, _Reassignment(is_nominal), min_leaf)
    if (best := splitter.best(allowed=allowed)) is None:
        return None
    best = plainer(splitter, best) if plainer else best
    is_reworded = plainer and is_nominal[cut.feature] and best.cut.feature != cut.feature
    extra = histogram[best.cut.feature, :, 1]
    kept, swapped = extra[best.cut.left].sum(), extra[~best.cut.left].sum()
    saving = histogram[cut.feature, cut.left, 1].sum() - min(kept, swapped)
    if saving <= (-TIE if is_reworded else TIE) * np.abs(extra).sum():
        return None
    if swapped < kept and is_nominal[best.cut.feature]:
        return Move(Cut(best.cut.feature, ~best.cut.left), False)
    return Move(best.cut, swapped < kept)


def refine(
    grown: BinnedTree, rows: RowsInMemory, limits: Limits, n_rounds: int = _MAX_ROUNDS
) -> BinnedTree:
    error = grown.error(rows.criterion)
    for _ in range(n_rounds):
        cuts, clusters = _one_round(grown, rows, limits)
        if cuts == grown.cuts:
            break
        grown = run(measure(cuts, clusters), rows)
        before, error = error, grown.error(rows.criterion)
        if before - error <= _CONVERGENCE * error:
            break
    return grown


def _one_round(
    grown: BinnedTree, rows: RowsInMemory, limits: Limits
) -> tuple[Cuts, dict[int, int]]:
    block, criterion, min_leaf = rows.block, rows.criterion, limits.min_leaf * rows.weight
    costs = block.values @ criterion.centre_costs(grown.centres(criterion))
    cuts, clusters = dict(grown.cuts), grown.clusters
    allowed = criterion.margins == 0  # a small saving is no reason for a further score
    allowed[[cut.feature for cut in cuts.values()]] = True
    stack = [(ROOT, np.arange(len(block)))]
    while stack:
        node, members = stack.pop()
        if node not in cuts:
            continue
        if_left, if_right, extra = left_costs(block, cuts, clusters, costs, node, members)
        left, move = block.goes_left(cuts[node], members), None
        may_reword = limits.plainness and criterion.is_nominal[cuts[node].feature]
        # No cut is better than one that sends every row to its cheaper side.
        if node not in limits.frame and (may_reword or (np.where(left, extra, -extra) > 0).any()):
            histogram = bin_sums(block, members, np.column_stack([np.ones(len(members)), extra]))
            tested = tested_above(cuts, node)
            of_ties = partial(plainest, bins=block.encoding.bins, tested=tested, price=TIES_ONLY)
            plainer = of_ties if limits.plainness else None
            move = best_move(
                histogram, criterion.is_nominal, cuts[node], min_leaf, plainer, allowed
            )
        if move:
            moved = {**cuts, node: move.cut}
            now_left = block.goes_left(move.cut, members)
            reached = np.where(now_left != move.swaps, if_left, if_right)
            weights = None if block.weights is None else block.weights[members]
            sizes = np.bincount(reached, weights, len(leaves_of(cuts, node)))
            is_readable = all(limits.is_readable(moved, n) for n in moved if is_below(n, node))
            if is_readable and sizes.min() > 0 and sizes.min() >= min_leaf * (1 - TIE):
                cuts, left = moved, now_left
                if move.swaps:
                    cuts, clusters = _swap_subtrees(cuts, node), _swap_subtrees(clusters, node)
        stack += [(2 * node, members.compress(left)), (2 * node + 1, members.compress(~left))]
    return cuts, clusters


def left_costs(
    block: Block,
    cuts: Cuts,
    clusters: Mapping[int, int],
    costs: np.ndarray,
    node: int,
    rows: np.ndarray,
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Which of the node's leaves each row would reach on either side, and the left's extra cost.

    `costs` is (all rows, clusters).
    """
    leaves = leaves_of(cuts, node)
    positions = {leaf: position for position, leaf in enumerate(leaves)}
    left, right = (block.labels(cuts, positions, rows, top) for top in (2 * node, 2 * node + 1))
    owner, starts = np.array([clusters[leaf] for leaf in leaves]), rows * costs.shape[1]
    return left, right, costs.take(starts + owner[left]) - costs.take(starts + owner[right])


def _swap_subtrees(by_node: Mapping[int, T], top: int) -> dict[int, T]:
    def moved(node: int) -> int:
        steps = depth_of(node) - depth_of(top)
        return node ^ (1 << steps - 1) if steps > 0 and is_below(node, top) else node

    return {moved(node): value for node, value in by_node.items()}
