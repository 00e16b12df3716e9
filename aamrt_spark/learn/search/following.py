"""Grow a tree that agrees with given groups: their label is its only target.

A cluster may be several leaves. The tree is grown too large, pruned to the rules that pay, and
refined; growing it again from there mends what the first, greedy cuts got wrong.
"""

from dataclasses import replace

import numpy as np

from aamrt_spark.backends.executor.block import Block
from aamrt_spark.binning.cuts import Cuts
from aamrt_spark.learn.search.guided import Guide
from aamrt_spark.learn.search.refinement import refine
from aamrt_spark.model.features import Feature
from aamrt_spark.model.targets import Target
from aamrt_spark.stats.encoding import Encoding
from aamrt_spark.stats.steps import run
from aamrt_spark.tree.binned_tree import BinnedTree, measure
from aamrt_spark.tree.grower import grow_below
from aamrt_spark.tree.impurity import Impurity
from aamrt_spark.tree.limits import Limits
from aamrt_spark.tree.rows import RowsInMemory

# A further rule must place one row in 400 better, and more than the row or two that chance offers.
_RULE_SHARE, _RULE_ROWS = 0.0025, 2.5
_OVERGROWTH = 2  # a split with no gain may enable one that has some
_ROUNDS = 3


def follow(block: Block, groups: np.ndarray, limits: Limits) -> BinnedTree:
    """The tree's statistics count the groups. It lacks a group that no allowed rule can reach."""
    names, codes = np.unique(groups, return_inverse=True)
    target = Target(Feature("group", "integer", "nominal", tuple(names.tolist())))
    encoding = Encoding(block.encoding.bins, (target,))
    labelled = Block(encoding, block.bins, np.insert(np.eye(len(names))[codes], 0, 1, axis=1))
    gini, entropy = (
        RowsInMemory(labelled, Impurity(encoding, [target], name)) for name in ("gini", "entropy")
    )
    price = max(_RULE_SHARE * len(block), _RULE_ROWS)
    limits = replace(limits, min_gain=0.0)

    def rank(tree: BinnedTree) -> tuple[int, float, tuple[int, int]]:
        wrong = sum(map(gini.criterion.risk, tree.cluster_moments()))
        return -tree.n_clusters, wrong + price * len(tree.leaves), tree.depths

    leaf_each = Guide(gini, np.eye(len(names)), limits).tree()
    trees = [refine(run(measure(leaf_each), gini), gini, limits.min_leaf)]
    if rank(trees[0])[1] < price * (len(names) + 1) and trees[0].n_clusters == len(names):
        return trees[0]  # no further rule could pay
    for cuts, rows in ((trees[0].cuts, gini), ({}, gini), ({}, entropy)):
        for _ in range(_ROUNDS):
            tree = min(_pruned(_overgrown(cuts, rows, limits), rows, limits), key=rank)
            trees += [tree, refine(tree, rows, limits.min_leaf)]
            if trees[-1].cuts in (cuts, tree.cuts):
                break
            cuts = trees[-1].cuts
    return min(trees, key=rank)


def _overgrown(cuts: Cuts, rows: RowsInMemory, limits: Limits) -> BinnedTree:
    spare = replace(limits, max_leaves=_OVERGROWTH * limits.max_leaves)
    return refine(_by_majority(grow_below(cuts, rows, spare)), rows, limits.min_leaf)


def _pruned(large: BinnedTree, rows: RowsInMemory, limits: Limits) -> list[BinnedTree]:
    """The subtree of each allowed size that misplaces the fewest rows."""
    subtrees, large = large.subtrees(rows.criterion), replace(large, groups=None)
    sizes = range(1, min(limits.max_leaves, len(large.leaves)) + 1)
    return [_by_majority(large.subtree(subtrees.splits(size))) for size in sizes]


def _by_majority(tree: BinnedTree) -> BinnedTree:
    return replace(tree, groups={n: int(tree.moments[n].sums[1:].argmax()) for n in tree.leaves})
