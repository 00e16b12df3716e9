"""Pick the best tree: evaluate the sample's candidates on all rows, in the greedy tree's scans."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

from aamrt_spark.learn.search.candidates import Goal, propose
from aamrt_spark.learn.search.refinement import move_cuts
from aamrt_spark.sampling.importance import augment_sample
from aamrt_spark.stats.expressions import LeftCost
from aamrt_spark.stats.requests import CutHistogramsRequest
from aamrt_spark.stats.steps import Steps, ask, run, together
from aamrt_spark.tree.binned_tree import BinnedTree, measure
from aamrt_spark.tree.criterion import SquaredError
from aamrt_spark.tree.grower import grow_below
from aamrt_spark.tree.limits import Limits
from aamrt_spark.tree.rows import RowsInMemory
from aamrt_spark.tree.training import TrainingData

NEAR_EQUAL = 0.001  # the shallower tree wins if errors are within this relative difference
MAX_CLUSTERS_TO_REFINE = 256  # refinement stores each row's distance to every centre


@dataclass(frozen=True)
class SearchResult:
    """`larger` extends `tree`, if that was asked for and is possible."""

    tree: BinnedTree
    larger: BinnedTree | None = None


def search(
    data: TrainingData, goal: Goal, with_refinement: bool, spare_leaves: int
) -> SearchResult:
    """The greedy tree, or `with_refinement` the best one found, extended to `spare_leaves`."""
    rows, limits = data.rows, goal.limits
    with_refinement = with_refinement and goal.n_clusters <= MAX_CLUSTERS_TO_REFINE
    grower = data.grower(goal.leaf_each, with_examples=with_refinement)
    if not with_refinement:
        found = [SearchResult(greedy := run(grower.grow(), rows))]
    elif data.is_in_memory:
        greedy = run(grower.grow(), rows)
        trees = [greedy, *propose(data.sample, goal, greedy.cuts)] if greedy.cuts else [greedy]
        found = [SearchResult(limits.enforce(tree, rows.criterion)) for tree in trees]
    else:
        sample = data.sample
        proposals = _propose_with_margin(sample, goal, grow_below({}, sample, goal.leaf_each))
        checks = _measure_all(data, proposals, goal, spare_leaves)
        greedy, *checked = run(together([grower.grow(), *checks]), rows)
        if augmented := augment_sample(data.sample, greedy, sample.criterion.factors):
            checks = _measure_all(
                data, _propose_with_margin(augmented, goal, greedy), goal, spare_leaves
            )
            checked += run(together(checks), rows)
        found = [*(each for several in checked for each in several), SearchResult(greedy)]
    winner = _select_best(found, greedy, rows.criterion)
    if winner.larger is None and len(winner.tree.leaves) < spare_leaves:
        winner = run(measure_extended(data, winner.tree, goal, spare_leaves), rows)
    return replace(winner, tree=replace(winner.tree, shortfall=greedy.shortfall))


def _select_best(
    found: Sequence[SearchResult], greedy: BinnedTree, criterion: SquaredError
) -> SearchResult:
    """The best result, never with more error or fewer clusters than the greedy tree."""
    errors = [
        each.tree.error(criterion) if each.tree.n_clusters >= greedy.n_clusters else math.inf
        for each in found
    ]
    limit = min(min(errors) * (1 + NEAR_EQUAL), greedy.error(criterion) * (1 + 1e-12))
    close = [
        (each.tree.depths, float(f"{error:.9e}"), i)
        for i, (each, error) in enumerate(zip(found, errors, strict=True))
        if error <= limit
    ]
    return found[min(close)[-1]]


def with_margin(limits: Limits, n_sampled: int) -> Limits:
    """A leaf that is just large enough in a sample is too small on all rows half the time."""
    expected = limits.min_leaf * n_sampled
    margin = 3 * math.sqrt(expected) / n_sampled if expected > 1 else 0.0
    return replace(limits, min_leaf=limits.min_leaf + margin)


def _propose_with_margin(sample: RowsInMemory, goal: Goal, greedy: BinnedTree) -> list[BinnedTree]:
    limits = with_margin(goal.limits, len(sample.block))
    return propose(sample, replace(goal, limits=limits), greedy.cuts) if greedy.cuts else []


def _measure_all(
    data: TrainingData, proposals: Sequence[BinnedTree], goal: Goal, spare_leaves: int
) -> list[Steps[list[SearchResult]]]:
    return [
        _measure_and_move(data, tree, goal, spare_leaves, rank == 0)
        for rank, tree in enumerate(proposals)
    ]


def _measure_and_move(
    data: TrainingData, proposal: BinnedTree, goal: Goal, spare_leaves: int, may_move: bool
) -> Steps[list[SearchResult]]:
    """Evaluate the proposal on all rows, and again with its cuts moved if that is worth a scan."""
    if not may_move:
        return [(yield from measure_extended(data, proposal, goal, spare_leaves))]
    criterion = data.rows.criterion
    cost = LeftCost(proposal.clusters, proposal.centres(criterion), criterion.factors)
    request = CutHistogramsRequest(proposal.cuts, cost)
    found, histograms = yield from together(
        [measure_extended(data, proposal, goal, spare_leaves), ask(request)]
    )
    min_leaf = goal.limits.min_leaf * data.rows.weight
    cuts, saving = move_cuts(proposal.cuts, histograms, criterion.is_nominal, min_leaf)
    if saving <= data.tolerance / 2 * found.tree.error(criterion):
        return [found]
    return [
        found,
        (yield from measure_extended(data, replace(proposal, cuts=cuts), goal, spare_leaves)),
    ]


def measure_extended(
    data: TrainingData, tree: BinnedTree, goal: Goal, spare_leaves: int
) -> Steps[SearchResult]:
    """Any extension is drafted on the sample, so that one scan measures both trees."""
    cuts, groups = tree.cuts, tree.groups
    if len(tree.leaves) < spare_leaves:
        groups = None
        cuts = grow_below(cuts, data.sample, replace(goal.limits, max_leaves=spare_leaves)).cuts
    large = goal.limits.enforce((yield from measure(cuts, groups)), data.rows.criterion)
    return SearchResult(large.subtree(tree.cuts), large if spare_leaves else None)
