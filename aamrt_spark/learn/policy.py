"""The whole policy of a clustering: how many segments, and what their rules follow.

1. Groups that are separated, and that account for the table, are *natural*. They are the segments.
2. Any other table gets a useful division: a few segments of fair sizes, with a short rule each.
3. A number that was asked for replaces either count. The rules follow the best groups of that
   number if those are natural, or if they are nearly as tight as the division and no accident:
   the table has gaps, or they are stable.
4. Rules that an outcome steers follow no groups. They are a division, into at least as many
   segments as there are natural groups.

Where the columns are themes, a division takes the groups that stand out off first.

With `sizing="natural"`, any separated groups are natural, and a division gives only its size.
"""

import math
from dataclasses import replace
from functools import partial

import numpy as np

from aamrt_spark.choose_k.by_rule import by_named_rule
from aamrt_spark.guides.groups import Groups, is_shape, rest_on_one_column, select_clustering
from aamrt_spark.guides.kmeans import k_means, within_error
from aamrt_spark.learn.crossvalidation import cross_validate
from aamrt_spark.learn.parts import plan_within_parts
from aamrt_spark.learn.plan import TreePlan, following
from aamrt_spark.learn.search.best_tree import with_margin
from aamrt_spark.learn.search.steady import steady_trees
from aamrt_spark.learn.stability import stability_of_trees
from aamrt_spark.model.findings import SAME_ROWS, Basis, Sizing
from aamrt_spark.prepare.selection import Selection
from aamrt_spark.settings import MAX_CLUSTERS_TO_GUIDE, Settings
from aamrt_spark.tree.binned_tree import BinnedTree
from aamrt_spark.tree.limits import Limits
from aamrt_spark.tree.training import TrainingData

# Groups account for a table if they explain this share of what k-means does with many more
# clusters. Plain Gaussians need less, since k-means gains only by cutting them up.
_ACCOUNTS, _ACCOUNTS_IF_PLAIN = 0.75, 0.45
_RULES_A_GROUP = 4  # on average, at most
_NEARLY_AS_TIGHT = 0.9  # of the variation that the division explains

_ROWS_A_SEGMENT = 4  # on average, at least
_FEWEST, _MOST = 4, 8  # segments in a useful division
_SMALLEST, _LARGEST = 0.02, 0.6  # shares of the rows in one of them
_SEGMENT_PRICE = 0.006  # the k-th segment must explain k times this share of all variation
# By the fewest segments. Where they explain less, as among many rare columns, the price falls too.
_USUALLY_EXPLAINED = 0.2
_PRICE_FOR_AMOUNTS = _SEGMENT_PRICE / 3  # where one steers, more segments grade it more finely


def plan_tree(data: TrainingData, selection: Selection, found: Groups | None) -> TreePlan:
    """`found` has the separated groups, if they were sought."""
    settings, asked = selection.settings, selection.settings.n_clusters
    limits = Limits.of(settings, selection.roles.n_rows, settings.most_clusters)
    if settings.first_split:
        limits = replace(limits, max_leaves=asked) if isinstance(asked, int) else limits
        has_rare = any(finding.kind == "rare_parts" for finding in selection.findings)
        return plan_within_parts(data, settings, with_useful_leaves(limits, settings), has_rare)
    if selection.is_sparse:  # each theme needs a test of its own
        limits = replace(limits, max_columns=None)
    if selection.is_steered and asked != "auto":  # groups then matter only to the size
        found = None
    has_gaps = found is not None and found.size > 1
    natural = found if found and are_natural(found, selection) else None
    if asked != "auto":
        plan = _of_size_asked(data, selection, limits)
    elif selection.is_steered:
        fewest = max(natural.size, settings.min_clusters or 1) if natural else settings.min_clusters
        is_amount = selection.outcome and selection.outcome.record.is_amount
        price = _PRICE_FOR_AMOUNTS if is_amount else _SEGMENT_PRICE
        enough = replace(selection, settings=replace(settings, min_clusters=fewest))
        plan = _division(data, enough, limits, None, has_gaps, price)
        if natural and plan.sizing:
            plan = replace(plan, sizing=replace(plan.sizing, basis="steered"))
        return plan
    elif natural:
        plan = _of_natural_groups(natural, limits, settings)
    elif settings.insists_on_guide:
        plan = replace(
            _division(data, selection, limits, None, has_gaps), limits=limits, draft=None
        )
    else:
        return _division(data, selection, limits, None, has_gaps)
    return _plan_of_size(plan, found, natural, data, selection)


def are_natural(groups: Groups, selection: Selection) -> bool:
    """Whether separated groups account for the table. A heap or a category leaves most unsaid."""
    if groups.size < 2:
        return False
    sample, is_grouped = groups.sample, groups.labels >= 0
    points, labels = sample.points[is_grouped], groups.labels[is_grouped]
    if selection.settings.sizing == "natural" or len(selection.compared) <= 2:
        return True
    # The error is no measure of a shape, but beside a large group the graph has only found pockets.
    if groups.guide == "graph" and np.bincount(labels).max() <= _LARGEST * len(labels):
        return True
    if rest_on_one_column(groups):
        return False
    total = within_error(points, np.zeros(len(points)))
    # Beside many groups, more clusters gain little even if those are only a category's values.
    finer = 0.0
    if groups.size <= _MOST or sample.is_continuous:
        finer = k_means(points, groups.size + max(groups.size, 3), sample.seed).inertia_
    is_plain = groups.guide == "graph" or (groups.is_simple and sample.is_continuous)
    least = _ACCOUNTS_IF_PLAIN if is_plain else _ACCOUNTS
    return total - within_error(points, labels) >= least * (total - finer)


def _plan_of_size(
    plan: TreePlan,
    found: Groups | None,
    natural: Groups | None,
    data: TrainingData,
    selection: Selection,
) -> TreePlan:
    """With its size settled, what the rules follow: a guide's groups, or else the least error."""
    settings = selection.settings
    size, is_useful, groups = plan.n_clusters, settings.sizing == "useful", None
    n_rules = _RULES_A_GROUP * size if is_useful else size
    if found and settings.follows_guide and 1 < size <= MAX_CLUSTERS_TO_GUIDE:
        groups = select_clustering(found, size, settings.guide)
        is_natural = groups.guide == "graph" or (natural and natural.size >= size)
        is_worthwhile = is_natural or settings.insists_on_guide or is_shape(groups)
        if is_worthwhile and (followed := following(plan, groups, n_rules, data, settings)):
            return followed
    if not is_useful or (plan.groups and not settings.follows_guide):
        return plan

    division = _division(data, selection, plan.limits, size, None)
    if found and groups and settings.guide == "auto":
        useful = with_useful_leaves(replace(plan.limits, max_leaves=size), settings)
        rival = following(replace(plan, limits=useful), groups, n_rules, data, settings)
        if rival and _is_as_good(rival, division, found.size > 1, data):
            return rival
    return replace(division, sizing=plan.sizing or division.sizing, groups=plan.groups)


def _is_as_good(rival: TreePlan, division: TreePlan, has_gaps: bool, data: TrainingData) -> bool:
    assert rival.draft and rival.sizing and division.draft
    own, other = (tree.explained(data.sample.criterion) for tree in (rival.draft, division.draft))
    is_stable = (rival.sizing.stability or 0) >= SAME_ROWS
    return (has_gaps or is_stable) and own >= _NEARLY_AS_TIGHT * other


def _of_size_asked(data: TrainingData, selection: Selection, limits: Limits) -> TreePlan:
    settings, asked = selection.settings, selection.settings.n_clusters
    if isinstance(asked, int):
        return TreePlan(asked, limits)
    if asked == "cv":
        sizing = cross_validate(data, limits, selection).sizing(settings)
    else:
        sizing = by_named_rule(data.sample, limits, settings)
    if sizing.size < (fewest := settings.min_clusters or 1):
        sizing = replace(sizing, size=fewest, basis="min_clusters")
    return TreePlan(sizing.size, limits, sizing)


def _of_natural_groups(groups: Groups, limits: Limits, settings: Settings) -> TreePlan:
    size = min(max(groups.size, settings.min_clusters or 1), limits.max_leaves)
    basis: Basis = "groups"
    if size != groups.size:
        basis = "min_clusters" if size > groups.size else "max_clusters"
    sizing = Sizing(size, basis, groups.criterion, groups.scores, has_structure=True)
    return TreePlan(size, limits, sizing, groups=groups)


def _division(
    data: TrainingData,
    selection: Selection,
    limits: Limits,
    size: int | None,
    has_gaps: bool | None,
    price: float = _SEGMENT_PRICE,
) -> TreePlan:
    """Without a `size`, as many segments as pay their price."""
    settings = selection.settings
    fewest, most = (size, size) if size else _useful_sizes(data, settings, limits)
    # A size that was asked for may be that of unequal groups.
    largest = 1.0 if size or most < 3 else _LARGEST
    short = with_useful_leaves(replace(limits, max_leaves=most), settings)
    if settings.max_depth is None:
        depth = 1 + math.ceil(math.log2(max(most, _MOST)))
        # Rare themes come off one by one, as a list in which the first match wins.
        short = replace(
            short, max_depth=min(most - 1, limits.max_depth) if selection.is_sparse else depth
        )
    short = replace(short, peels=selection.has_themes and not selection.is_steered)
    growing = short if data.holds_all_rows else with_margin(short, len(data.block))
    grow = partial(steady_trees, limits=growing, fewest=fewest, largest=largest)
    trees = grow(data.sample)
    stabilities = stability_of_trees(trees, grow, data.sample, settings.seed)

    criterion = data.rows.criterion
    reach = min(criterion.reach, trees[min(trees)].explained(criterion) / _USUALLY_EXPLAINED or 1.0)

    def cost(tree: BinnedTree) -> tuple[bool, float]:
        paid = price * math.comb(tree.n_clusters + 1, 2)
        return tree.largest_share > largest, paid - tree.explained(criterion) / reach

    chosen = min(trees, key=lambda size: cost(trees[size]))
    is_lopsided, least = cost(trees[chosen])
    about_as_good = is_lopsided, least + 2 * price
    basis: Basis = "given" if size else "division"
    sizing = Sizing(chosen, basis, "stability", stabilities, has_structure=has_gaps)
    if settings.sizing == "natural":
        return TreePlan(max(chosen, settings.min_clusters or 1), limits, sizing)
    sizing = replace(
        sizing,
        stability=stabilities[chosen],
        rivals=tuple(k for k in trees if k != chosen and cost(trees[k]) < about_as_good),
        too_large=largest if is_lopsided else None,
    )
    draft = trees[chosen] if settings.search == "refined" else None
    return TreePlan(size or chosen, short, sizing, draft)


def _useful_sizes(data: TrainingData, settings: Settings, limits: Limits) -> tuple[int, int]:
    asked, block = settings.min_clusters, data.block
    affordable = max(asked or 2, int(block.copies.sum()) // _ROWS_A_SEGMENT)
    most = min(max(_MOST, (asked or 0) + 2), limits.max_leaves, affordable)
    return min(max(asked or _FEWEST, 2), most), most


def with_useful_leaves(limits: Limits, settings: Settings) -> Limits:
    """Unless the user has set a limit, no segment is too small to present."""
    if settings.sizing == "natural" or settings.min_leaf_size is not None:
        return limits
    return replace(limits, min_leaf=min(_SMALLEST, 0.25 / limits.max_leaves))
