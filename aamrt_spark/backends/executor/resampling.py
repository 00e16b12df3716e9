"""Applying folds, bootstraps and residuals to a block."""

import math
from dataclasses import replace
from functools import cached_property

import numpy as np

from aamrt_spark.backends.executor.block import Block, mix_bits
from aamrt_spark.model.tree import leaves_of
from aamrt_spark.stats.resamples import Bootstrap, Fold, Member, Repeats, Resample, Residuals

_POISSON_CDF = np.cumsum([math.exp(-1) / math.factorial(count) for count in range(12)])


def resample(block: Block, how: Resample | None) -> Block:
    """Without the rows whose weight becomes 0."""
    if how is None:
        return block
    if isinstance(how, Residuals):
        predicted = sum(predict(member, block) for member in how.members)
        values = block.values.copy()
        values[:, block.encoding.channels] -= predicted * block.encoding.present(values)
        return replace(block, values=values)
    merged = merge_repeats(block, how.repeats)
    if isinstance(how, Fold):
        weights, counts = _fold_weights(block, merged, how), merged.counts
    else:
        weights, counts = _bootstrap_weights(merged, how)
    rows = np.flatnonzero(weights)
    taken, weights = block.take(rows), weights.take(rows)
    taken.weights = None if block.weights is None and np.all(weights == 1) else weights
    taken.counts = counts.take(rows) if len(how.repeats.digests) else None
    return taken


def predict(member: Member, block: Block) -> np.ndarray:
    """(rows, channels)."""
    positions = {leaf: i for i, leaf in enumerate(leaves_of(member.cuts))}
    return member.means.take(block.labels(member.cuts, positions), axis=0)


class MergedRows:
    """A block in which one row stands for all the equal rows that `repeats` lists.

    For each row: `owners` has the row that stands for it; `weights` and `counts` have the totals of
    those that it stands for; `listed` has its number of copies in `repeats`, or 0.
    """

    def __init__(self, block: Block, repeats: Repeats) -> None:
        self.owners, self.listed = np.arange(len(block)), np.zeros(len(block))
        if len(repeats.digests):
            at = np.searchsorted(repeats.digests[:-1], block.digests)
            rows = np.flatnonzero(repeats.digests[at] == block.digests)
            stand_ins = np.empty(len(repeats.digests), dtype=np.intp)
            stand_ins[at[rows]] = rows
            self.owners[rows], self.listed[rows] = stand_ins[at[rows]], repeats.copies[at[rows]]
        self.weights = np.bincount(self.owners, block.row_weights, len(block))
        self.counts = np.bincount(self.owners, minlength=len(block))
        self._digests = block.digests

    @cached_property
    def n_copies(self) -> np.ndarray:
        """For each row, the copies that a bootstrap draws: none if another stands for it."""
        return np.maximum(self.listed, 1).astype(np.intp) * (self.counts > 0)

    @cached_property
    def copy_rows(self) -> np.ndarray:
        """For each of those copies, its row."""
        return np.repeat(np.arange(len(self.owners)), self.n_copies)

    def draws(self, bootstrap: Bootstrap) -> np.ndarray:
        """How often each copy is drawn."""
        salt = np.random.default_rng([bootstrap.seed, bootstrap.number]).integers(2**63, dtype="u8")
        bits = mix_bits(mix_bits(self._digests ^ salt).take(self.copy_rows) + self._copy_numbers)
        return np.searchsorted(_POISSON_CDF, (mix_bits(bits) >> np.uint64(11)) / 2.0**53)

    @cached_property
    def _copy_numbers(self) -> np.ndarray:
        firsts = np.cumsum(self.n_copies) - self.n_copies
        return (np.arange(len(self.copy_rows)) - firsts[self.copy_rows]).astype(np.uint64)


def merge_repeats(block: Block, repeats: Repeats) -> MergedRows:
    if repeats not in block.memo:
        block.memo[repeats] = MergedRows(block, repeats)
    return block.memo[repeats]


def _fold_weights(block: Block, merged: MergedRows, fold: Fold) -> np.ndarray:
    copies = np.where(merged.listed > 0, merged.listed, block.copies)
    first = (mix_bits(block.digests + np.uint64(fold.seed)) >> np.uint64(32)).astype(float)
    # Copies are numbered from `first`. The fold gets those whose remainder is its own number.
    dealt = (first + copies - 1 - fold.number) // fold.n_folds
    dealt -= (first - 1 - fold.number) // fold.n_folds
    return (dealt if fold.held_out else copies - dealt) * (merged.weights / copies)


def _bootstrap_weights(merged: MergedRows, bootstrap: Bootstrap) -> tuple[np.ndarray, np.ndarray]:
    """Also how many of the rows that each stands for are drawn at all."""
    draws, n_copies = merged.draws(bootstrap), np.maximum(merged.n_copies, 1)
    total, drawn = (np.bincount(merged.copy_rows, v, len(n_copies)) for v in (draws, draws > 0))
    return total * (merged.weights / n_copies), drawn * (merged.counts / n_copies)
