"""Trees that change little when the rows do.

Without distinct groups, many trees are about as tight, and a search picks among them by chance.
The greedy tree has fewer ways to differ, and fewer still with cuts in the middle of their plateaus.
"""

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from aamrt_spark.binning.cuts import Cuts
from aamrt_spark.guides.kmeans import k_means_labels, within_error
from aamrt_spark.learn.search.candidates import SearchConfig, propose
from aamrt_spark.learn.search.extra_leaves import add_leaves
from aamrt_spark.learn.search.refinement import refine
from aamrt_spark.model.tree import ROOT
from aamrt_spark.settings import MAX_CLUSTERS_TO_GUIDE, Settings
from aamrt_spark.stats.steps import run
from aamrt_spark.tree.binned_tree import BinnedTree
from aamrt_spark.tree.geometry import deviations
from aamrt_spark.tree.grower import Grower, grow_below
from aamrt_spark.tree.limits import Limits
from aamrt_spark.tree.rows import RowsInMemory
from aamrt_spark.tree.splitter import Candidate

MOST_SEGMENTS = 8
PLATEAU = 0.1  # cuts within this share of the best gain are as good as the best
_LEAST_OF_K_MEANS = 0.86  # of the variation that k-means explains; steadiness may cost no more
_K_MEANS_STARTS = 5
_RULE_PRICE = 0.002  # the share of all variation that a further rule must explain
_MIN_SHARE = 0.02  # of the rows, in a segment that people can use
_WORTH_REFINING = 0.05  # of the variation: a greedy cut then runs through a group


def short_rules(limits: Limits, settings: Settings) -> Limits:
    """Where the user has set no limits, those of segments that can be presented."""
    size = limits.max_leaves
    if settings.max_depth is None:
        limits = replace(limits, max_depth=1 + math.ceil(math.log2(max(size, MOST_SEGMENTS))))
    if settings.min_leaf_size == Settings.min_leaf_size:
        limits = replace(limits, min_leaf=min(_MIN_SHARE, 0.25 / size))
    return limits


def grow_as_sized(rows: RowsInMemory, limits: Limits, settings: Settings) -> BinnedTree:
    """One tree with no guide: steady if the sizing is useful, and otherwise refined if asked."""
    is_useful = settings.sizing == "useful"
    tree = grow_below({}, rows, replace(limits, plateau=PLATEAU * is_useful))
    if settings.search == "greedy" or settings.predicts:
        return tree
    refined, criterion = refine(tree, rows, limits), rows.criterion
    price = _WORTH_REFINING * is_useful * criterion.error(tree.moments[ROOT])
    return refined if refined.error(criterion) + price < tree.error(criterion) else tree


def steady_trees(
    rows: RowsInMemory, limits: Limits, fewest: int, max_share: float
) -> dict[int, BinnedTree]:
    """Nested trees by their number of leaves: from `fewest`, or else the largest that grows.

    A leaf above `max_share` is split before the others.
    """
    limits = replace(limits, plateau=PLATEAU)
    examined: dict[int, Candidate | None] = {}  # a leaf's best split is the same at every size

    def grow(cuts: Cuts, size: int, closed: Sequence[int] = ()) -> BinnedTree:
        given = dict.fromkeys(closed) | {node: Candidate(cut, 1.0) for node, cut in cuts.items()}
        grower = Grower(rows, replace(limits, max_leaves=size), settled=examined | given)
        grown = run(grower.grow(), rows)
        examined.update({n: split for n, split in grower.settled.items() if n not in given})
        return grown

    tree = grow({}, fewest if max_share == 1 else 1)
    trees = {len(tree.leaves): tree}
    for size in range(len(tree.leaves) + 1, limits.max_leaves + 1):
        small = [n for n in tree.leaves if tree.moments[n].weight <= max_share * rows.weight]
        grown = grow(tree.cuts, size, small) if tree.leaves != small else tree
        if len(grown.leaves) < size:
            grown = grow(tree.cuts, size)
        if len(grown.leaves) < size:
            break
        trees[size] = tree = grown
    return {size: tree for size, tree in trees.items() if size >= min(fewest, max(trees))}


class Yardstick:
    """Whether a tree is near enough to k-means on some rows."""

    def __init__(self, rows: RowsInMemory, seed: int) -> None:
        self._rows, self._seed = rows, seed
        self._points = deviations(rows.block, rows.criterion)
        self._allowed: dict[int, float] = {}

    def accepts(self, tree: BinnedTree) -> bool:
        if (size := tree.n_clusters) > MAX_CLUSTERS_TO_GUIDE:
            return True
        if size not in self._allowed:
            points, rng = self._points, np.random.default_rng(self._seed)
            best = within_error(points, k_means_labels(points, size, rng, _K_MEANS_STARTS))
            total = float((points**2).sum())
            self._allowed[size] = total - _LEAST_OF_K_MEANS * (total - best)
        return self._error(tree) <= self._allowed[size]

    def tighter(self, steady: BinnedTree, config: SearchConfig) -> BinnedTree:
        """The search's tree, with further rules until it is accepted or they stop paying."""
        rows = self._rows
        tree = propose(rows, replace(config, limits=config.leaf_each), steady.cuts)[0]
        for n_leaves in range(len(tree.leaves) + 1, config.limits.max_leaves + 1):
            if self.accepts(tree) or n_leaves > len(tree.leaves) + 2:
                break
            more = replace(config.limits, max_leaves=n_leaves)
            tree = add_leaves(tree, rows, more, tree.centres(rows.criterion), _RULE_PRICE)
        is_better = tree.n_clusters == steady.n_clusters and self._error(tree) < self._error(steady)
        return tree if is_better else steady

    def _error(self, tree: BinnedTree) -> float:
        return within_error(self._points, self._rows.block.labels(tree.cuts, tree.clusters))
