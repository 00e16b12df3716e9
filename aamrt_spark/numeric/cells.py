"""Encoded rows as small binary cells, which Spark caches and hands to Python far faster than
columns.
"""

import math
from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from aamrt_spark.numeric.block import Block
from aamrt_spark.numeric.encoder import encode
from aamrt_spark.stats.encoding import Encoding

_CELL_BYTES = 2048  # Spark holds 10,000 cells at a time


@dataclass(frozen=True, eq=False)
class Cells:
    """Every batch becomes equally many cells, some empty, so that it comes back as it went in."""

    encoding: Encoding
    batch_rows: int

    @property
    def batch_cells(self) -> int:
        return math.ceil(self.batch_rows / self._cell_rows)

    def pack(self, table: pa.Table) -> pa.Array:
        block = encode(self.encoding, table, late_flags=False)
        rows = np.empty(len(block), self._row)
        rows["bins"], rows["values"] = block.bins.T, block.values
        rows["values"][:, 0] = block.row_weights  # in place of the 1
        starts = np.minimum(np.arange(self.batch_cells + 1) * self._cell_rows, len(block))
        offsets = (starts * self._row.itemsize).astype(np.int32)
        buffers = [None, pa.py_buffer(offsets), pa.py_buffer(rows.view(np.uint8))]
        return pa.Array.from_buffers(pa.binary(), self.batch_cells, buffers)

    def unpack(self, cells: pa.Table) -> Block:
        rows = np.frombuffer(b"".join(cells.column(0).to_pylist()), self._row)
        values = rows["values"].copy()
        weights = values[:, 0].copy() if self.encoding.row_weights else None
        values[:, 0] = 1.0
        return Block(self.encoding, np.ascontiguousarray(rows["bins"].T), values, weights)

    @property
    def _row(self) -> np.dtype:
        n_features, n_values = len(self.encoding.bins), self.encoding.n_values
        return np.dtype([("values", np.float64, (n_values,)), ("bins", np.uint16, (n_features,))])

    @property
    def _cell_rows(self) -> int:
        return max(1, _CELL_BYTES // self._row.itemsize)
