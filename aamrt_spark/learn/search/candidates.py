"""Multi-start search: candidate trees are narrowed down on growing importance samples."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from aamrt_spark.binning.cuts import Cuts
from aamrt_spark.learn.search.extra_leaves import add_leaves
from aamrt_spark.learn.search.guided import Guide
from aamrt_spark.learn.search.kmeans import k_means_optima, nearest_optimum
from aamrt_spark.learn.search.refinement import refine
from aamrt_spark.sampling.importance import importance_sample, importance_weights
from aamrt_spark.settings import MAX_CLUSTERS_TO_GUIDE
from aamrt_spark.stats.steps import run
from aamrt_spark.tree.binned_tree import BinnedTree, measure
from aamrt_spark.tree.grower import grow_below
from aamrt_spark.tree.limits import Limits
from aamrt_spark.tree.rows import RowsInMemory

_SCREENING_ROWS = 4000
_FINAL_ROWS = 30_000
_FINAL_CELLS = 2_000_000
_GUIDES = 8
_BALANCES = (0.2, 0.3, 0.4)
_BALANCED_RUNS = 3  # the best k-means runs also guide a tree at each balance
_STARTS = 10
_FINALISTS = 4
_PROPOSALS = 2
_MAX_EXCESS_ERROR = 0.005  # a proposal's error is within this share of the best one's


@dataclass(frozen=True)
class SearchConfig:
    """`limits.max_leaves` may exceed `n_clusters`. Unless `guided`, the only start is greedy."""

    n_clusters: int
    limits: Limits
    guided: bool
    seed: int

    @property
    def leaf_each(self) -> Limits:
        return replace(self.limits, max_leaves=self.n_clusters)


def propose(sample: RowsInMemory, config: SearchConfig, greedy: Cuts) -> list[BinnedTree]:
    """A few good trees, the best first, with their statistics on the sample."""
    start = run(measure(greedy), sample)
    importance = importance_weights(start, sample)
    affordable = _FINAL_CELLS // sample.block.encoding.n_values
    sizes = [
        min(rows, max(affordable, _SCREENING_ROWS // 2)) for rows in (_SCREENING_ROWS, _FINAL_ROWS)
    ]
    by_size = {size: importance_sample(sample, importance, size, config.seed) for size in sizes}
    few, many = (by_size[size] for size in sizes)  # for screening, and for the finalists
    # On so many rows, refinement is most of the work and seldom changes which tree is best.
    leader_only = len(sample.block) > 1.25 * _FINAL_ROWS and affordable >= _FINAL_ROWS / 2
    is_guided = config.guided and config.n_clusters <= MAX_CLUSTERS_TO_GUIDE
    guides = k_means_optima(few, config.n_clusters, config.seed)[:_GUIDES] if is_guided else []

    starts = (run(measure(cuts), few) for cuts in (greedy, *_guided_trees(few, guides, config)))
    trees = _best(
        [_improve(tree.cuts, few, config) for tree in _best(starts, few, _STARTS)], few, _FINALISTS
    )
    trees = _best([*trees, *(_regrow(tree, few, config) for tree in trees)], few, _FINALISTS)

    def contenders(options: Iterable[Cuts]) -> list[BinnedTree]:
        if leader_only:
            options = [_best((run(measure(cuts), many) for cuts in options), many)[0].cuts]
        return [_improve(cuts, many, config) for cuts in options]

    if many is not few:
        trees = _best(contenders(tree.cuts for tree in trees), many)
    if guides:  # the best tree's own centres often guide a better one
        own = trees[0].centres(many.criterion)
        again = (
            Guide(many, aim, config.limits).tree() for aim in (own, nearest_optimum(own, many))
        )
        trees = _best([*trees, *contenders(again)], many, _FINALISTS)
    if config.limits.max_leaves > config.n_clusters:
        aims = [(tree, tree.centres(many.criterion)) for tree in trees[:2]]
        aims += [(tree, centres) for tree in trees[:2] for centres in guides[:1]]
        trees += [add_leaves(tree, many, config.limits, centres) for tree, centres in aims]
    trees = _best(trees, many, _PROPOSALS)
    least = trees[0].error(many.criterion)
    trees = [t for t in trees if t.error(many.criterion) <= least * (1 + _MAX_EXCESS_ERROR)]
    if sample is many:
        return trees
    on_sample = (run(measure(tree.cuts, tree.groups), sample) for tree in trees)
    if not leader_only:
        return _best((refine(tree, sample, config.limits) for tree in on_sample), sample)
    leader, *others = _best(on_sample, sample)
    return [refine(leader, sample, config.limits, n_rounds=1), *others]


def _best(
    trees: Iterable[BinnedTree], rows: RowsInMemory, most: int | None = None
) -> list[BinnedTree]:
    """The lowest errors first. Of trees with equal error, only the shallowest is kept."""
    by_error: dict[float, BinnedTree] = {}
    for tree in sorted(trees, key=lambda tree: tree.depths):
        by_error.setdefault(float(f"{tree.error(rows.criterion):.9e}"), tree)
    return [by_error[error] for error in sorted(by_error)[:most]]


def _improve(cuts: Cuts, rows: RowsInMemory, config: SearchConfig) -> BinnedTree:
    tree = config.limits.enforce(run(measure(cuts), rows), rows.criterion)
    if len(tree.leaves) < config.n_clusters:
        tree = grow_below(tree.cuts, rows, config.leaf_each)
    return refine(tree, rows, config.limits)


def _regrow(tree: BinnedTree, rows: RowsInMemory, config: SearchConfig) -> BinnedTree:
    """Regrow and prune the bottom splits, to change the shape, which refinement keeps fixed."""
    upper = {n: cut for n, cut in tree.cuts.items() if 2 * n in tree.cuts or 2 * n + 1 in tree.cuts}
    spare = replace(config.limits, max_leaves=config.n_clusters + 2 + config.n_clusters // 2)
    large = grow_below(upper, rows, spare)
    size = min(config.n_clusters, len(large.leaves))
    kept = large.subtree(large.subtrees(rows.criterion).splits(size))
    return refine(kept, rows, config.limits)


def _guided_trees(
    rows: RowsInMemory, guides: Sequence[np.ndarray], config: SearchConfig
) -> Iterator[Cuts]:
    for rank, centres in enumerate(guides):
        guide = Guide(rows, centres, config.limits)
        yield guide.tree()
        if rank < _BALANCED_RUNS:
            yield from (guide.tree(b) for b in _BALANCES if b * len(centres) >= 2)
