"""One fit from start to end: sample, plan, choose the size, search, and put the model together."""

from collections.abc import Callable
from contextlib import nullcontext
from dataclasses import replace
from functools import partial
from typing import TypeVar

from threadpoolctl import threadpool_limits

from aamrt_spark.engines import Engine, LocalEngine
from aamrt_spark.learn import diagnosis
from aamrt_spark.learn.grower import Limits
from aamrt_spark.learn.grown import measure
from aamrt_spark.learn.planning import plan
from aamrt_spark.learn.scanner import SampleMissed, Scanner
from aamrt_spark.learn.search.confirming import Found, search
from aamrt_spark.learn.search.proposing import Goal
from aamrt_spark.learn.selection import Selection, candidate_columns, select
from aamrt_spark.learn.sizing import choose_size
from aamrt_spark.learn.source import Source
from aamrt_spark.learn.steps import RowsInMemory, run
from aamrt_spark.learn.survey import Survey
from aamrt_spark.model.fit import Effort, Fit, SizeChoice
from aamrt_spark.model.pruning import size_at, weakest_link_path
from aamrt_spark.model.sizes import Sizes
from aamrt_spark.model.targets import Target
from aamrt_spark.model.tree import MAX_LEAVES, ROOT
from aamrt_spark.settings import Settings

T = TypeVar("T")
Progress = Callable[[str], None]


def fit_clusters(engine: Engine, settings: Settings, progress: Progress | None = None) -> Fit:
    report = progress or _silently
    return _on_rows(engine, settings, report, partial(_fit, progress=report))


def measure_targets(engine: Engine, settings: Settings) -> tuple[Target, ...]:
    """The columns that a fit would use, scaled as it would scale them."""

    def scaled(source: Source, _: Selection) -> tuple[Target, ...]:
        run(measure({}), source.rows)
        return source.rows.criterion.targets

    return _on_rows(engine, settings, _silently, scaled)


def _silently(step: str) -> None:
    pass


def _on_rows(
    engine: Engine, settings: Settings, progress: Progress, work: Callable[[Source, Selection], T]
) -> T:
    names = candidate_columns(engine, settings)
    # The matrices are small, so more threads only contend; one also makes sums repeatable.
    with engine.cached(names) if settings.cache else nullcontext(), threadpool_limits(1):
        progress("sampling")
        selection = select(engine, settings)
        if selection.complete:
            engine = LocalEngine(selection.sample)

        def source(survey: Survey | None) -> Source:
            made = plan(selection, survey)
            if made.complete:
                return Source(RowsInMemory(made.sample, made.criterion), made.sample, 0.0)
            return Source(
                Scanner(engine, made, settings, progress, survey), made.sample, settings.tolerance
            )

        try:
            return work(source(None), selection)
        except SampleMissed as missed:
            progress("starting again, with values that the sample missed")
            return work(source(missed.survey), selection)


def _fit(source: Source, selection: Selection, progress: Progress) -> Fit:
    settings, rows = selection.settings, source.rows
    min_leaf = settings.min_leaf_size / (1 if settings.min_leaf_size < 1 else rows.weight)
    most = min(settings.max_clusters, settings.max_leaves or MAX_LEAVES)
    limits = Limits(most, settings.max_depth, min_leaf, settings.min_gain)
    notes = list(selection.notes)

    choice: SizeChoice | None = None
    if settings.n_clusters == "auto" and settings.alpha is not None:
        progress("growing the tree")
        found, asked = _sized_by_alpha(source, limits, settings), 1
    else:
        if isinstance(settings.n_clusters, str):
            progress("choosing the number of clusters")
            choice, doubts = choose_size(source, limits, settings)
            notes += doubts
        asked = choice.n_clusters if choice else int(settings.n_clusters)
        progress(f"growing {asked} clusters")
        limits = replace(limits, max_leaves=settings.max_leaves or asked)
        goal = Goal(asked, limits, settings.search == "refined", settings.seed)
        shares_leaves = limits.max_leaves > asked
        found = search(
            source, goal, goal.guided or shares_leaves, most if choice and not shares_leaves else 0
        )

    criterion = rows.criterion
    fit = Fit(
        selection.features,
        criterion.targets,
        found.tree.tree(criterion),
        found.larger.tree(criterion) if found.larger else None,
        size_choice=choice,
        effort=Effort(rows.scans, found.tree.shortfall, len(source.block)),
        settings=settings.recorded(),
    )
    if settings.alpha is not None:
        sizes = Sizes(replace(fit, larger_tree=None))
        fit = replace(fit, tree=sizes.tree(sizes.size_at(settings.alpha)))
    if fit.tree.n_clusters < asked:
        notes.append(diagnosis.too_few_clusters(fit.tree, asked, settings))
    notes += diagnosis.constant_columns(criterion, fit.tree.nodes[ROOT].error, settings)
    notes += diagnosis.outliers(found.tree, source.sample)
    return replace(fit, notes=tuple(notes))


def _sized_by_alpha(source: Source, limits: Limits, settings: Settings) -> Found:
    """The greedy tree pruned at `alpha`, or a tighter one of its size."""
    alpha = settings.alpha or 0.0
    growing = replace(limits, max_leaves=settings.max_leaves or MAX_LEAVES, alpha=alpha)
    large = run(source.grower(growing).grow(), source.rows)
    subtrees = large.subtrees(source.rows.criterion)
    size = size_at(weakest_link_path(subtrees.errors), alpha)
    pruned = large.keeping(subtrees.splits(size))
    if settings.search == "refined":
        goal = Goal(size, replace(limits, max_leaves=size), True, settings.seed)
        found = search(source, goal, True, 0)
        if found.tree.error(source.rows.criterion) < pruned.error(source.rows.criterion):
            return found
    return Found(pruned)
