"""Clustering: choose the size, then search for the tree, or for a forest's consensus."""

from dataclasses import replace

import numpy as np

from aamrt_spark.choose_k.by_rule import by_named_rule, finite
from aamrt_spark.learn import diagnosis
from aamrt_spark.learn.build import build_fit
from aamrt_spark.learn.crossvalidation import cross_validate
from aamrt_spark.learn.ensembles.consensus import consensus
from aamrt_spark.learn.evidence import Evidence
from aamrt_spark.learn.guiding import guidance_of, guided
from aamrt_spark.learn.parts import aim_within_parts
from aamrt_spark.learn.plan import TreePlan
from aamrt_spark.learn.search.best_tree import SearchResult, measure_extended, search
from aamrt_spark.learn.search.candidates import SearchConfig
from aamrt_spark.learn.segmenting import steady_aim
from aamrt_spark.model.fit import Ensemble, Fit, SizeChoice
from aamrt_spark.model.sizes import Sizes
from aamrt_spark.model.tree import MAX_LEAVES
from aamrt_spark.numeric.block import Block
from aamrt_spark.prepare.selection import Selection
from aamrt_spark.settings import Settings
from aamrt_spark.stats.steps import Progress, run, silently
from aamrt_spark.tree.binned_tree import BinnedTree
from aamrt_spark.tree.limits import Limits
from aamrt_spark.tree.rows import RowsInMemory
from aamrt_spark.tree.training import TrainingData


def fit_clusters(data: TrainingData, selection: Selection, progress: Progress) -> Fit:
    settings = selection.settings
    limits = Limits.of(settings, selection.roles.n_rows, settings.most_clusters)
    evidence = Evidence(data, selection)
    is_sized_by_alpha = settings.n_clusters == "auto" and settings.alpha is not None
    if is_sized_by_alpha and not settings.insists_on_guide:
        progress("growing the tree")
        aim, found = TreePlan(1, limits), _fit_at_alpha(data, limits, settings)
        ensemble, guidance = None, None
    else:
        if isinstance(settings.n_clusters, str):
            progress("choosing the number of clusters")
        aim = _aim(data, selection, evidence, limits)
        found, ensemble = _grow(data, selection, aim, progress)
        guidance = guidance_of(aim, found.tree, evidence, settings)

    choice, notes, asked = aim.choice, list(aim.notes), aim.n_clusters
    if choice and aim.groups:
        first = evidence.reason_for(aim.groups, found.tree)
        choice = replace(choice, reason=f"{first} {choice.reason}".strip())
    if choice and choice.has_structure is False:
        notes.append(f"No clusters were found. {choice.reason.partition('. ')[0].rstrip('.')}.")
    fit = build_fit(data, selection, found.tree, found.larger, choice, notes)
    if settings.alpha is not None:
        sizes = Sizes(replace(fit, larger_tree=None))
        fewest = min(settings.min_clusters or 1, fit.tree.n_clusters)
        fit = replace(fit, tree=sizes.tree(max(fewest, sizes.size_at(settings.alpha))))
    if fit.tree.n_clusters == found.tree.n_clusters:
        fit = replace(fit, guidance=guidance)
    asked = max(asked, settings.min_clusters or 1)
    notes = [diagnosis.too_small(fit.tree, asked, settings)] if fit.tree.n_clusters < asked else []
    notes += diagnosis.outliers(found.tree, data.sample, settings)
    return replace(fit, notes=(*fit.notes, *notes), ensemble=ensemble)


def tree_on_sample(
    rows: RowsInMemory, selection: Selection, size: int
) -> tuple[BinnedTree, tuple[Block, np.ndarray] | None]:
    """What a fit of that size would grow, and the rows and groups of any guide it follows."""
    asked = selection.settings
    most = asked.max_leaves and max(asked.max_leaves, size)
    settings = replace(asked, n_clusters=size, min_clusters=None, max_leaves=most, alpha=None)
    data, selection = TrainingData(rows), replace(selection, settings=settings)
    evidence = Evidence(data, selection)
    aim = _aim(data, selection, evidence, Limits.of(settings, selection.roles.n_rows, size))
    tree = _grow(data, selection, aim, silently)[0].tree
    return tree, evidence.rows_of(aim.followed) if aim.followed else None


def _aim(data: TrainingData, selection: Selection, evidence: Evidence, limits: Limits) -> TreePlan:
    settings = selection.settings
    if settings.first_split:
        return aim_within_parts(data, settings, limits)
    is_free = settings.n_clusters == "auto"
    aim = _by_verdict(evidence, limits) if is_free else _by_number_or_rule(data, selection, limits)
    if settings.sizing == "natural":
        return guided(aim, evidence, data, settings)
    if not is_free or settings.insists_on_guide:
        if (followed := guided(aim, evidence, data, settings)).draft:
            return followed
    elif (found := evidence.distinct) and found.size >= aim.n_clusters:
        followed = guided(aim, evidence, data, settings)
        draft, groups = followed.draft, followed.groups
        if not settings.follows_guide or (
            draft and (not groups or evidence.is_followed(groups, draft))
        ):
            return followed
    steady = steady_aim(data, settings, evidence, limits, None if is_free else aim.n_clusters)
    if aim.choice and not is_free:
        steady = replace(steady, choice=aim.choice, notes=aim.notes)
    return steady if settings.search == "refined" else replace(steady, draft=None)


def _by_number_or_rule(data: TrainingData, selection: Selection, limits: Limits) -> TreePlan:
    settings, rule = selection.settings, selection.settings.n_clusters
    if isinstance(rule, int):
        return TreePlan(rule, limits)
    choice, notes = (
        _by_cross_validation(data, limits, selection)
        if rule == "cv"
        else (by_named_rule(data.sample, limits, settings), [])
    )
    if choice.n_clusters < (fewest := settings.min_clusters or 1):
        reason = f"The {rule} rule chose fewer than min_clusters={fewest}."
        choice = replace(choice, n_clusters=fewest, reason=reason)
    return TreePlan(choice.n_clusters, limits, choice, notes=tuple(notes))


def _by_verdict(evidence: Evidence, limits: Limits) -> TreePlan:
    structure = evidence.structure
    size, scores = min(structure.n_clusters, limits.max_leaves), finite(structure.scores)
    choice = SizeChoice(
        size, structure.criterion, scores, structure.reason, structure.has_structure
    )
    return TreePlan(size, limits, choice, None if structure.reason else structure.found)


def _grow(
    data: TrainingData, selection: Selection, aim: TreePlan, progress: Progress
) -> tuple[SearchResult, Ensemble | None]:
    settings, size = selection.settings, aim.n_clusters
    limits = replace(aim.limits, max_leaves=settings.max_leaves or size)
    config = SearchConfig(size, limits, settings.search == "refined", settings.seed)
    if settings.is_forest:
        tree, ensemble = consensus(data, selection, config, progress)
        return SearchResult(tree), ensemble
    progress(f"growing {size} clusters")
    shares_leaves = (len(aim.draft.leaves) if aim.draft else limits.max_leaves) > size
    was_chosen = isinstance(settings.n_clusters, str)
    spare_leaves = settings.most_clusters if was_chosen and not shares_leaves else 0
    if settings.sizing == "useful":  # its higher limit is for natural groups alone
        spare_leaves = min(spare_leaves, max(size, Settings.max_clusters))
    if aim.draft:
        return run(measure_extended(data, aim.draft, config, spare_leaves), data.rows), None
    return search(data, config, config.guided or shares_leaves, spare_leaves), None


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
        config = SearchConfig(size, replace(limits, max_leaves=size), True, settings.seed)
        found = search(data, config, True, 0)
        if found.tree.error(data.rows.criterion) < pruned.error(data.rows.criterion):
            return found
    return SearchResult(pruned)
