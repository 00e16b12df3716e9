"""Clustering: choose the size, then search for the tree, or for a forest's consensus."""

from dataclasses import replace

from aamrt_spark.choose_k.choice import choose_size
from aamrt_spark.learn import diagnosis
from aamrt_spark.learn.build import assembled
from aamrt_spark.learn.ensembles.consensus import consensus
from aamrt_spark.learn.search.best_tree import Found, search
from aamrt_spark.learn.search.candidates import Goal
from aamrt_spark.model.fit import Fit
from aamrt_spark.model.sizes import Sizes
from aamrt_spark.model.tree import MAX_LEAVES
from aamrt_spark.prepare.selection import Selection
from aamrt_spark.settings import Settings
from aamrt_spark.stats.steps import Progress, run
from aamrt_spark.tree.limits import Limits
from aamrt_spark.tree.training import Source


def fit_clusters(source: Source, selection: Selection, progress: Progress) -> Fit:
    settings = selection.settings
    most = min(settings.max_clusters, settings.max_leaves or MAX_LEAVES)
    limits = Limits.of(settings, selection.roles.n_rows, most)
    choice, ensemble = None, None
    notes: list[str] = []
    if settings.n_clusters == "auto" and settings.alpha is not None:
        progress("growing the tree")
        found, asked = _sized_by_alpha(source, limits, settings), 1
    else:
        if isinstance(settings.n_clusters, str):
            progress("choosing the number of clusters")
            choice, notes = choose_size(source, limits, selection)
        asked = choice.n_clusters if choice else int(settings.n_clusters)
        limits = replace(limits, max_leaves=settings.max_leaves or asked)
        goal = Goal(asked, limits, settings.search == "refined", settings.seed)
        if settings.is_forest:
            tree, ensemble = consensus(source, selection, goal, progress)
            found = Found(tree)
        else:
            progress(f"growing {asked} clusters")
            shares_leaves = limits.max_leaves > asked
            spare_leaves = most if choice and not shares_leaves else 0
            found = search(source, goal, goal.guided or shares_leaves, spare_leaves)

    fit = assembled(source, selection, found.tree, found.larger, choice, notes)
    if settings.alpha is not None:
        sizes = Sizes(replace(fit, larger_tree=None))
        fit = replace(fit, tree=sizes.tree(sizes.size_at(settings.alpha)))
    notes = [diagnosis.too_small(fit.tree, asked, settings)] if fit.tree.n_clusters < asked else []
    notes += diagnosis.outliers(found.tree, source.sample)
    return replace(fit, notes=(*fit.notes, *notes), ensemble=ensemble)


def _sized_by_alpha(source: Source, limits: Limits, settings: Settings) -> Found:
    """The greedy tree pruned at `alpha`, or a tighter one of its size."""
    alpha = settings.alpha or 0.0
    growing = replace(limits, max_leaves=settings.max_leaves or MAX_LEAVES, alpha=alpha)
    large = run(source.grower(growing).grow(), source.rows)
    pruned = large.pruned_at(alpha, source.rows.criterion)
    size = len(pruned.leaves)
    if settings.search == "refined":
        goal = Goal(size, replace(limits, max_leaves=size), True, settings.seed)
        found = search(source, goal, True, 0)
        if found.tree.error(source.rows.criterion) < pruned.error(source.rows.criterion):
            return found
    return Found(pruned)
