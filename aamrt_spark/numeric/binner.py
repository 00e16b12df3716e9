"""Turning a column into bin numbers."""

from weakref import WeakKeyDictionary

import numpy as np

from aamrt_spark.binning.bins import Bins, ThresholdBins
from aamrt_spark.model.columns import Column
from aamrt_spark.model.errors import AamrtError, listing

_MIN_ROWS_FOR_LOOKUP = 2000
# Kept beside the bins and not in them, since a lookup table is quicker to rebuild than to ship.
_LOOKUPS: "WeakKeyDictionary[ThresholdBins, _BinLookup]" = WeakKeyDictionary()


def refuse_unknown_levels(column: Column) -> None:
    feature = column.feature
    if (stray := (column.codes(feature.categories) < 0) & ~column.missing).any():
        raise AamrtError(
            f"Column {feature.name!r} has the value "
            f"{column.array[int(stray.argmax())].as_py()!r}, which is not among its ordinal "
            f"levels {listing(feature.categories)}. Add the level, or set it to NULL."
        )


def write_bins(bins: Bins, column: Column, out: np.ndarray, missing_bin: int) -> None:
    if not isinstance(bins, ThresholdBins):
        codes = column.codes(bins.feature.categories)
        out[:] = np.where(codes < 0, missing_bin, codes)
        return
    keys = column.keys
    if len(keys) < _MIN_ROWS_FOR_LOOKUP or len(bins.edges) == 0 or keys.dtype.kind == "S":
        out[:] = np.searchsorted(bins.edges, keys)
    else:
        if bins not in _LOOKUPS:
            _LOOKUPS[bins] = _BinLookup(bins.edges)
        _LOOKUPS[bins].write(keys, out)
    if column.missing.any():
        out[column.missing] = missing_bin


class _BinLookup:
    """`np.searchsorted(edges, keys)`, several times faster.

    The leading bits of a float32 name a cell on a logarithmic grid, which suits skewed columns. A
    table gives the edges below each cell, and one exact comparison settles the edge inside it.
    Rows in a cell with several edges fall back on the binary search.
    """

    def __init__(self, edges: np.ndarray) -> None:
        self.edges = edges
        self.shift = 23 - min(len(edges).bit_length(), 8)
        pivots = (0.0, float(edges[0]), float(edges[len(edges) // 2]))
        self.pivot = max(pivots, key=lambda pivot: len(np.unique(self._cells(edges, pivot))))
        half = 1 << (31 - self.shift)
        cells = self._cells(edges, self.pivot)
        ranks = np.where(cells < half, cells + half, 2 * half - 1 - cells)  # in numeric order
        runs = np.diff(np.concatenate([[-1], ranks, [2 * half - 1]]))
        by_rank = np.repeat(np.arange(len(edges) + 1, dtype=np.uint16), runs)
        self.crowded = len(edges) + 1
        by_rank[ranks[1:][ranks[1:] == ranks[:-1]]] = self.crowded
        self.table = np.concatenate([by_rank[half:], by_rank[half - 1 :: -1]])
        top = np.inf if edges.dtype.kind == "f" else np.iinfo(edges.dtype).max
        self.padded = np.concatenate([edges, np.full(2, top, edges.dtype)])

    def _cells(self, keys: np.ndarray, pivot: float) -> np.ndarray:
        with np.errstate(over="ignore", invalid="ignore"):
            offsets = (keys - pivot if pivot else keys).astype(np.float32)
        return (offsets.view(np.uint32) >> np.uint32(self.shift)).astype(np.intp)

    def write(self, keys: np.ndarray, out: np.ndarray) -> None:
        self.table.take(self._cells(keys, self.pivot), out=out, mode="wrap")
        out += keys > self.padded.take(out, mode="wrap")
        unsettled = np.flatnonzero(out == self.crowded)
        out[unsettled] = np.searchsorted(self.edges, keys[unsettled])
