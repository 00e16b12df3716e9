"""The sums that executors gather: histograms per node, feature and bin, and moments per node.

Squared sums cancel out of a split's gain, so they are kept per node and not per bin.
"""

import math
from collections.abc import Hashable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np
from scipy import sparse

from aamrt_spark.backends.executor.block import Block, Cuts, Encoding, Resample

EXAMPLES_PER_NODE = 32


@dataclass(frozen=True, eq=False)
class Route:
    """Which rows take part, and the tree that they go down. Requests share one to route once."""

    cuts: Cuts
    resample: Resample | None = None


class Request(Protocol):
    """Something to add up over all rows."""

    @property
    def route(self) -> Route: ...

    def n_bytes(self, encoding: Encoding) -> int: ...

    def gather(self, block: Block, rows: dict[int, np.ndarray]) -> Iterable[tuple[Hashable, Any]]:
        """Keyed, addable results for one block, given the rows at each node of the route."""


def gather_all(requests: Sequence[Request], block: Block) -> Iterator[tuple[Hashable, Any]]:
    """Every request's results, keyed by the request's position too."""
    route = None
    for position, request in enumerate(requests):
        if request.route is not route:
            route = request.route
            taken = block.resampled(route.resample)
            rows = taken.route(route.cuts)
        for key, value in request.gather(taken, rows):
            yield (position, key), value


def bin_sums(block: Block, rows: np.ndarray, values: np.ndarray) -> np.ndarray:
    """(features, bins, width): the weighted sum of `values`, one line per row of `rows`.

    This is the kernel: a sparse indicator of each row's bins, times the dense values.
    """
    n_bins, bands = block.encoding.n_bins, block.histogram_rows
    if block.weights is not None:
        values = values * block.weights.take(rows)[:, None]
    ones, sums = np.ones(len(rows) * bands[0].shape[1]), []
    for band in bands:
        landing, n_features = band.take(rows, axis=0).ravel(), band.shape[1]
        starts = np.arange(0, len(landing) + 1, n_features, dtype=np.int32)
        shape = n_features * n_bins, len(rows)
        sums.append(sparse.csc_matrix((ones[: len(landing)], landing, starts), shape) @ values)
    return (np.vstack(sums) if len(sums) > 1 else sums[0]).reshape(len(block.bins), n_bins, -1)


def group_sums(block: Block, groups: Sequence[np.ndarray], values: np.ndarray) -> np.ndarray:
    """(groups, width): the weighted sum of `values` over each group of row numbers."""
    members = np.concatenate(groups)
    weights = np.ones(len(members)) if block.weights is None else block.weights[members]
    starts = np.cumsum([0, *map(len, groups)])
    return sparse.csr_matrix((weights, members, starts), (len(groups), len(block))) @ values


@dataclass(frozen=True)
class HistogramRequest:
    route: Route
    node: int

    def n_bytes(self, encoding: Encoding) -> int:
        return 8 * math.prod(encoding.histogram_shape)

    def gather(self, block: Block, rows: dict[int, np.ndarray]) -> Iterator[tuple[int, np.ndarray]]:
        if len(at_node := rows[self.node]):
            yield self.node, bin_sums(block, at_node, block.histogram_values.take(at_node, axis=0))


@dataclass(frozen=True)
class Examples:
    """A few of a node's rows: those with the smallest digests, so that any merge order agrees."""

    hashes: np.ndarray
    bins: np.ndarray
    values: np.ndarray

    def __add__(self, other: "Examples") -> "Examples":
        hashes = np.concatenate([self.hashes, other.hashes])
        kept = np.argsort(hashes, kind="stable")[:EXAMPLES_PER_NODE]
        bins, values = np.hstack([self.bins, other.bins]), np.vstack([self.values, other.values])
        return Examples(hashes[kept], bins[:, kept], values[kept])


@dataclass(frozen=True)
class Moments:
    """The weighted sums, and sums of squares, of a node's values."""

    n_rows: int
    sums: np.ndarray
    squares: np.ndarray
    examples: Examples | None = None

    @property
    def weight(self) -> float:
        return float(self.sums[0])

    def __add__(self, other: "Moments") -> "Moments":
        examples = self.examples and other.examples and self.examples + other.examples
        return Moments(
            self.n_rows + other.n_rows,
            self.sums + other.sums,
            self.squares + other.squares,
            examples,
        )


@dataclass(frozen=True)
class Measurement:
    """Moments of some nodes, and for each cut which bins of its feature hold any rows."""

    moments: dict[int, Moments]
    occupied: dict[int, np.ndarray]

    def __add__(self, other: "Measurement") -> "Measurement":
        return Measurement(
            {node: moments + other.moments[node] for node, moments in self.moments.items()},
            {node: occupied | other.occupied[node] for node, occupied in self.occupied.items()},
        )


@dataclass(frozen=True)
class MeasureRequest:
    route: Route
    nodes: Sequence[int]
    with_examples: bool = False

    def n_bytes(self, encoding: Encoding) -> int:
        lines = 2 + 2 * EXAMPLES_PER_NODE * self.with_examples
        return 8 * encoding.n_values * len(self.nodes) * lines

    def gather(
        self, block: Block, rows: dict[int, np.ndarray]
    ) -> Iterator[tuple[None, Measurement]]:
        groups = [rows[node] for node in self.nodes]
        sums, squares = (group_sums(block, groups, v) for v in (block.values, block.squares))
        moments = {
            node: Moments(len(group), sums[i], squares[i], self._examples(block, group))
            for i, (node, group) in enumerate(zip(self.nodes, groups, strict=True))
        }
        occupied = {
            node: np.bincount(block.bins[cut.feature].take(rows[node]), minlength=len(cut.left)) > 0
            for node, cut in self.route.cuts.items()
        }
        yield None, Measurement(moments, occupied)

    def _examples(self, block: Block, rows: np.ndarray) -> Examples | None:
        if not self.with_examples:
            return None
        if len(rows) > EXAMPLES_PER_NODE:
            rows = rows[np.argpartition(block.hashes[rows], EXAMPLES_PER_NODE)[:EXAMPLES_PER_NODE]]
        return Examples(block.hashes[rows], block.bins[:, rows], block.values[rows])
