"""Scores as further features of a block, with a bin for each total."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from aamrt_spark.binning.bins import ThresholdBins
from aamrt_spark.model.scores import column_in
from aamrt_spark.numeric.block import Block
from aamrt_spark.tree.criterion import SquaredError
from aamrt_spark.tree.rows import RowsInMemory


def with_scores(rows: RowsInMemory, scores: Sequence[ThresholdBins]) -> RowsInMemory:
    """The rows' block has its table."""
    block, criterion = rows.block, rows.criterion
    if not scores:
        return rows
    assert block.table is not None
    encoding = replace(block.encoding, bins=(*block.encoding.bins, *scores))
    totals = (column_in(block.table, bins.feature).keys for bins in scores)
    added = [own - bins.edges[0] for own, bins in zip(totals, scores, strict=True)]
    binned = np.vstack([block.bins, np.array(added, block.bins.dtype)])
    old = binned[: len(block.bins)]
    old[old == block.encoding.n_bins - 1] = encoding.n_bins - 1  # missing rows stay in the last
    wider = Block(encoding, binned, block.values, block.weights, table=block.table)
    return RowsInMemory(wider, SquaredError(encoding, criterion.targets, criterion.reach))
