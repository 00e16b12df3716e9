"""Trees that change little when the rows do.

Without distinct groups, many trees are about as tight, and a search picks among them by chance.
The greedy tree has fewer ways to differ, and fewer still with cuts in the middle of their plateaus.
"""

from dataclasses import replace

import numpy as np

from aamrt_spark.choose_k.kmeans import k_means_labels, within_error
from aamrt_spark.learn.search.candidates import Goal, propose
from aamrt_spark.learn.search.extra_leaves import add_leaves
from aamrt_spark.stats.steps import run
from aamrt_spark.tree.binned_tree import BinnedTree, measure
from aamrt_spark.tree.geometry import deviations
from aamrt_spark.tree.grower import grow_below
from aamrt_spark.tree.limits import Limits
from aamrt_spark.tree.rows import RowsInMemory

_PLATEAU = 0.07  # cuts within this share of the best gain are as good as the best
_LEAST_OF_K_MEANS = 0.87  # of the variation that k-means explains; steadiness may cost no more
_K_MEANS_STARTS = 5
_RULE_PRICE = 0.002  # the share of all variation that a further rule must explain


def steady_trees(rows: RowsInMemory, limits: Limits, max_share: float) -> dict[int, BinnedTree]:
    """Nested trees by their number of leaves. A leaf above `max_share` is split before others."""
    limits = replace(limits, plateau=_PLATEAU)
    trees = {1: (tree := grow_below({}, rows, replace(limits, max_leaves=1)))}
    for size in range(2, limits.max_leaves + 1):
        one_more = replace(limits, max_leaves=size)
        small = [n for n in tree.leaves if tree.moments[n].weight <= max_share * rows.weight]
        grown = grow_below(tree.cuts, rows, one_more, closed=small)
        if len(grown.leaves) < size and small:
            grown = grow_below(tree.cuts, rows, one_more)
        if len(grown.leaves) < size:
            break
        trees[size] = tree = grown
    return trees


class Yardstick:
    """Whether a tree is near enough to k-means on some rows."""

    def __init__(self, rows: RowsInMemory, seed: int) -> None:
        self._rows, self._seed = rows, seed
        self._points = deviations(rows.block, rows.criterion)
        self._allowed: dict[int, float] = {}

    def accepts(self, tree: BinnedTree) -> bool:
        if (size := tree.n_clusters) not in self._allowed:
            points, rng = self._points, np.random.default_rng(self._seed)
            best = within_error(points, k_means_labels(points, size, rng, _K_MEANS_STARTS))
            total = float((points**2).sum())
            self._allowed[size] = total - _LEAST_OF_K_MEANS * (total - best)
        return self._error(tree) <= self._allowed[size]

    def tightened(self, tree: BinnedTree, goal: Goal) -> list[BinnedTree]:
        """Trees of as many clusters, from the one given to the first that is accepted, if any is.

        Further rules keep the segments much as they are, so they are tried before another tree.
        """
        trees = self._with_rules(run(measure(tree.cuts), self._rows), goal.limits)
        if not self.accepts(trees[-1]):
            searched = propose(self._rows, replace(goal, limits=goal.leaf_each), tree.cuts)[0]
            others, least = self._with_rules(searched, goal.limits), self._error(trees[-1])
            trees += [other for other in others if self._error(other) < least]
        return [each for each in trees if each.n_clusters == tree.n_clusters] or [tree]

    def _with_rules(self, tree: BinnedTree, limits: Limits) -> list[BinnedTree]:
        rows, trees = self._rows, [tree]
        for n_leaves in range(len(tree.leaves) + 1, limits.max_leaves + 1):
            if self.accepts(tree) or n_leaves > len(tree.leaves) + 2:  # or rules stopped paying
                break
            more = replace(limits, max_leaves=n_leaves)
            tree = add_leaves(tree, rows, more, tree.centres(rows.criterion), _RULE_PRICE)
            trees.append(tree)
        return trees

    def _error(self, tree: BinnedTree) -> float:
        return within_error(self._points, self._rows.block.labels(tree.cuts, tree.clusters))
