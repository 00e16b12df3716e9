"""Pick the best tree: one scan measures the sample's shortlist on all rows."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

from aamrt_spark.binning.bins import ThresholdBins
from aamrt_spark.binning.cuts import Cut, Cuts
from aamrt_spark.learn.search.candidates import SearchConfig, propose
from aamrt_spark.learn.search.far_rows import with_far_rows
from aamrt_spark.learn.search.rival_cuts import rival_cuts
from aamrt_spark.stats.steps import Steps, run, together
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
    data: TrainingData, config: SearchConfig, with_refinement: bool, spare_leaves: int
) -> SearchResult:
    """The greedy tree, or `with_refinement` the best one found, extended to `spare_leaves`."""
    rows, limits = data.rows, config.limits
    with_refinement = with_refinement and config.n_clusters <= MAX_CLUSTERS_TO_REFINE
    grower = data.grower(config.leaf_each)
    if not with_refinement:
        found = [SearchResult(greedy := run(grower.grow(), rows))]
    elif data.is_in_memory:
        greedy = run(grower.grow(), rows)
        trees = [greedy, *propose(data.sample, config, greedy.cuts)] if greedy.cuts else [greedy]
        found = [SearchResult(limits.enforce(tree, rows.criterion)) for tree in trees]
    else:
        found, greedy = _search_by_scans(data, config, spare_leaves)
    winner = _select_best(found, greedy, rows.criterion)
    if winner.larger is None and len(winner.tree.leaves) < spare_leaves:
        winner = run(measure_extended(data, winner.tree, config, spare_leaves), rows)
    return replace(winner, tree=replace(winner.tree, shortfall=greedy.shortfall))


def _search_by_scans(
    data: TrainingData, config: SearchConfig, spare_leaves: int
) -> tuple[list[SearchResult], BinnedTree]:
    """All that was measured, and the greedy tree: the sample's, unless histograms gave the true."""
    rows, sample, grower = data.rows, data.sample, data.grower(config.leaf_each)
    is_exact = not (config.guided and data.tolerance)
    steps = [_measure_shortlist(data, sample, config, spare_leaves), *[grower.grow()] * is_exact]
    found, *grown = run(together(steps), rows)
    greedy = grown[0] if is_exact else found[-1].tree
    found += [SearchResult(greedy)] * is_exact

    def best() -> BinnedTree:
        return _select_best(found, greedy, rows.criterion).tree

    if augmented := with_far_rows(data, best(), sample.criterion.factors):
        found += run(_measure_shortlist(data, augmented, config, spare_leaves), rows)
    most = max(each.tree.n_clusters for each in found)
    if greedy.n_clusters < most and not is_exact:  # a limit took a leaf from it
        greedy = next(each.tree for each in found if each.tree.n_clusters == most)
    is_short = most < min(config.n_clusters, 2**config.limits.max_depth)
    if is_short and not is_exact and greedy.error(rows.criterion):  # all rows may allow more splits
        exact = run(grower.grow(), rows)
        found.append(SearchResult(exact))
        greedy = exact if exact.n_clusters >= most else greedy
    return found, greedy


def _measure_shortlist(
    data: TrainingData, sample: RowsInMemory, config: SearchConfig, spare_leaves: int
) -> Steps[list[SearchResult]]:
    """The sample's best trees, the first also with each rival cut, and last its greedy tree."""
    greedy = grow_below({}, sample, config.leaf_each)
    careful = replace(config, limits=with_margin(config.limits, len(sample.block)))
    if not greedy.cuts:
        return [(yield from measure_extended(data, greedy, config, 0))]
    leader, *others = (_centred(tree, sample) for tree in propose(sample, careful, greedy.cuts))
    extension, rivals = _extension(leader, sample, config, spare_leaves), rival_cuts(leader, sample)

    def leader_with(cuts: Cuts) -> Steps[SearchResult]:
        tree = replace(leader, cuts={**leader.cuts, **cuts})
        return _measured(data, tree, extension, config, spare_leaves)

    found = yield from together(
        [
            leader_with({}),
            *(leader_with({node: cut}) for node, cut in rivals),
            *(measure_extended(data, tree, config, spare_leaves, sample) for tree in others),
            measure_extended(data, greedy, config, 0),
        ]
    )
    own, *errors = (each.tree.error(data.rows.criterion) for each in found)
    better: dict[int, tuple[float, Cut]] = {}
    for (node, cut), error in zip(rivals, errors, strict=False):
        if own - error > better.get(node, (0.0, cut))[0]:
            better[node] = own - error, cut
    hoped = own - sum(saving for saving, _ in better.values())
    if min(errors) - hoped > data.tolerance / 2 * own and len(better) > 1:
        found.insert(0, (yield from leader_with({node: c for node, (_, c) in better.items()})))
    return found


def _centred(tree: BinnedTree, sample: RowsInMemory) -> BinnedTree:
    """With each cut in the middle of any gap, since other rows reach further than the sample's."""
    cuts = dict(tree.cuts)
    for node, cut in cuts.items():
        if isinstance(bins := sample.block.encoding.bins[cut.feature], ThresholdBins):
            cuts[node] = Cut(cut.feature, bins.centre_cut(cut.left, tree.occupied[node]))
    return replace(tree, cuts=cuts)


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
    margin = 3 * math.sqrt(expected) / n_sampled
    return replace(limits, min_leaf=limits.min_leaf + margin)


def measure_extended(
    data: TrainingData,
    tree: BinnedTree,
    config: SearchConfig,
    spare_leaves: int,
    sample: RowsInMemory | None = None,
) -> Steps[SearchResult]:
    """Any extension is drafted on the sample, so that one scan measures both trees."""
    extension = _extension(tree, sample or data.sample, config, spare_leaves)
    return _measured(data, tree, extension, config, spare_leaves)


def _extension(
    tree: BinnedTree, sample: RowsInMemory, config: SearchConfig, spare_leaves: int
) -> Cuts | None:
    if len(tree.leaves) >= spare_leaves:
        return None
    return grow_below(tree.cuts, sample, replace(config.limits, max_leaves=spare_leaves)).cuts


def _measured(
    data: TrainingData,
    tree: BinnedTree,
    extension: Cuts | None,
    config: SearchConfig,
    spare_leaves: int,
) -> Steps[SearchResult]:
    cuts, groups = (
        (tree.cuts, tree.groups) if extension is None else ({**extension, **tree.cuts}, None)
    )
    large = config.limits.enforce((yield from measure(cuts, groups)), data.rows.criterion)
    return SearchResult(large.subtree(tree.cuts), large if spare_leaves else None)
