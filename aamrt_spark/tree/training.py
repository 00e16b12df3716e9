"""A fit's training data: all the rows, and a sample on which to draft trees."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from aamrt_spark.numeric.block import Block
from aamrt_spark.numeric.resampling import resample
from aamrt_spark.stats.resamples import Resample
from aamrt_spark.stats.steps import run, together
from aamrt_spark.tree.binned_tree import BinnedTree
from aamrt_spark.tree.grower import DRIVER_CELLS, Drafting, Grower, grow_below
from aamrt_spark.tree.limits import Limits
from aamrt_spark.tree.rows import Rows, RowsInMemory


@dataclass(frozen=True)
class TrainingData:
    """With `lenient`, a drafted split may fall short by `tolerance` of its node's whole error.

    With `is_sample`, the `rows` stand in for a larger table, on which the tree will be counted.
    """

    rows: Rows
    tolerance: float = 0.0
    lenient: bool = False
    is_sample: bool = False

    @property
    def block(self) -> Block:
        """The sample, which may be all the rows."""
        return self.rows.block

    @property
    def is_in_memory(self) -> bool:
        return isinstance(self.rows, RowsInMemory)

    @property
    def holds_all_rows(self) -> bool:
        return self.is_in_memory and not self.is_sample

    @property
    def sample(self) -> RowsInMemory:
        """The sample, with the latest estimate of the scaling."""
        return RowsInMemory(self.block, self.rows.criterion)

    def grower(self, limits: Limits, resample: Resample | None = None) -> Grower:
        drafting = Drafting(self.tolerance, self.lenient)
        return Grower(self.rows, limits, None if self.is_in_memory else drafting, resample)

    def grow_trees(self, trees: Sequence[tuple[Limits, Resample | None]]) -> list[BinnedTree]:
        """Grow the trees in groups that share scans, sized so their histograms fit the driver."""
        if self.is_in_memory:
            return [
                grow_below({}, RowsInMemory(resample(self.block, how), self.rows.criterion), limits)
                for limits, how in trees
            ]
        cells = trees[0][0].max_leaves * math.prod(self.block.encoding.histogram_shape)
        n_groups = math.ceil(len(trees) * min(cells, DRIVER_CELLS) / (3 * DRIVER_CELLS))
        return [
            tree
            for group in np.array_split(range(len(trees)), n_groups)
            for tree in run(together([self.grower(*trees[i]).grow() for i in group]), self.rows)
        ]
