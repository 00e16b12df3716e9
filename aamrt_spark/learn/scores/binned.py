"""Scores as further features of a block, with a bin for each total."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from aamrt_spark.binning.bins import ThresholdBins
from aamrt_spark.numeric.block import Block
from aamrt_spark.tree.criterion import SquaredError
from aamrt_spark.tree.rows import RowsInMemory


def block_with(block: Block, scores: Sequence[ThresholdBins]) -> Block:
    """The block has its table."""
    encoding = replace(block.encoding, bins=(*block.encoding.bins, *scores))
    added = [block.column(bins.feature).keys - bins.edges[0] for bins in scores]
    binned = np.vstack([block.bins, np.array(added, block.bins.dtype)])
    if encoding.n_bins != block.encoding.n_bins:  # missing rows stay in the last
        old = binned[: len(block.bins)]
        old[old == block.encoding.n_bins - 1] = encoding.n_bins - 1
    return Block(encoding, binned, block.values, block.weights, table=block.table)


def rows_with(rows: RowsInMemory, scores: Sequence[ThresholdBins]) -> RowsInMemory:
    block, criterion = block_with(rows.block, scores), rows.criterion
    return RowsInMemory(block, SquaredError(block.encoding, criterion.targets, criterion.reach))
