"""The two sums behind every statistic: per feature and bin, and per group.

Each is a sparse indicator matrix times the dense values.
"""

from functools import cached_property

import numpy as np
from scipy import sparse

from aamrt_spark.numeric.block import Block


def bin_sums(block: Block, rows: np.ndarray, values: np.ndarray) -> np.ndarray:
    """(features, bins, width): the weighted sum of `values`, a line for each of `rows`."""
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


class Grouping:
    """A block's rows in groups; a negative one leaves a row out. With None, all are one group."""

    def __init__(self, block: Block, groups: np.ndarray | None, n_groups: int) -> None:
        self._block, self._groups, self._n_groups = block, groups, n_groups

    @cached_property
    def n_rows(self) -> np.ndarray:
        return self._count(self._block.counts)

    @cached_property
    def weights(self) -> np.ndarray:
        is_unweighted = self._block.weights is None and self._block.counts is None
        return (self.n_rows if is_unweighted else self._count(self._block.weights)).astype(float)

    def sums(self, values: np.ndarray) -> np.ndarray:
        """(groups, width), weighted."""
        if self._groups is None:
            return (self._block.row_weights @ values)[None]
        return self._indicator @ values

    @cached_property
    def _indicator(self) -> sparse.csc_matrix:
        assert self._groups is not None
        return group_indicator(self._groups, self._n_groups, self._block.weights)

    def _count(self, weights: np.ndarray | None) -> np.ndarray:
        if self._groups is None:
            return np.array([len(self._block) if weights is None else weights.sum()])
        return np.bincount(self._groups + 1, weights, 1 + self._n_groups)[1:]


def group_indicator(
    groups: np.ndarray, n_groups: int, weights: np.ndarray | None = None
) -> sparse.csc_matrix:
    """(groups, rows), whose product with values is each group's weighted sums.

    A row whose group is negative is left out.
    """
    starts = np.arange(len(groups) + 1, dtype=np.int32)
    if groups.min(initial=0) < 0:
        kept = groups >= 0
        np.cumsum(kept, out=starts[1:])
        groups, weights = groups[kept], None if weights is None else weights[kept]
    entries = np.ones(len(groups)) if weights is None else weights
    shape = n_groups, len(starts) - 1
    return sparse.csc_matrix((entries, groups.astype(np.int32, copy=False), starts), shape)
