"""A batch of encoded rows, and the way that they go down a tree of cuts."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
import pyarrow as pa

from aamrt_spark.binning.cuts import Cut, Cuts
from aamrt_spark.model.columns import Column
from aamrt_spark.model.features import Feature
from aamrt_spark.model.routing import descend
from aamrt_spark.model.scores import column_in
from aamrt_spark.model.tree import ROOT
from aamrt_spark.stats.encoding import Encoding

BAND_CELLS = 1 << 17  # worked on at one time: they stay in the processor's cache


@dataclass(eq=False)
class Block:
    """`bins` is (features, rows) and `values` is (rows, n_values). Without `weights`, all are 1.

    Where equal rows were merged, `counts` has how many each stands for. `table` has the rows as
    they were read, if they are still at hand. `memo` keeps what several requests need.
    """

    encoding: Encoding
    bins: np.ndarray
    values: np.ndarray
    weights: np.ndarray | None = None
    counts: np.ndarray | None = None
    table: pa.Table | None = None
    memo: dict[Any, Any] = field(default_factory=dict, init=False, repr=False)

    def __len__(self) -> int:
        return len(self.values)

    @property
    def weight(self) -> float:
        return len(self) if self.weights is None else float(self.weights.sum())

    @property
    def row_weights(self) -> np.ndarray:
        return np.ones(len(self)) if self.weights is None else self.weights

    @property
    def copies(self) -> np.ndarray:
        """How many repeated rows each row's weight stands for."""
        return self.row_weights if self.encoding.counts_rows else np.ones(len(self))

    def column(self, feature: Feature) -> Column:
        assert self.table is not None
        return self.memo.get(feature) or column_in(self.table, feature)

    def take(self, rows: np.ndarray, weights: np.ndarray | None = None) -> "Block":
        """Some rows, their weights multiplied by `weights`."""
        if self.weights is not None:
            weights = self.weights[rows] * (1.0 if weights is None else weights)
        bins, values = self.bins.take(rows, axis=1), self.values.take(rows, axis=0)
        return Block(self.encoding, bins, values, weights)

    def widen(self, encoding: Encoding) -> "Block":
        """Under the same encoding with late flags, none of which these rows set."""
        if not (n_flags := encoding.n_values - self.encoding.n_values):
            return self
        values = np.pad(self.values, ((0, 0), (0, n_flags)))
        return Block(encoding, self.bins, values, self.weights, table=self.table)

    def goes_left(self, cut: Cut, rows: np.ndarray) -> np.ndarray:
        return cut.left.take(self.bins[cut.feature].take(rows))

    def route(
        self, cuts: Cuts, rows: np.ndarray | None = None, top: int = ROOT
    ) -> dict[int, np.ndarray]:
        """The row numbers at every node from `top` down."""

        def goes_left(node: int, rows: np.ndarray) -> np.ndarray:
            return self.goes_left(cuts[node], rows)

        return dict(descend(cuts, goes_left, np.arange(len(self)) if rows is None else rows, top))

    def labels(
        self, cuts: Cuts, labels: Mapping[int, int], rows: np.ndarray | None = None, top: int = ROOT
    ) -> np.ndarray:
        """For each of `rows`, sent down from `top`, the entry of `labels` for its leaf."""
        found = np.empty(len(self), dtype=np.intp)
        for node, at_node in self.route(cuts, rows, top).items():
            if node not in cuts:
                found[at_node] = labels[node]
        return found if rows is None else found.take(rows)

    @cached_property
    def histogram_rows(self) -> list[np.ndarray]:
        """For each band of features, (rows, features): where rows land in its flat histogram."""
        n_features, n_bins, width = self.encoding.histogram_shape
        n_bands = min(n_features, math.ceil(n_features * n_bins * width / BAND_CELLS))
        return [
            np.add(band.T, np.arange(len(band)) * n_bins, order="C", dtype=np.int32)
            for band in np.array_split(self.bins, n_bands)
        ]

    @cached_property
    def histogram_values(self) -> np.ndarray:
        projection = self.encoding.projection
        return self.values if projection is None else self.values @ projection

    @cached_property
    def squares(self) -> np.ndarray:
        with np.errstate(over="ignore"):
            return np.square(self.values)

    @cached_property
    def digests(self) -> np.ndarray:
        """A 64-bit hash of each row's values and bins. A late flag counts only where it is set."""
        encoding = self.encoding
        bits, bins = self.values.view(np.uint64), self.bins[encoding.other_features]
        n_planned = encoding.n_values - encoding.n_late
        late = np.array(encoding.nullable[len(encoding.nullable) - encoding.n_late :], np.uint64)
        drawn = np.random.default_rng(0).integers(2**63, size=n_planned + len(bins), dtype="u8")
        of_values, of_bins = np.split(drawn * 2 + 1, [n_planned])
        of_values = np.concatenate([of_values, mix_bits(late + np.uint64(1)) | np.uint64(1)])
        digests = np.einsum("ij,j->i", bits ^ (bits >> np.uint64(32)), of_values)
        return mix_bits(digests + np.einsum("ji,j->i", bins, of_bins) if len(bins) else digests)


def mix_bits(digests: np.ndarray) -> np.ndarray:
    """Spread every bit over the whole word, so that sums of digests do not cancel."""
    digests = (digests ^ (digests >> np.uint64(31))) * np.uint64(0x9E3779B97F4A7C15)
    return digests ^ (digests >> np.uint64(29))


def concatenate(blocks: Sequence[Block]) -> Block:
    return Block(
        blocks[0].encoding,
        np.hstack([block.bins for block in blocks]),
        np.vstack([block.values for block in blocks]),
        np.concatenate([block.row_weights for block in blocks]),
    )
