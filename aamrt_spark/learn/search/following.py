"""Grow a tree that agrees with given groups: their label is its only target.

A cluster may be several leaves. The tree is grown too large, pruned to the rules that pay, and
refined; growing it once more from there mends what the first, greedy cuts got wrong.
"""

from dataclasses import replace

import numpy as np

from aamrt_spark.binning.cuts import Cuts
from aamrt_spark.learn.search.guided import Guide
from aamrt_spark.learn.search.refinement import refine
from aamrt_spark.model.features import Feature
from aamrt_spark.model.targets import Target
from aamrt_spark.numeric.block import Block
from aamrt_spark.stats.encoding import Encoding
from aamrt_spark.stats.steps import run
from aamrt_spark.tree.binned_tree import BinnedTree, measure
from aamrt_spark.tree.grower import grow_below
from aamrt_spark.tree.impurity import Impurity
from aamrt_spark.tree.limits import Limits
from aamrt_spark.tree.rows import RowsInMemory

_SLIVER = 0.01  # of the rows: no rule is for fewer, unless they are a whole group
_RULE_ROWS = 2.5  # chance offers a further rule that places one or two rows better
_OVERGROWTH = 2  # a split with no gain may enable one that has some


def follow(
    block: Block, groups: np.ndarray, limits: Limits, least_price: float = 0.0
) -> BinnedTree:
    """The tree's statistics count the groups. It lacks a group that no allowed rule can reach.

    A rule's price is the number of rows that it must place better.
    """
    rows, sizes = as_target(block, groups), np.unique(groups, return_counts=True)[1]
    price = max(_SLIVER / 2 * sizes.sum(), _RULE_ROWS, least_price)
    sliver = min(_SLIVER, sizes.min() / sizes.sum() / 2)
    limits = replace(limits, min_leaf=max(limits.min_leaf, sliver))
    # A node whose misplaced rows could not pay for a rule is left alone.
    alpha = min(price, sizes.min() / 2) / max(1, sizes.sum() - sizes.max())
    spare = replace(limits, max_leaves=_OVERGROWTH * limits.max_leaves, min_gain=0.0, alpha=alpha)

    def rank(tree: BinnedTree) -> tuple[int, float]:
        misplaced = sum(map(rows.criterion.risk, tree.cluster_moments()))
        return -tree.n_clusters, misplaced + price * len(tree.leaves)

    def regrown(cuts: Cuts) -> BinnedTree:
        large = refine(_by_majority(grow_below(cuts, rows, spare)), rows, limits)
        pruned = _pruned(replace(large, groups=None), rows, limits, price)
        return min(pruned, refine(pruned, rows, limits), key=rank)

    best = regrown({})
    # Where the rules ran out first, give each group a leaf.
    if best.n_clusters < len(sizes) and not limits.frame:
        leaf_each = run(measure(Guide(rows, np.eye(len(sizes)), limits).tree()), rows)
        best = min(best, refine(leaf_each, rows, limits), key=rank)
    return min(best, regrown(best.cuts), key=rank)


def as_target(block: Block, groups: np.ndarray) -> RowsInMemory:
    """Entropy, since Gini peels groups off one by one, which makes long rules."""
    names, codes = np.unique(groups, return_inverse=True)
    target = Target(Feature("group", "integer", "nominal", tuple(names.tolist())))
    encoding = Encoding(block.encoding.bins, (target,))
    values = np.column_stack([np.ones(len(codes)), np.eye(len(names))[codes]])
    return RowsInMemory(
        Block(encoding, block.bins, values), Impurity(encoding, [target], "entropy")
    )


def _pruned(large: BinnedTree, rows: RowsInMemory, limits: Limits, price: float) -> BinnedTree:
    """The subtree that pays best, or the next larger one that reaches every group."""
    subtrees, n_groups = (
        large.subtrees(rows.criterion, limits.frame),
        _by_majority(large).n_clusters,
    )
    errors = subtrees.errors[: limits.max_leaves]
    for size in range(1 + int(np.argmin(errors + price * np.arange(len(errors)))), len(errors) + 1):
        if (tree := _by_majority(large.subtree(subtrees.splits(size)))).n_clusters == n_groups:
            break
    return tree


def _by_majority(tree: BinnedTree) -> BinnedTree:
    return replace(tree, groups={n: int(tree.moments[n].sums[1:].argmax()) for n in tree.leaves})
