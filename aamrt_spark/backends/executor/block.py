"""A batch of rows in the form that the statistics read. Runs on executors, and on the sample."""

import math
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Protocol

import numpy as np
import pyarrow as pa

from aamrt_spark.backends.executor.weights import weighted_rows
from aamrt_spark.binning.bins import Bins
from aamrt_spark.model.columns import Column
from aamrt_spark.model.features import Feature
from aamrt_spark.model.routing import descend
from aamrt_spark.model.targets import Target, target_of_channel
from aamrt_spark.model.tree import ROOT

_BATCH_CELLS = 1 << 21  # with fewer, making and adding each batch's histograms costs too much
_BAND_CELLS = 1 << 17  # of a histogram, filled at one time: they stay in the processor's cache
_MIN_BATCH_ROWS = 7000  # of a wide table, or the work per column would dominate
_MAX_REPEATED_ROWS = 20_000


@dataclass(frozen=True, eq=False)
class Cut:
    """A split in terms of bins: `left[b]` says whether bin b of the feature goes left."""

    feature: int
    left: np.ndarray


Cuts = Mapping[int, Cut]  # a tree: the cut at each internal node


@dataclass(frozen=True, eq=False)
class Encoding:
    """How rows become numbers. A row's *values* are a 1, its channels, and a flag for each
    `nullable` target that says it is missing; their sums are all that a squared error needs.

    With a `projection`, histograms hold `values @ projection`, whose first column is still the 1.
    `counts_rows` says that the `row_weights` are whole numbers, and so stand for repeated rows.
    """

    bins: tuple[Bins, ...]
    targets: tuple[Target, ...]
    nullable: tuple[int, ...]
    projection: np.ndarray | None = None
    row_weights: Feature | None = None
    counts_rows: bool = True

    @cached_property
    def n_bins(self) -> int:
        """The width of every feature's histogram; the last bin is for missing rows."""
        return max(bins.n_bins for bins in self.bins) + 1

    @cached_property
    def owners(self) -> np.ndarray:
        return target_of_channel(self.targets)

    @property
    def channels(self) -> slice:
        return slice(1, 1 + len(self.owners))

    @property
    def n_values(self) -> int:
        return 1 + len(self.owners) + len(self.nullable)

    @property
    def histogram_shape(self) -> tuple[int, int, int]:
        width = self.n_values if self.projection is None else self.projection.shape[1]
        return len(self.bins), self.n_bins, width

    @property
    def names(self) -> list[str]:
        """The columns that a scan reads."""
        features = [*(part.feature for part in (*self.bins, *self.targets)), self.row_weights]
        return list(dict.fromkeys(feature.name for feature in features if feature))

    @cached_property
    def other_features(self) -> list[int]:
        """The positions of the features that are not targets too."""
        targets = {target.feature.name for target in self.targets}
        return [i for i, bins in enumerate(self.bins) if bins.feature.name not in targets]

    @property
    def batch_rows(self) -> int:
        return max(_MIN_BATCH_ROWS, _BATCH_CELLS // (self.n_values + len(self.bins)))

    def encode(self, table: pa.Table) -> "Block":
        table, weights = weighted_rows(table, self.row_weights)
        features = {part.feature.name: part.feature for part in (*self.bins, *self.targets)}
        columns = {name: Column(feature, table.column(name)) for name, feature in features.items()}
        binned = np.empty((len(self.bins), table.num_rows), dtype=np.uint16)
        for bins, out in zip(self.bins, binned, strict=True):
            bins.write(columns[bins.feature.name], out, self.n_bins - 1)
        values = np.empty((self.n_values, table.num_rows))
        values[0], start = 1.0, 1
        with np.errstate(over="ignore", invalid="ignore"):  # the survey reports what overflows
            for target in self.targets:
                stop = start + target.n_channels
                target.write_channels(columns[target.feature.name], values[start:stop])
                start = stop
        for flags, position in zip(values[start:], self.nullable, strict=True):
            flags[:] = columns[self.targets[position].feature.name].missing
        return Block(self, binned, np.ascontiguousarray(values.T), weights, columns)


class Resample(Hashable, Protocol):
    """A fold, a bootstrap, or the rows with other targets."""

    def applied_to(self, block: "Block") -> "Block": ...


@dataclass(eq=False)
class Block:
    """`bins` is (features, rows) and `values` is (rows, n_values). Without `weights`, all are 1."""

    encoding: Encoding
    bins: np.ndarray
    values: np.ndarray
    weights: np.ndarray | None = None
    columns: Mapping[str, Column] = field(default_factory=dict)

    def __len__(self) -> int:
        return len(self.values)

    @property
    def weight(self) -> float:
        return len(self) if self.weights is None else float(self.weights.sum())

    @property
    def row_weights(self) -> np.ndarray:
        return np.ones(len(self)) if self.weights is None else self.weights

    def take(self, rows: np.ndarray, weights: np.ndarray | None = None) -> "Block":
        """Some rows, their weights multiplied by `weights`."""
        if self.weights is not None:
            weights = self.weights[rows] * (1.0 if weights is None else weights)
        bins, values = self.bins.take(rows, axis=1), self.values.take(rows, axis=0)
        return Block(self.encoding, bins, values, weights)

    def resampled(self, resample: Resample | None) -> "Block":
        return self if resample is None else resample.applied_to(self)

    def reweighted(self, weights: np.ndarray) -> "Block":
        """The rows whose new weight is not 0."""
        rows = np.flatnonzero(weights)
        taken, weights = self.take(rows), weights.take(rows)
        taken.weights = None if self.weights is None and np.all(weights == 1) else weights
        return taken

    def unweighted(self) -> "Block":
        """Rows repeated in proportion to their weights, for methods that take none."""
        if self.weights is None:
            return self
        size = self.weight
        if not self.encoding.counts_rows or size > _MAX_REPEATED_ROWS:
            size = size**2 / (self.weights @ self.weights)  # the rows that they are worth
        places = (np.arange(round(size)) + 0.5) * (self.weight / round(size))
        return replace(self.take(np.searchsorted(np.cumsum(self.weights), places)), weights=None)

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
        n_bands = min(n_features, math.ceil(n_features * n_bins * width / _BAND_CELLS))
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
    def hashes(self) -> np.ndarray:
        """A 64-bit digest of each row's targets and bins."""
        bits, bins = self.values.view(np.uint64), self.bins[self.encoding.other_features]
        odd = np.random.default_rng(0).integers(2**63, size=len(bits.T) + len(bins), dtype="u8")
        of_values, of_bins = np.split(odd * 2 + 1, [len(bits.T)])
        digests = np.einsum("ij,j->i", bits ^ (bits >> np.uint64(32)), of_values)
        return mixed(digests + np.einsum("ji,j->i", bins, of_bins) if len(bins) else digests)

    @property
    def copies(self) -> np.ndarray:
        """How many rows each stands for."""
        return self.row_weights if self.encoding.counts_rows else np.ones(len(self))

    @cached_property
    def copies_before(self) -> np.ndarray:
        """For each row, how many equal rows come before it in the block."""
        order = np.argsort(self.hashes, kind="stable")
        ordered, copies = self.hashes[order], self.copies[order]
        before = np.cumsum(copies) - copies
        numbers = np.empty(len(self))
        numbers[order] = before - before[np.searchsorted(ordered, ordered)]
        return numbers


def mixed(hashes: np.ndarray) -> np.ndarray:
    """Spread every bit over the whole word, so that sums of digests do not cancel."""
    hashes = (hashes ^ (hashes >> np.uint64(31))) * np.uint64(0x9E3779B97F4A7C15)
    return hashes ^ (hashes >> np.uint64(29))


def joined(blocks: Sequence[Block]) -> Block:
    return Block(
        blocks[0].encoding,
        np.hstack([block.bins for block in blocks]),
        np.vstack([block.values for block in blocks]),
        np.concatenate([block.row_weights for block in blocks]),
    )
