"""Turning a batch of Arrow columns into a `Block`."""

import numpy as np
import pyarrow as pa

from aamrt_spark.model.scores import column_in
from aamrt_spark.numeric.binner import refuse_unknown_levels, write_bins
from aamrt_spark.numeric.block import Block
from aamrt_spark.numeric.weights import weighted_rows
from aamrt_spark.stats.encoding import Encoding


def encode(encoding: Encoding, table: pa.Table, late_flags: bool = True) -> Block:
    """With `late_flags`, the block's encoding gains one for any unexpected missing values."""
    table, weights = weighted_rows(table, encoding.row_weights)
    features = (part.feature for part in (*encoding.bins, *encoding.targets))
    columns = {f: column_in(table, f) for f in dict.fromkeys(features)}
    for feature in encoding.closed_scales:
        refuse_unknown_levels(columns[feature])
    binned = np.empty((len(encoding.bins), table.num_rows), dtype=np.uint16)
    for bins, out in zip(encoding.bins, binned, strict=True):
        write_bins(bins, columns[bins.feature], out, encoding.n_bins - 1)

    of_targets = [columns[target.feature] for target in encoding.targets]
    missing = [target.missing(columns[target.feature]) for target in encoding.targets]
    if late_flags:
        unflagged = sorted(set(range(len(of_targets))) - set(encoding.nullable))
        encoding = encoding.with_late_flags([i for i in unflagged if missing[i].any()])
    values = np.empty((encoding.n_values, table.num_rows))
    values[0], start = 1.0, 1
    with np.errstate(over="ignore", invalid="ignore"):  # the driver refuses sums that overflow
        for target, column in zip(encoding.targets, of_targets, strict=True):
            target.write_channels(column, values[start : start + target.n_channels])
            start += target.n_channels
    for flags, position in zip(values[start:], encoding.nullable, strict=True):
        flags[:] = missing[position]
    block = Block(encoding, binned, np.ascontiguousarray(values.T), weights, table=table)
    block.memo.update(columns)
    return block
