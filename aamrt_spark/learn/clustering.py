"""Clustering: choose the size, then search for the tree, or for a forest's consensus."""

from dataclasses import replace

from aamrt_spark.choose_k.choice import by_named_rule, structure_of
from aamrt_spark.choose_k.found import FoundGroups
from aamrt_spark.learn import diagnosis
from aamrt_spark.learn.build import build_fit
from aamrt_spark.learn.crossvalidation import cross_validate
from aamrt_spark.learn.ensembles.consensus import consensus
from aamrt_spark.learn.search.best_tree import SearchResult, measure_extended, search
from aamrt_spark.learn.search.candidates import Goal
from aamrt_spark.learn.segmenting import segment
from aamrt_spark.model.fit import Fit, SizeChoice
from aamrt_spark.model.sizes import Sizes
from aamrt_spark.model.tree import MAX_LEAVES
from aamrt_spark.prepare.selection import Selection
from aamrt_spark.sampling.resamples import repeat_by_weight
from aamrt_spark.settings import Settings
from aamrt_spark.stats.steps import Progress, run
from aamrt_spark.tree.limits import Limits
from aamrt_spark.tree.training import TrainingData


def fit_clusters(data: TrainingData, selection: Selection, progress: Progress) -> Fit:
    settings = selection.settings
    limits = Limits.of(settings, selection.roles.n_rows, settings.most_clusters)
    choice, ensemble, groups, draft = None, None, None, None
    notes: list[str] = []
    if settings.n_clusters == "auto" and settings.alpha is not None:
        progress("growing the tree")
        found, asked = _fit_at_alpha(data, limits, settings), 1
    else:
        if isinstance(settings.n_clusters, str):
            progress("choosing the number of clusters")
        if settings.n_clusters == "auto" and settings.sizing == "natural":
            choice, groups = _by_verdict(data, selection)
        elif isinstance(settings.n_clusters, str) and settings.n_clusters != "auto":
            choice, notes = _by_rule(data, limits, selection)
        given = settings.n_clusters if isinstance(settings.n_clusters, int) else None
        size = choice.n_clusters if choice else given
        if settings.sizing == "useful":
            useful = segment(data, selection, size)
            choice, limits, size = (
                choice or useful.choice,
                useful.limits,
                size or useful.choice.n_clusters,
            )
            draft, groups = useful.tree if settings.search == "refined" else None, useful.groups
        asked = size or 1
        limits = replace(limits, max_leaves=settings.max_leaves or asked)
        goal = Goal(asked, limits, settings.search == "refined", settings.seed)
        shares_leaves = len(draft.leaves) > asked if draft else limits.max_leaves > asked
        spare_leaves = 0 if given or shares_leaves else settings.most_clusters
        if settings.is_forest:
            tree, ensemble = consensus(data, selection, goal, progress)
            found = SearchResult(tree)
        elif draft:
            found = run(measure_extended(data, draft, goal, spare_leaves), data.rows)
        else:
            progress(f"growing {asked} clusters")
            found = search(data, goal, goal.guided or shares_leaves, spare_leaves)

    if choice and groups and found.tree.n_clusters == asked:
        labels = repeat_by_weight(data.block).labels(found.tree.cuts, found.tree.clusters)
        choice = replace(choice, reason=f"{groups.reason_for(labels)} {choice.reason}".strip())
    if choice and choice.has_structure is False:
        notes.append(f"No clusters were found. {choice.reason.partition('. ')[0].rstrip('.')}.")
    fit = build_fit(data, selection, found.tree, found.larger, choice, notes)
    if settings.alpha is not None:
        sizes = Sizes(replace(fit, larger_tree=None))
        fit = replace(fit, tree=sizes.tree(sizes.size_at(settings.alpha)))
    notes = [diagnosis.too_small(fit.tree, asked, settings)] if fit.tree.n_clusters < asked else []
    notes += diagnosis.outliers(found.tree, data.sample, settings)
    return replace(fit, notes=(*fit.notes, *notes), ensemble=ensemble)


def _by_verdict(data: TrainingData, selection: Selection) -> tuple[SizeChoice, FoundGroups | None]:
    """With groups, the reason has to wait for the tree."""
    found = structure_of(repeat_by_weight(data.block), data.rows.criterion, selection)
    reason = "" if found.found else found.reason
    size, has_structure = found.n_clusters, bool(found.has_structure)
    return SizeChoice(size, found.criterion, found.scores, reason, has_structure), found.found


def _by_rule(
    data: TrainingData, limits: Limits, selection: Selection
) -> tuple[SizeChoice, list[str]]:
    settings, notes = selection.settings, list[str]()
    if settings.n_clusters == "cv":
        choice, notes = _by_cross_validation(data, limits, selection)
    else:
        choice = by_named_rule(data.sample, limits, settings)
    if choice.n_clusters < (fewest := settings.min_clusters or 1):
        reason = f"The {choice.criterion} rule chose fewer than min_clusters={fewest}."
        choice = replace(choice, n_clusters=fewest, reason=reason)
    return choice, notes


def _by_cross_validation(
    data: TrainingData, limits: Limits, selection: Selection
) -> tuple[SizeChoice, list[str]]:
    validation = cross_validate(data, limits, selection)
    choice, largest = validation.choice(selection.settings), limits.max_leaves
    if not validation.still_falling:
        return choice, []
    return choice, [
        f"The cross-validated error never turned up: it was still falling at {largest} leaves, as "
        "it usually does when a tree predicts its own features. The size reflects max_clusters "
        "more than the data; n_clusters='auto' looks for real groups."
    ]


def _fit_at_alpha(data: TrainingData, limits: Limits, settings: Settings) -> SearchResult:
    """The greedy tree pruned at `alpha`, or a tighter one of its size."""
    alpha = settings.alpha or 0.0
    growing = replace(limits, max_leaves=settings.max_leaves or MAX_LEAVES, alpha=alpha)
    large = run(data.grower(growing).grow(), data.rows)
    pruned = large.pruned_at(alpha, data.rows.criterion)
    size = len(pruned.leaves)
    if settings.search == "refined":
        goal = Goal(size, replace(limits, max_leaves=size), True, settings.seed)
        found = search(data, goal, True, 0)
        if found.tree.error(data.rows.criterion) < pruned.error(data.rows.criterion):
            return found
    return SearchResult(pruned)
