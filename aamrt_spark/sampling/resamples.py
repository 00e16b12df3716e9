"""Folds and bootstraps for a table, with its repeated rows counted from the sample."""

from dataclasses import replace

import numpy as np

from aamrt_spark.numeric.block import Block
from aamrt_spark.stats.encoding import Encoding
from aamrt_spark.stats.resamples import Bootstrap, Fold, Repeats
from aamrt_spark.tree.training import TrainingData

_MAX_COPIES_A_FOLD = 10
_MAX_REPEATED_ROWS = 20_000


def make_folds(data: TrainingData, n_folds: int, seed: int) -> list[Fold]:
    """The training part of each. A weight that counts rows is dealt round like so many copies."""
    repeats = find_repeats(data.block, data.block.copies, data.rows.weight)
    if not data.is_in_memory:  # a large estimate's remainder means nothing, so all folds get alike
        repeats = replace(repeats, copies=np.minimum(repeats.copies, _MAX_COPIES_A_FOLD * n_folds))
    return [Fold(number, n_folds, seed, repeats) for number in range(n_folds)]


def make_bootstraps(data: TrainingData, count: int, seed: int) -> list[Bootstrap]:
    """A weighted row is drawn as one."""
    repeats = find_repeats(data.block, np.ones(len(data.block)), data.rows.weight)
    return [Bootstrap(number, seed, repeats) for number in range(count)]


def find_repeats(sample: Block, copies: np.ndarray, table_weight: float) -> Repeats:
    """`copies` has how many each sampled row counts as."""
    digests, groups, sampled = np.unique(sample.digests, return_inverse=True, return_counts=True)
    scale, is_repeated = max(1.0, table_weight / sample.weight), sampled > 1
    in_table = np.round(scale * np.bincount(groups, copies))
    # Good-Turing: a row seen once would recur 2 * twice / once times in another such sample.
    once, twice = (int(np.sum(sampled == count)) for count in (1, 2))
    others = round(1 + (scale - 1) * min(2.0, 2 * twice / max(once, 1)))
    return Repeats(digests[is_repeated], sampled[is_repeated], in_table[is_repeated], others)


def repeat_by_weight(block: Block) -> Block:
    """Rows repeated in proportion to their weights, for methods that take none."""
    if block.weights is None:
        return block
    return replace(block.take(rows_by_weight(block.weights, block.encoding)), weights=None)


def rows_by_weight(weights: np.ndarray, encoding: Encoding) -> np.ndarray:
    size = total = weights.sum()
    if not encoding.counts_rows or size > _MAX_REPEATED_ROWS:
        size = total**2 / (weights @ weights)  # the effective sample size
    places = (np.arange(round(size)) + 0.5) * (total / round(size))
    return np.searchsorted(np.cumsum(weights), places)
