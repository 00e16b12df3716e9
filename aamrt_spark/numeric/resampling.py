"""Applying folds, bootstraps and residuals to a block."""

import math
from dataclasses import replace
from functools import cached_property

import numpy as np

from aamrt_spark.model.tree import leaves_of
from aamrt_spark.numeric.block import Block, mix_bits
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

    For each row, `owners` has the row that stands for it, and `weights` and `counts` have the
    totals of those that it stands for. `copies` has how many the table is taken to hold. Of those,
    a bootstrap draws the `n_sampled` one by one, and the rest together.
    """

    def __init__(self, block: Block, repeats: Repeats) -> None:
        n_rows = len(block)
        self.owners, self.is_listed = np.arange(n_rows), np.zeros(n_rows, dtype=bool)
        self.copies, sampled = np.full(n_rows, float(repeats.others)), np.ones(n_rows, np.intp)
        if len(repeats.digests):
            at = np.searchsorted(repeats.digests[:-1], block.digests)
            self.is_listed = repeats.digests[at] == block.digests
            rows, at = np.flatnonzero(self.is_listed), at[self.is_listed]
            stand_ins = np.empty(len(repeats.digests), dtype=np.intp)
            stand_ins[at] = rows
            self.owners[rows] = stand_ins[at]
            self.copies[rows], sampled[rows] = repeats.copies[at], repeats.sampled[at]
        self.weights = np.bincount(self.owners, block.row_weights, n_rows)
        self.counts = np.bincount(self.owners, minlength=n_rows)
        self.n_sampled = sampled * (self.counts > 0)
        self._digests = block.digests

    @cached_property
    def copy_rows(self) -> np.ndarray:
        """For each copy that is drawn by itself, its row."""
        return np.repeat(np.arange(len(self.owners)), self.n_sampled)

    def draws(self, bootstrap: Bootstrap) -> np.ndarray:
        """How often each of those copies is drawn."""
        return _poisson(bootstrap, self._digests.take(self.copy_rows), self._copy_numbers)

    def other_draws(self, bootstrap: Bootstrap) -> np.ndarray:
        """For each row, the draws of its n other copies: their mean and variance are both n."""
        n_others, draws = self.copies - self.n_sampled, np.zeros(len(self.owners))
        rows = np.flatnonzero(n_others * self.counts)
        noise = _poisson(bootstrap, self._digests[rows], self.n_sampled[rows]) - 1
        draws[rows] = n_others[rows] + np.sqrt(n_others[rows]) * noise
        return draws

    @cached_property
    def _copy_numbers(self) -> np.ndarray:
        firsts = np.cumsum(self.n_sampled) - self.n_sampled
        return np.arange(len(self.copy_rows)) - firsts[self.copy_rows]


def merge_repeats(block: Block, repeats: Repeats) -> MergedRows:
    if repeats not in block.memo:
        block.memo[repeats] = MergedRows(block, repeats)
    return block.memo[repeats]


def _fold_weights(block: Block, merged: MergedRows, fold: Fold) -> np.ndarray:
    copies = np.where(merged.is_listed, merged.copies, merged.copies * block.copies)
    first = (mix_bits(block.digests + np.uint64(fold.seed)) >> np.uint64(32)).astype(float)
    # Copies are numbered from `first`. The fold gets those whose remainder is its own number.
    dealt = (first + copies - 1 - fold.number) // fold.n_folds
    dealt -= (first - 1 - fold.number) // fold.n_folds
    return (dealt if fold.held_out else copies - dealt) * (merged.weights / copies)


def _bootstrap_weights(merged: MergedRows, bootstrap: Bootstrap) -> tuple[np.ndarray, np.ndarray]:
    """Also how many of the rows that each stands for are drawn at all."""
    draws, copies = merged.draws(bootstrap), merged.copies
    total, drawn = (np.bincount(merged.copy_rows, v, len(copies)) for v in (draws, draws > 0))
    total = total + merged.other_draws(bootstrap)
    drawn = drawn + (copies - merged.n_sampled) * (1 - _POISSON_CDF[0])
    return total * (merged.weights / copies), drawn * (merged.counts / copies)


def _poisson(bootstrap: Bootstrap, digests: np.ndarray, copy_numbers: np.ndarray) -> np.ndarray:
    """A Poisson(1) number for each copy of a row, the same in every scan."""
    salt = np.random.default_rng([bootstrap.seed, bootstrap.number]).integers(2**63, dtype="u8")
    bits = mix_bits(mix_bits(digests ^ salt) + copy_numbers.astype(np.uint64))
    return np.searchsorted(_POISSON_CDF, (mix_bits(bits) >> np.uint64(11)) / 2.0**53)
