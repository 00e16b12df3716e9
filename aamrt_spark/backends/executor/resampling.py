"""Folds and bootstraps. Runs on executors.

Both go by a row's content, not its place, so every scan takes the same rows.
"""

import math
from dataclasses import dataclass

import numpy as np

from aamrt_spark.backends.executor.block import Block, mixed

_POISSON_CDF = np.cumsum([math.exp(-1) / math.factorial(count) for count in range(12)])


@dataclass(frozen=True)
class Fold:
    """Copies of a row are dealt round the folds, and so is a weight that counts rows."""

    number: int
    n_folds: int
    seed: int
    held_out: bool

    def weights(self, block: Block) -> np.ndarray:
        start = (mixed(block.hashes + np.uint64(self.seed)) >> np.uint64(32)) + block.copies_before
        copies = block.copies
        # The fold gets the copies whose numbers leave its own as their remainder.
        dealt = (start + copies - 1 - self.number) // self.n_folds
        dealt -= (start - 1 - self.number) // self.n_folds
        return (dealt if self.held_out else copies - dealt) * (block.row_weights / copies)

    def applied_to(self, block: Block) -> Block:
        return block.reweighted(self.weights(block))


@dataclass(frozen=True)
class Bootstrap:
    """Each row is drawn a Poisson(1) number of times, which needs no word between tasks."""

    number: int
    seed: int

    def counts(self, block: Block) -> np.ndarray:
        salt = np.random.default_rng([self.seed, self.number]).integers(2**63, dtype="u8")
        bits = mixed(mixed(block.hashes ^ salt) + block.copies_before.astype(np.uint64))
        return np.searchsorted(_POISSON_CDF, (mixed(bits) >> np.uint64(11)) / 2.0**53)

    def applied_to(self, block: Block) -> Block:
        return block.reweighted(self.counts(block) * block.row_weights)
