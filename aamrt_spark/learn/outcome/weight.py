"""Choosing an outcome's share of the error. Only the rows whose outcome is seen have a say.

A tree is grown at a few weights. The one that wins tells the outcome best, for the variation
in the features that it gives up. If even that one only follows chance, the weight is 0.
"""

import math
from dataclasses import replace
from itertools import product

import numpy as np

from aamrt_spark.learn.outcome.steering import Steering
from aamrt_spark.learn.policy import with_useful_leaves
from aamrt_spark.learn.search.steady import steady_trees
from aamrt_spark.model.lift import deviance
from aamrt_spark.model.tree import ROOT
from aamrt_spark.prepare.selection import Selection
from aamrt_spark.stats.steps import Progress
from aamrt_spark.tree.binned_tree import BinnedTree
from aamrt_spark.tree.limits import Limits
from aamrt_spark.tree.training import TrainingData

# Of the outcome to the features, once each is divided by what a tree of its own explains.
_ODDS = (0, 0.25, 0.5, 1, 2, 4)
_PRICE_OF_VARIATION = 0.5  # in Gini: 0.01 of AUC is worth 4% of the variation explained
_TRIES_A_FEATURE = 2000  # about 100 cuts in a tree, each held to a twentieth of the usual chance
_USUAL_SIZE, _LARGEST_SIZE = 6, 8


def with_steering(
    data: TrainingData, selection: Selection, progress: Progress
) -> tuple[Selection, TrainingData | None]:
    """With the outcome's weight settled, and unless that is 0 the rows to grow the rules on."""
    outcome, weight = selection.outcome, selection.settings.outcome_weight
    if outcome is None or weight == 0:
        return selection, None
    steering = Steering(data.sample, selection)
    if weight is None:
        progress("weighing the outcome")
        weight = _best_weight(steering, selection)
    outcome = replace(outcome, record=replace(outcome.record, weight=weight))
    steered = TrainingData(steering.rows(weight), is_sample=not data.is_in_memory)
    return replace(selection, outcome=outcome), steered if weight else None


def _best_weight(steering: Steering, selection: Selection) -> float:
    settings, asked = selection.settings, selection.settings.n_clusters
    size = min(asked, _LARGEST_SIZE) if isinstance(asked, int) else _USUAL_SIZE
    limits = with_useful_leaves(Limits.of(settings, selection.roles.n_rows, size), settings)
    trees = {}
    for odds in _ODDS:
        weight = round(odds / (odds + steering.ease), 3)
        (trees[weight],) = steady_trees(steering.rows(weight), limits, size, 1.0).values()
    features = steering.rows(0.0).criterion
    plain = trees[0.0].explained(features) or 1.0

    if selection.outcome and selection.outcome.record.is_amount:
        # Ranks would hide how much more the best segments hold.
        shares = {w: tree.explained(steering.rows(1.0).criterion) for w, tree in trees.items()}
        told = {weight: share / (max(shares.values()) or 1) for weight, share in shares.items()}
    else:
        told = {weight: _gini(tree, steering) for weight, tree in trees.items()}

    def merit(weight: float) -> float:
        kept = trees[weight].explained(features) / plain
        return round(told[weight] + _PRICE_OF_VARIATION * kept, 9)

    best = max(trees, key=merit)
    return best if _beats_chance(trees[best], steering) else 0.0


def _gini(tree: BinnedTree, steering: Steering) -> float:
    """How far two rows' segments differ in the outcome, on average.

    It is a share of the outcome's mean deviation, which for yes and no makes it 2 AUC - 1.
    """
    criterion, block, channels = steering.rows(1.0).criterion, steering.block, steering.channels
    sums = np.array([tree.moments[leaf].sums for leaf in tree.leaves])
    sizes, means = criterion.present(sums)[:, -1], criterion.means(sums)[:, channels]
    seen = block.row_weights * criterion.present(block.values)[:, -1]
    offsets = block.values[:, 1 + channels] - criterion.means(tree.moments[ROOT].sums)[channels]
    deviation = seen.sum() * (seen @ np.abs(offsets)).sum() or np.inf
    return float(sizes @ np.abs(means[:, None] - means).sum(axis=2) @ sizes / deviation)


def _beats_chance(tree: BinnedTree, steering: Steering) -> bool:
    """Whether some split's G statistic is above that of the best of many random ones."""
    criterion, seen, strongest = steering.rows(1.0).criterion, steering.seen, 0.0
    row_weight = 1.0 if criterion.encoding.counts_rows else seen @ seen / (seen.sum() or 1)
    for node, channel in product(tree.cuts, steering.channels):
        sums = np.array([tree.moments[side].sums for side in (2 * node, 2 * node + 1)])
        sizes, means = criterion.present(sums)[:, channel], criterion.means(sums)[:, channel]
        if variance := criterion.channel_errors(tree.moments[node])[channel] / (sizes.sum() or 1):
            strongest = max(strongest, deviance(sizes / row_weight, means) / variance)
    return strongest > 2 * math.log(_TRIES_A_FEATURE * len(steering.block.bins))
