"""One tree that predicts other columns: MRT, CART, or the explanation of given clusters."""

from dataclasses import replace

import numpy as np

from aamrt_spark.learn.build import build_fit
from aamrt_spark.learn.crossvalidation import cross_validate
from aamrt_spark.model.fit import Fit
from aamrt_spark.model.tree import MAX_LEAVES, ROOT
from aamrt_spark.prepare.selection import Selection
from aamrt_spark.report import reasons
from aamrt_spark.stats.steps import Progress
from aamrt_spark.tree.binned_tree import BinnedTree
from aamrt_spark.tree.limits import Limits
from aamrt_spark.tree.training import TrainingData

_RULES_PER_CLUSTER = 4
_OVERGROWTH = 2  # grow, then prune: a split that corrects no label may enable one that does
# An extra rule must correct more than this share of the labels, and more than one row.
_MIN_RULE_GAIN = 0.0025


def fit_tree(data: TrainingData, selection: Selection, progress: Progress) -> Fit:
    settings = selection.settings
    limits = Limits.of(settings, selection.roles.n_rows, settings.leaves_to_grow)
    size_is_unset = settings.n_leaves == "cv" and settings.alpha is None
    if size_is_unset and not settings.explain:
        progress("cross-validating")
        return _fit_cross_validated(data, selection, limits)
    progress("growing the tree")
    if size_is_unset:
        return _fit_explanation(data, selection, limits)
    (tree,) = data.grow_trees([(replace(limits, alpha=settings.alpha or 0.0), None)])
    criterion, asked = data.rows.criterion, settings.n_leaves
    if settings.alpha is not None:
        tree = tree.pruned_at(settings.alpha, criterion)
    if isinstance(asked, int):
        tree = tree.subtree(tree.subtrees(criterion).splits(min(asked, len(tree.leaves))))
    fit = build_fit(data, selection, tree)
    notes = reasons.too_few(fit.tree, asked, settings) if isinstance(asked, int) else []
    return replace(fit, notes=(*fit.notes, *notes))


def _fit_cross_validated(data: TrainingData, selection: Selection, limits: Limits) -> Fit:
    settings = selection.settings
    validation = cross_validate(data, limits, selection)
    sizing, whole = validation.sizing(settings), validation.tree
    tree = whole.subtree(whole.subtrees(data.rows.criterion).splits(sizing.size))
    notes = []
    if sizing.still_falling and settings.depth_limit > limits.max_leaves.bit_length():
        notes.append(reasons.still_falling(limits.max_leaves))
    if sizing.size == 1 and data.rows.criterion.risk(whole.moments[ROOT]) > 0:
        notes.append(reasons.only_the_root(selection.task == "classification"))
    return build_fit(data, selection, tree, whole, sizing, notes)


def _fit_explanation(data: TrainingData, selection: Selection, limits: Limits) -> Fit:
    """A surrogate tree for given cluster labels. It only describes them, so none are held out."""
    n_clusters = len(selection.targets[0].categories)
    most = selection.settings.max_leaves or _RULES_PER_CLUSTER * n_clusters
    overgrown = replace(limits, max_leaves=min(MAX_LEAVES, _OVERGROWTH * most))
    (large,) = data.grow_trees([(overgrown, None)])
    criterion = data.rows.criterion
    subtrees = large.subtrees(criterion)
    errors = subtrees.errors[:most]
    largest = large.subtree(subtrees.splits(1 + int(errors.argmin())))

    def n_described(tree: BinnedTree) -> int:
        return len({criterion.means(tree.moments[leaf].sums).argmax() for leaf in tree.leaves})

    subtrees, needed = largest.subtrees(criterion), n_described(largest)
    leaf_penalty = max(_MIN_RULE_GAIN, 1.5 / selection.roles.n_rows) * large.moments[ROOT].weight
    sizes = np.arange(1, len(subtrees.errors) + 1)
    worthwhile = (subtrees.errors + leaf_penalty * sizes).argmin()
    trees = (largest.subtree(subtrees.splits(size)) for size in sizes[worthwhile:].tolist())
    return build_fit(data, selection, next(t for t in trees if n_described(t) >= needed), largest)
