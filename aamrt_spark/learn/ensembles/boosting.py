"""Gradient boosting with squared error: each tree is fitted to the residuals so far."""

from dataclasses import replace

from aamrt_spark.learn.build import build_fit
from aamrt_spark.learn.ensembles.members import ensemble_of, member_of
from aamrt_spark.model.fit import Fit
from aamrt_spark.model.tree import ROOT
from aamrt_spark.numeric.resampling import resample
from aamrt_spark.prepare.selection import Selection
from aamrt_spark.stats.resamples import Member, Residuals
from aamrt_spark.stats.steps import Progress
from aamrt_spark.tree.binned_tree import BinnedTree
from aamrt_spark.tree.limits import Limits
from aamrt_spark.tree.rows import RowsInMemory
from aamrt_spark.tree.training import TrainingData


def fit_boosting(data: TrainingData, selection: Selection, progress: Progress) -> Fit:
    settings, rate = selection.settings, selection.settings.learning_rate
    limits = Limits.of(settings, selection.roles.n_rows, settings.leaves_to_grow)
    progress(f"growing {settings.trees_to_grow} trees, one after another")
    grown: list[BinnedTree] = []
    trees = []
    pending: list[Member] = []  # trees not yet subtracted from the targets of `remaining`
    remaining = data
    while len(grown) < settings.trees_to_grow and (not grown or grown[-1].cuts):
        residuals = Residuals(tuple(pending)) if pending else None
        if data.is_in_memory:  # so that each tree is routed once
            block = resample(remaining.block, residuals)
            remaining = replace(data, rows=RowsInMemory(block, data.rows.criterion))
            residuals, pending = None, []
        grown += remaining.grow_trees([(limits, residuals)])
        trees.append(grown[-1].tree(data.rows.criterion))
        pending.append(member_of(grown[-1], trees[-1], data.rows.criterion, rate))

    # With shrinkage, a tree removes this share of the error that a full step would.
    kept = rate * (2 - rate)
    before = [tree.nodes[ROOT].error for tree in trees]
    error = (1 - kept) * before[-1] + kept * grown[-1].error(data.rows.criterion)
    shares = [kept * each / (before[0] or 1) for each in before]
    ensemble = ensemble_of(trees, selection, shares, error=error, rate=rate)
    return replace(build_fit(data, selection, grown[0].subtree(())), ensemble=ensemble)
