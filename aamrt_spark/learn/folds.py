"""Which rows a cross-validation fold holds. Runs on executors."""

from dataclasses import dataclass

import numpy as np

from aamrt_spark.learn.blocks import Block, mixed


@dataclass(frozen=True)
class Fold:
    """Folds go by a row's content, not its place. Copies of a row are dealt round the folds."""

    number: int
    n_folds: int
    seed: int
    held_out: bool

    def counts(self, block: Block) -> np.ndarray:
        first = mixed(block.hashes + np.uint64(self.seed)) >> np.uint64(32)
        return (
            (first + block.copy_numbers) % np.uint64(self.n_folds) == self.number
        ) == self.held_out
