"""Fit a finite mixture model by EM, choosing the number of components by BIC.

Within a component the smooth columns are Gaussian, with one covariance shared by all components,
and the categorical columns are independent. A cluster of another shape takes several components.
"""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.sparse import csr_array

from aamrt_spark.choose_k.kmeans import k_means_labels
from aamrt_spark.choose_k.points import leading_components

_MAX_STEPS = 30
_TOLERANCE = 3e-4  # log-likelihood per row
# BIC's penalty is too high for the many category probabilities, so they get AIC3's.
_PENALTY_PER_SHARE = 1.5
_RIDGE = 1e-3
_PSEUDO_COUNT = 0.5
_ROWS_PER_COMPONENT = 8


@dataclass(frozen=True)
class MixedRows:
    """Complete rows in few dimensions."""

    smooth: np.ndarray  # (n, d) centred
    indicators: np.ndarray  # (n, m) one-hot categories; all zero where missing
    owner: np.ndarray  # (m,) the column of each indicator, ascending

    @cached_property
    def compact_indicators(self) -> np.ndarray | csr_array:
        """The indicators in the form that multiplies fastest."""
        is_sparse = np.count_nonzero(self.indicators) < 0.1 * self.indicators.size
        return csr_array(self.indicators) if is_sparse else self.indicators

    def category_counts(self, memberships: np.ndarray) -> np.ndarray:
        """Rows (k, m) of each category in each component, counted by membership."""
        return memberships.astype(np.float32) @ self.compact_indicators

    def category_shares(self, counts: np.ndarray) -> np.ndarray:
        """Counts (k, m) as smoothed shares within their columns."""
        smoothed = counts + _PSEUDO_COUNT
        _, starts, sizes = np.unique(self.owner, return_index=True, return_counts=True)
        return smoothed / np.repeat(np.add.reduceat(smoothed, starts, axis=1), sizes, axis=1)


def fit_mixture(rows: MixedRows, max_components: int, rng: np.random.Generator) -> np.ndarray:
    """Memberships (k, n) of the mixture with the best BIC.

    Starting with too many components and removing the least useful, one at a time, avoids most
    of the poor optima that a fresh start at each size would meet.
    """
    n_rows, n_smooth = rows.smooth.shape
    n_start = min(max_components, max(2, n_rows // _ROWS_PER_COMPONENT))
    coordinates = np.hstack([rows.smooth, leading_components(rows.indicators, 40, rng)])
    labels = k_means_labels(coordinates, n_start, rng)
    memberships = (labels == np.unique(labels)[:, None]).astype(float)
    n_shares = len(rows.owner) - len(np.unique(rows.owner))
    penalty = (1 + n_smooth) * np.log(n_rows) / 2 + _PENALTY_PER_SHARE * n_shares

    best, best_score = memberships, -np.inf
    while True:
        memberships, log_likelihood = _run_em(rows, memberships)
        score = log_likelihood - penalty * len(memberships)
        if score > best_score:
            best, best_score = memberships, score
        if len(memberships) == 1:
            return best
        memberships = _without_least_useful(memberships)


def _run_em(rows: MixedRows, memberships: np.ndarray) -> tuple[np.ndarray, float]:
    """Expectation-maximisation. Returns memberships, and log-likelihood up to a constant."""
    n_rows, n_smooth = rows.smooth.shape
    scatter = rows.smooth.T @ rows.smooth
    previous = -np.inf
    for _ in range(_MAX_STEPS):
        sizes = memberships.sum(axis=1)
        means = memberships @ rows.smooth / sizes[:, None]
        covariance = (scatter - (means.T * sizes) @ means) / n_rows + _RIDGE * np.eye(n_smooth)
        precision = np.linalg.inv(covariance)
        slopes = means @ precision
        logits = slopes @ rows.smooth.T
        logits += (np.log(sizes / n_rows) - (slopes * means).sum(axis=1) / 2)[:, None]
        if len(rows.owner):
            shares = rows.category_shares(rows.category_counts(memberships))
            logits += np.log(shares, dtype=np.float32) @ rows.compact_indicators.T

        highest = logits.max(axis=0)
        logits -= highest
        # The floor keeps every membership positive, and clear of slow subnormal numbers.
        memberships = np.exp(np.maximum(logits, -50, out=logits), out=logits)
        totals = memberships.sum(axis=0)
        memberships /= totals
        shared = (precision * scatter).sum() + n_rows * np.linalg.slogdet(covariance)[1]
        log_likelihood = (highest + np.log(totals)).sum() - shared / 2
        if log_likelihood - previous < _TOLERANCE * n_rows:
            break
        previous = log_likelihood
    return memberships, float(log_likelihood)


def _without_least_useful(memberships: np.ndarray) -> np.ndarray:
    """Remove the component whose rows the others would explain at the least loss."""
    losses = -np.log(np.maximum(1 - memberships, 1e-15)).sum(axis=1)
    shares = memberships.mean(axis=1)
    losses += memberships.shape[1] * np.log(np.maximum(1 - shares, 1e-15))
    rest = np.delete(memberships, losses.argmin(), axis=0)
    return rest / rest.sum(axis=0)
