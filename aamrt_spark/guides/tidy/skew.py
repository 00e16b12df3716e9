"""Shifted logarithms, which make skewed clusters, such as those of spending, roughly normal."""

from __future__ import annotations

import numpy as np

# Added before taking the logarithm, in standard deviations above the column's minimum.
_OFFSETS = np.geomspace(3, 1e-5, 12)
# The gain in log-likelihood per row for which a logarithm is taken; a normal column gains less.
_MIN_GAIN = 0.02
_MAX_ROWS = 1000  # enough to judge a shape


def standardise(values: np.ndarray) -> np.ndarray:
    """Columns with mean 0 and variance 1; a constant column becomes 0. NaN is kept."""
    deviations = np.nanstd(values, axis=0)
    return (values - np.nanmean(values, axis=0)) / np.where(deviations > 0, deviations, 1)


def unskew(values: np.ndarray, labels: np.ndarray | None = None) -> np.ndarray:
    """`unskew_column` for each column."""
    result = np.empty_like(values)
    for index, column in enumerate(values.T):
        result[:, index] = unskew_column(column, labels)
    return result


def unskew_column(values: np.ndarray, labels: np.ndarray | None = None) -> np.ndarray:
    """The values or a shifted logarithm of them, whichever is more nearly normal, standardised.

    With `labels`, normality is judged within the groups, since a small cluster to one side looks
    like skew too. The values must be standardised, complete and in random order.
    """
    sample = values[:_MAX_ROWS]
    # Rows 0 to m - 1 treat a tail to the right, and the rest a tail to the left.
    signs = np.repeat([1, -1], len(_OFFSETS))
    shifts = np.concatenate([_OFFSETS - values.min(), _OFFSETS + values.max()])
    candidates = np.vstack([sample, np.log(signs[:, None] * sample + shifts[:, None])])
    groups = np.zeros(len(sample), dtype=int) if labels is None else labels[:_MAX_ROWS]
    members = (groups[:, None] == np.unique(groups)).astype(float)
    residuals = candidates - (candidates @ members / members.sum(axis=0)) @ members.T
    log_spreads = np.log((residuals**2).mean(axis=1) + 1e-18) / 2
    # The last term is the Jacobian of the logarithm.
    gains = log_spreads[0] - log_spreads[1:] - candidates[1:].mean(axis=1)
    best = gains.argmax()
    if gains[best] <= _MIN_GAIN:
        return values
    return standardise(signs[best] * np.log(signs[best] * values + shifts[best]))
