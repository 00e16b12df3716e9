"""Clustering: choose the size, then search for the tree, or for a forest's consensus."""

from dataclasses import replace

from aamrt_spark.choose_k.choice import by_named_rule, structure_of
from aamrt_spark.learn import diagnosis
from aamrt_spark.learn.build import build_fit
from aamrt_spark.learn.crossvalidation import cross_validate
from aamrt_spark.learn.ensembles.consensus import consensus
from aamrt_spark.learn.search.best_tree import SearchResult, measure_extended, search
from aamrt_spark.learn.search.candidates import Goal
from aamrt_spark.learn.segmenting import Aim, useful_aim
from aamrt_spark.model.fit import Ensemble, Fit, SizeChoice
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
    if settings.n_clusters == "auto" and settings.alpha is not None:
        progress("growing the tree")
        aim, found, ensemble = Aim(1, limits), _fit_at_alpha(data, limits, settings), None
    else:
        if isinstance(settings.n_clusters, str):
            progress("choosing the number of clusters")
        aim = _aim(data, selection, limits)
        found, ensemble = _grow(data, selection, aim, progress)

    choice, notes, asked = aim.choice, list(aim.notes), aim.n_clusters
    if choice and aim.groups:
        labels = repeat_by_weight(data.block).labels(found.tree.cuts, found.tree.clusters)
        choice = replace(choice, reason=f"{aim.groups.reason_for(labels)} {choice.reason}".strip())
    if choice and choice.has_structure is False:
        notes.append(f"No clusters were found. {choice.reason.partition('. ')[0].rstrip('.')}.")
    fit = build_fit(data, selection, found.tree, found.larger, choice, notes)
    if settings.alpha is not None:
        sizes = Sizes(replace(fit, larger_tree=None))
        fewest = min(settings.min_clusters or 1, fit.tree.n_clusters)
        fit = replace(fit, tree=sizes.tree(max(fewest, sizes.size_at(settings.alpha))))
    asked = max(asked, settings.min_clusters or 1)
    notes = [diagnosis.too_small(fit.tree, asked, settings)] if fit.tree.n_clusters < asked else []
    notes += diagnosis.outliers(found.tree, data.sample, settings)
    return replace(fit, notes=(*fit.notes, *notes), ensemble=ensemble)


def _aim(data: TrainingData, selection: Selection, limits: Limits) -> Aim:
    settings, rule = selection.settings, selection.settings.n_clusters
    is_useful = settings.sizing == "useful"
    if isinstance(rule, int):
        return useful_aim(data, selection, limits, rule) if is_useful else Aim(rule, limits)
    if rule == "auto":
        return (
            useful_aim(data, selection, limits, None)
            if is_useful
            else _by_verdict(data, selection, limits)
        )
    choice, notes = (
        _by_cross_validation(data, limits, selection)
        if rule == "cv"
        else (by_named_rule(data.sample, limits, settings), [])
    )
    if choice.n_clusters < (fewest := settings.min_clusters or 1):
        reason = f"The {rule} rule chose fewer than min_clusters={fewest}."
        choice = replace(choice, n_clusters=fewest, reason=reason)
    size = choice.n_clusters
    aim = useful_aim(data, selection, limits, size) if is_useful else Aim(size, limits)
    return replace(aim, choice=choice, groups=None, notes=tuple(notes))


def _by_verdict(data: TrainingData, selection: Selection, limits: Limits) -> Aim:
    structure = structure_of(repeat_by_weight(data.block), data.rows.criterion, selection)
    size, reason = structure.n_clusters, "" if structure.found else structure.reason
    choice = SizeChoice(
        size, structure.criterion, structure.scores, reason, structure.has_structure
    )
    return Aim(size, limits, choice, structure.found)


def _grow(
    data: TrainingData, selection: Selection, aim: Aim, progress: Progress
) -> tuple[SearchResult, Ensemble | None]:
    settings, size = selection.settings, aim.n_clusters
    limits = replace(aim.limits, max_leaves=settings.max_leaves or size)
    goal = Goal(size, limits, settings.search == "refined", settings.seed)
    if settings.is_forest:
        tree, ensemble = consensus(data, selection, goal, progress)
        return SearchResult(tree), ensemble
    progress(f"growing {size} clusters")
    shares_leaves = (len(aim.draft.leaves) if aim.draft else limits.max_leaves) > size
    was_chosen = isinstance(settings.n_clusters, str)
    spare_leaves = settings.most_clusters if was_chosen and not shares_leaves else 0
    if aim.draft:
        return run(measure_extended(data, aim.draft, goal, spare_leaves), data.rows), None
    return search(data, goal, goal.guided or shares_leaves, spare_leaves), None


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
    if len(pruned.leaves) < (fewest := settings.min_clusters or 1):
        pruned = run(data.grower(replace(limits, max_leaves=fewest)).grow(), data.rows)
    size = len(pruned.leaves)
    if settings.search == "refined":
        goal = Goal(size, replace(limits, max_leaves=size), True, settings.seed)
        found = search(data, goal, True, 0)
        if found.tree.error(data.rows.criterion) < pruned.error(data.rows.criterion):
            return found
    return SearchResult(pruned)
