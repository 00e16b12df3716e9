"""Turning a column into bin numbers, and a set of bins back into a split.

Binning runs on executors. Every feature's missing rows share one bin number, the last.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pyarrow as pa

from aamrt_spark.binning.rounding import roundest
from aamrt_spark.model.columns import Column, value_of_key
from aamrt_spark.model.errors import AamrtError, listing
from aamrt_spark.model.features import Feature
from aamrt_spark.model.tree import CategorySplit, Split, ThresholdSplit

_MIN_ROWS_FOR_A_TABLE = 2000


@dataclass(frozen=True, eq=False)
class ThresholdBins:
    """Bin i holds `edges[i - 1] < x <= edges[i]`. `template` is an empty column of the type.

    `known` has the sample's distinct values, if a scan is to look for others.
    """

    feature: Feature
    edges: np.ndarray
    template: pa.Array
    known: np.ndarray | None = None

    @property
    def n_bins(self) -> int:
        return len(self.edges) + 1

    def write(self, column: Column, out: np.ndarray, missing_bin: int) -> None:
        keys = column.keys
        if len(keys) < _MIN_ROWS_FOR_A_TABLE or len(self.edges) == 0 or keys.dtype.kind == "S":
            out[:] = np.searchsorted(self.edges, keys)
        else:
            self._lookup.write(keys, out)
        if column.missing.any():
            out[column.missing] = missing_bin

    def centred(self, left: np.ndarray, occupied: np.ndarray) -> np.ndarray:
        """The same cut, at the edge nearest the middle of its empty bins, for rows yet unseen."""
        on_right = np.flatnonzero((occupied & ~left)[: self.n_bins])
        first = int(left[: self.n_bins].sum()) - 1
        last = on_right[0] - 1 if len(on_right) else len(left) - 2
        if len(on_right) and last > first:
            # The occupied bins' outer edges, since their inner ones may reach far into the gap.
            around = np.arange(first - 1, last + 2).clip(0, len(self.edges) - 1)
            low, *inner, high = self._column.unpack(self.edges[around])
            last = first + np.argmin([abs(edge / 2 - low / 4 - high / 4) for edge in inner])
        return np.append(np.arange(len(left) - 1) <= last, left[-1])

    def unseen(self, column: Column, binned: np.ndarray) -> np.ndarray:
        """The keys that are not `known`, given the column's bin numbers."""
        assert self.known is not None
        keys = column.keys
        if len(self.known) == 0:
            return keys[~column.missing]
        resident = np.full(self.n_bins, self.known[0], dtype=self.known.dtype)
        resident[np.searchsorted(self.edges, self.known)] = self.known
        return keys[(resident.take(binned, mode="clip") != keys) & ~column.missing]

    def split(self, left: np.ndarray, occupied: np.ndarray, missing_goes_left: bool) -> Split:
        """The threshold goes in the middle of the empty bins between the two sides."""
        left, occupied = left[: self.n_bins], occupied[: self.n_bins]
        on_right = np.flatnonzero(occupied & ~left)
        if len(on_right) == 0:
            return ThresholdSplit(self.feature, None, False)
        column = self._column
        last_left = np.flatnonzero(occupied & left).max(initial=-1)
        if last_left < 0:  # only missing rows go left
            last_left = on_right[0] - 1
        low, high = column.unpack(self.edges[[last_left, on_right[0] - 1]])
        key = roundest(low, high if column.is_float else high + 1, self.feature.type)
        threshold = value_of_key(key, self.feature, column.scale)
        return ThresholdSplit(self.feature, threshold, missing_goes_left)

    @cached_property
    def _column(self) -> Column:
        return Column(self.feature, self.template)

    @cached_property
    def _lookup(self) -> "_BinLookup":
        return _BinLookup(self.edges)

    def __getstate__(self) -> dict[str, Any]:
        # The lookup table is quicker to rebuild than to ship.
        return {name: value for name, value in vars(self).items() if not name.startswith("_")}


@dataclass(frozen=True, eq=False)
class CategoryBins:
    """A bin per category or level. Pooled categories share the bin, and so the route, of NULL."""

    feature: Feature

    @property
    def n_bins(self) -> int:
        return len(self.feature.categories)

    def write(self, column: Column, out: np.ndarray, missing_bin: int) -> None:
        codes = column.codes(self.feature.categories)
        if self.feature.kind == "ordinal" and (stray := (codes < 0) & ~column.missing).any():
            raise AamrtError(
                f"Column {self.feature.name!r} has the value "
                f"{column.array[int(stray.argmax())].as_py()!r}, which is not among its ordinal "
                f"levels {listing(self.feature.categories)}. Add the level, or set it to NULL."
            )
        out[:] = np.where(codes < 0, missing_bin, codes)

    def split(self, left: np.ndarray, occupied: np.ndarray, missing_goes_left: bool) -> Split:
        listed = left[: self.n_bins] != missing_goes_left
        if self.feature.kind == "nominal":
            listed &= occupied[: self.n_bins]
        categories = tuple(self.feature.categories[i] for i in np.flatnonzero(listed))
        return CategorySplit(self.feature, categories, missing_goes_left)


Bins = ThresholdBins | CategoryBins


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
