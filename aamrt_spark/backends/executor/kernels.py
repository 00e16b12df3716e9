"""The two sums behind every statistic: per feature and bin, and per group.

Each is a sparse indicator matrix times the dense values.
"""

import numpy as np
from scipy import sparse

from aamrt_spark.backends.executor.block import Block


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
