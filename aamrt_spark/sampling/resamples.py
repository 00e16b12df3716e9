"""Folds and bootstraps for a table, and rows repeated by their weights.

The sample tells which rows repeat. A row too rare to show twice in it is resampled with all its
copies as one, which is as if the table had about as many distinct rows as the sample.
"""

from dataclasses import replace

import numpy as np

from aamrt_spark.backends.executor.block import Block
from aamrt_spark.stats.resamples import Bootstrap, Fold, Repeats
from aamrt_spark.tree.training import TrainingData

_MAX_REPEATED_ROWS = 20_000


def make_folds(data: TrainingData, n_folds: int, seed: int) -> list[Fold]:
    """The training part of each. A weight that counts rows is dealt round like so many copies."""
    repeats = find_repeats(data.block, data.block.copies)
    if not data.is_in_memory:  # the count is an estimate, so its remainder means nothing
        estimates = np.round(repeats.copies * data.rows.weight / data.block.weight)
        repeats = replace(repeats, copies=estimates.clip(2, n_folds))
    return [Fold(number, n_folds, seed, repeats) for number in range(n_folds)]


def make_bootstraps(data: TrainingData, count: int, seed: int) -> list[Bootstrap]:
    """A weighted row is drawn as one."""
    repeats = find_repeats(data.block, np.ones(len(data.block)))
    return [Bootstrap(number, seed, repeats) for number in range(count)]


def find_repeats(block: Block, copies: np.ndarray) -> Repeats:
    """`copies` has how many each row counts as."""
    digests, groups, n_rows = np.unique(block.digests, return_inverse=True, return_counts=True)
    return Repeats(digests[n_rows > 1], np.bincount(groups, copies)[n_rows > 1])


def repeat_by_weight(block: Block) -> Block:
    """Rows repeated in proportion to their weights, for methods that take none."""
    if block.weights is None:
        return block
    size = block.weight
    if not block.encoding.counts_rows or size > _MAX_REPEATED_ROWS:
        size = size**2 / (block.weights @ block.weights)  # the effective sample size
    places = (np.arange(round(size)) + 0.5) * (block.weight / round(size))
    return replace(block.take(np.searchsorted(np.cumsum(block.weights), places)), weights=None)
