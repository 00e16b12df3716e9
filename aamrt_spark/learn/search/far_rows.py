"""Noticing from a scan's sums that the sample missed far rows, and adding them to it."""

import math
from dataclasses import replace

import numpy as np

from aamrt_spark.model.tree import ROOT
from aamrt_spark.numeric.block import Block, concatenate
from aamrt_spark.numeric.expressions import Evaluator
from aamrt_spark.stats.expressions import Leaf, SquaredDistance
from aamrt_spark.stats.requests import FarthestRequest
from aamrt_spark.stats.steps import run
from aamrt_spark.tree.binned_tree import BinnedTree, measure
from aamrt_spark.tree.rows import RowsInMemory
from aamrt_spark.tree.training import TrainingData

_MIN_SAMPLED = 5  # with fewer of its rows in the sample, a leaf was as good as missed
_MAX_SCALING_RATIO = 1.25  # between a factor from the sample and that from all rows
_FETCHED_PER_SAMPLED = 10  # a larger group is all but sure to have a row in the sample
_MIN_FETCHED = 256
_STANDARD_ERRORS = 3
_MAX_CHANNELS = 50  # that a distance is summed over: those that the sample was most wrong about


def with_far_rows(
    data: TrainingData, tree: BinnedTree, sampled_factors: np.ndarray
) -> RowsInMemory | None:
    """The sample, with the table's own farthest rows in place of its; None if it did not mislead.

    `tree` is measured on all rows. Rows that deserve a leaf, or that a cut shaves off their group,
    show as error that the sample does not account for.
    """
    sample, criterion = data.sample, data.rows.criterion
    on_sample, factors = run(measure(tree.cuts, tree.groups), sample), criterion.factors
    scale = tree.moments[ROOT].weight / sample.weight
    excess = factors * [
        criterion.channel_errors(tree.moments[leaf])
        - scale * criterion.channel_errors(on_sample.moments[leaf])
        for leaf in tree.leaves
    ]
    weakest = min((tree.gain(node, criterion) for node in tree.cuts), default=0.0)
    by_leaf = SquaredDistance(on_sample.centres(criterion), factors, Leaf(tree.cuts, tree.clusters))
    errors = sample.block.row_weights * Evaluator(sample.block).quantity(by_leaf)[:, 0]
    chance = _STANDARD_ERRORS * scale * errors.std() * math.sqrt(len(errors))
    allowed = data.tolerance * tree.error(criterion)
    matters = max(allowed / 2, min(weakest / 2, max(allowed, chance)))
    larger, smaller = np.maximum(sampled_factors, factors), np.minimum(sampled_factors, factors)
    is_rescaled = np.any(larger > _MAX_SCALING_RATIO * smaller)
    is_thin = min(on_sample.moments[leaf].n_rows for leaf in tree.leaves) < _MIN_SAMPLED
    if not (is_rescaled or is_thin or max(excess.sum(), excess.sum(axis=1).max()) > matters):
        return None

    kept = np.argsort(-np.abs(excess.sum(axis=0)), kind="stable")[:_MAX_CHANNELS]
    counted = factors * np.isin(np.arange(len(factors)), kept)
    if is_thin:  # a leaf of far rows is near its own centre
        distance = SquaredDistance(criterion.means(tree.moments[ROOT].sums)[None], counted)
    else:
        distance = replace(by_leaf, factors=counted)
    n_sampled = len(sample.block)
    wanted = _FETCHED_PER_SAMPLED * tree.moments[ROOT].n_rows // n_sampled
    (far,) = data.rows.answer(
        [FarthestRequest(distance, min(max(wanted, _MIN_FETCHED), n_sampled))]
    )

    blocks = sample.block, Block(sample.block.encoding, far.bins, far.values, far.weights / scale)
    near, beyond = (Evaluator(block).quantity(distance)[:, 0] for block in blocks)
    border = beyond.min()  # rows exactly there may not all have been fetched
    inside = blocks[0].take(np.flatnonzero(near <= border))
    outside = blocks[1].take(np.flatnonzero(beyond > border))
    if not len(inside) or not len(outside):
        return None
    remaining = (sample.weight - outside.weight) / inside.weight
    inside = replace(inside, weights=inside.row_weights * remaining)
    return RowsInMemory(concatenate([inside, outside]), criterion)
