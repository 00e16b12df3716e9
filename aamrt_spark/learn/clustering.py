"""A clustering, from profiled columns to a model: look for groups, plan, grow and count."""

from dataclasses import replace

from aamrt_spark.guides.groups import Groups, find_groups
from aamrt_spark.learn.build import build_fit
from aamrt_spark.learn.ensembles.consensus import consensus
from aamrt_spark.learn.outcome.weight import with_steering
from aamrt_spark.learn.outliers import dominant_outliers
from aamrt_spark.learn.plan import TreePlan
from aamrt_spark.learn.policy import are_natural, plan_tree
from aamrt_spark.learn.scores.adding import with_found_scores
from aamrt_spark.learn.search.best_tree import SearchResult, measure_extended, search, with_margin
from aamrt_spark.learn.search.candidates import SearchConfig
from aamrt_spark.learn.search.following import as_target
from aamrt_spark.learn.stability import agreement
from aamrt_spark.model.fit import Ensemble, Fit
from aamrt_spark.model.sizes import Sizes
from aamrt_spark.model.tree import MAX_DEPTH, MAX_LEAVES
from aamrt_spark.prepare.selection import Selection
from aamrt_spark.report import reasons
from aamrt_spark.settings import Settings
from aamrt_spark.stats.steps import Progress, run, silently
from aamrt_spark.tree.binned_tree import BinnedTree, measure
from aamrt_spark.tree.grower import grow_below
from aamrt_spark.tree.limits import Limits
from aamrt_spark.tree.rows import RowsInMemory
from aamrt_spark.tree.training import TrainingData

_SPARE_RULES = 2  # beyond one for each group
_FEW_MISPLACED = 0.05  # of the rows


def fit_clusters(data: TrainingData, selection: Selection, progress: Progress) -> Fit:
    """`selection` has the result of the first step, a profile of each column."""
    settings = selection.settings
    if isinstance(settings.n_clusters, str) and not settings.is_sized_by_alpha:
        progress("choosing the number of clusters")
    groups = _groups(selection, data.sample)
    if settings.finds_scores and not _are_plain(groups, selection):
        data, groups = with_found_scores(data, groups, selection)
    selection, steered = with_steering(data, selection, progress)
    growing, ensemble = steered or data, None
    if settings.is_sized_by_alpha:
        progress("growing the tree")
        plan = TreePlan(1, Limits.of(settings, selection.roles.n_rows, settings.most_clusters))
        found = _fit_at_alpha(growing, plan.limits, settings)
    else:
        plan = plan_tree(growing, selection, groups)
        found, ensemble = _grow_and_count(growing, selection, plan, progress)
    if steered:
        found = _counted(found, data, plan.limits)
    return _model(data, selection, plan, found, ensemble)


def _groups(selection: Selection, sample: RowsInMemory) -> Groups | None:
    settings = selection.settings
    is_sought = settings.looks_for_groups and not settings.is_sized_by_alpha
    return find_groups(selection, sample.criterion) if is_sought else None


def _are_plain(groups: Groups | None, selection: Selection) -> bool:
    """Whether they are natural, and scores could not tell them apart much better than columns."""
    if not groups or selection.settings.is_steered or not are_natural(groups, selection):
        return False
    if groups.guide == "graph":
        return True
    rows = as_target(*groups.sample.labelled_rows(groups.labels))
    tree = grow_below({}, rows, Limits(groups.size + _SPARE_RULES, MAX_DEPTH))
    misplaced = sum(rows.criterion.risk(tree.moments[leaf]) for leaf in tree.leaves)
    return misplaced <= _FEW_MISPLACED * rows.weight


def _counted(found: SearchResult, data: TrainingData, limits: Limits) -> SearchResult:
    """A steered tree's figures on all rows. Its least gain was judged with the outcome's."""
    draft = found.larger or found.tree
    measured = run(measure(draft.cuts, draft.groups), data.rows)
    large = replace(limits, min_gain=0.0).enforce(measured, data.rows.criterion)
    return SearchResult(large.subtree(found.tree.cuts), found.larger and large)


def tree_on_sample(
    rows: RowsInMemory, selection: Selection, size: int
) -> tuple[BinnedTree, Groups | None]:
    """What a fit of that size would grow, and the groups of any guide that it follows."""
    asked = selection.settings
    most = asked.max_leaves and max(asked.max_leaves, size)
    settings = replace(asked, n_clusters=size, min_clusters=None, max_leaves=most, alpha=None)
    data, selection = TrainingData(rows), replace(selection, settings=settings)
    plan = plan_tree(data, selection, _groups(selection, rows))
    return _grow_and_count(data, selection, plan, silently)[0].tree, plan.followed


def _grow_and_count(
    data: TrainingData, selection: Selection, plan: TreePlan, progress: Progress
) -> tuple[SearchResult, Ensemble | None]:
    settings, size = selection.settings, plan.n_clusters
    limits = replace(plan.limits, max_leaves=settings.max_leaves or size)
    config = SearchConfig(size, limits, settings.search == "refined", settings.seed)
    if settings.is_forest:
        tree, ensemble = consensus(data, selection, config, progress)
        return SearchResult(tree), ensemble
    progress(f"growing {size} clusters")
    shares_leaves = (len(plan.draft.leaves) if plan.draft else limits.max_leaves) > size
    was_chosen = isinstance(settings.n_clusters, str)
    spare_leaves = settings.most_clusters if was_chosen and not shares_leaves else 0
    if settings.sizing == "useful":  # its higher limit is for natural groups alone
        spare_leaves = min(spare_leaves, max(size, Settings.max_clusters))
    if plan.draft:
        return run(measure_extended(data, plan.draft, config, spare_leaves), data.rows), None
    if data.is_sample:
        config = replace(config, limits=with_margin(limits, len(data.block)))
    return search(data, config, config.guided or shares_leaves, spare_leaves), None


def _model(
    data: TrainingData,
    selection: Selection,
    plan: TreePlan,
    found: SearchResult,
    ensemble: Ensemble | None = None,
) -> Fit:
    settings, tree, sizing, share = selection.settings, found.tree, plan.sizing, None
    if groups := plan.groups:
        block, labels = groups.sample.labelled_rows(groups.labels)
        share = agreement(labels, block.labels(tree.cuts, tree.clusters))
    sizing = sizing and replace(sizing, agreement=share)
    fit = build_fit(data, selection, tree, found.larger, sizing)
    if settings.alpha is not None:
        sizes = Sizes(replace(fit, larger_tree=None))
        fewest = min(settings.min_clusters or 1, fit.tree.n_clusters)
        fit = replace(fit, tree=sizes.tree(max(fewest, sizes.size_at(settings.alpha))))
    if fit.tree.n_clusters == tree.n_clusters > 1 and not (
        settings.is_sized_by_alpha or selection.is_steered
    ):
        guide = plan.followed.guide if plan.followed else None
        fit = replace(fit, guidance=reasons.guidance(guide, share, settings))
    notes = [
        *reasons.too_few(fit.tree, max(plan.n_clusters, settings.min_clusters or 1), settings),
        *reasons.outliers(dominant_outliers(tree, data.sample), settings),
        *reasons.no_difference(fit),
    ]
    return replace(fit, notes=(*fit.notes, *notes), ensemble=ensemble)


def _fit_at_alpha(data: TrainingData, limits: Limits, settings: Settings) -> SearchResult:
    """The greedy tree pruned at `alpha`, or a tighter one of its size."""
    alpha = settings.alpha or 0.0
    growing = replace(limits, max_leaves=settings.max_leaves or MAX_LEAVES, alpha=alpha)
    large = run(data.grower(growing).grow(), data.rows)
    pruned = large.pruned_at(alpha, data.rows.criterion)
    if len(pruned.leaves) < (fewest := settings.min_clusters or 1):
        pruned = run(data.grower(replace(limits, max_leaves=fewest)).grow(), data.rows)
    size = len(pruned.leaves)
    if settings.search == "refined":
        config = SearchConfig(size, replace(limits, max_leaves=size), True, settings.seed)
        found = search(data, config, True, 0)
        if found.tree.error(data.rows.criterion) < pruned.error(data.rows.criterion):
            return found
    return SearchResult(pruned)
