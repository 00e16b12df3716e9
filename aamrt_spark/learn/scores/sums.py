"""Which terms to add up: related ones, whose sum tells much about all the columns.

As a questionnaire's scale is built, a sum starts from one term, and takes in turn the term that
makes it most reliable (Cronbach's alpha). All is worked out from covariances.
"""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from aamrt_spark.model.features import MAX_TERMS, Term
from aamrt_spark.prepare.relevance import MANY_FLAGS
from aamrt_spark.prepare.terms import is_flag

_MOST_TERMS = 8  # but in a plain count
_STARTS, _FINALISTS = 48, 6
_LEAST_ALPHA = 0.05
_HEAVIEST = 3  # of a term's weights
_RIDGE = 0.1
_OWED_TO_TICKS = 0.8  # of what boxes share with the count of all; the rest may be a broad theme


def worth(gain: np.ndarray | float, n_terms: int) -> np.ndarray | float:
    """A sum must gain about 1.5% more to be twice as long."""
    return gain / n_terms**0.02


class _Spread(NamedTuple):
    """For each growing sum: its variance under a matrix, and its covariance with each term."""

    matrix: np.ndarray
    variances: np.ndarray
    covariances: np.ndarray

    @classmethod
    def of(cls, matrix: np.ndarray, starts: np.ndarray) -> "_Spread":
        return cls(matrix, matrix.diagonal()[starts], matrix[starts])

    def with_each(self, signs: np.ndarray) -> np.ndarray:
        """(sums, terms): the variance once a term is added."""
        added = 2 * signs * self.covariances + self.matrix.diagonal()
        return (self.variances[:, None] + added).clip(1e-9)

    def adding(self, terms: np.ndarray, signs: np.ndarray) -> "_Spread":
        own = self.covariances[np.arange(len(terms)), terms]
        variances = self.variances + 2 * signs * own + self.matrix.diagonal()[terms]
        covariances = self.covariances + signs[:, None] * self.matrix[terms]
        return _Spread(self.matrix, variances, covariances)


class Sums:
    """`points` is (rows, terms), and `targets` (rows, channels) in the error's units."""

    def __init__(self, terms: Sequence[Term], points: np.ndarray, targets: np.ndarray) -> None:
        self._are_flags = np.array([is_flag(term) for term in terms])
        self._columns = np.unique([term.feature.name for term in terms], return_inverse=True)[1]
        self._steps = 1 + self._are_flags  # so that a flag counts about as much as bands do
        centred = (points - points.mean(axis=0)) * self._steps
        crossed = centred.T @ targets
        # A sum w explains (w'·told·w) / (w'·within·w) of the error, by regression.
        self._within, self._told = centred.T @ centred, crossed @ crossed.T
        self._related = _apart_from_ticks(self._within, self._are_flags)

    def likely(self) -> Iterator[np.ndarray]:
        """A few, each as a whole weight for every term."""
        worths, signs = self._grown()
        found = {}
        for own in signs[np.argsort(-worths, kind="stable")[: np.count_nonzero(worths)]]:
            weights = own * own[np.flatnonzero(own)[0]] * self._steps
            found[weights.tobytes()] = weights // np.gcd.reduce(weights)
        return iter([*found.values()][:_FINALISTS])

    def reweighted(self, weights: np.ndarray) -> Iterator[np.ndarray]:
        """With more weight for the terms that tell more."""
        chosen = np.flatnonzero(weights)
        scale = np.outer(self._steps[chosen], self._steps[chosen])
        within, told = (each[np.ix_(chosen, chosen)] / scale for each in (self._within, self._told))
        best = np.linalg.solve(within + _RIDGE * np.diag(within.diagonal()), told @ weights[chosen])
        for heaviest in range(2, _HEAVIEST + 1) if len(chosen) <= _MOST_TERMS else ():
            own = np.zeros_like(weights)
            own[chosen] = np.round(best / np.abs(best).max() * heaviest)
            if np.count_nonzero(own) > 1:
                yield own // np.gcd.reduce(own)

    def _grown(self) -> tuple[np.ndarray, np.ndarray]:
        """From each start, what its sum is worth at its best size, and each term's sign in that.

        A flag starts two sums, of which one is a plain count.
        """
        flags, columns, own = self._are_flags, self._columns, self._related.diagonal()
        alone = self._told.diagonal() / self._within.diagonal().clip(1e-9)
        starts = np.argsort(-alone, kind="stable")[:_STARTS]
        is_count = np.arange(len(starts) + flags[starts].sum()) >= len(starts)
        starts = np.concatenate([starts, starts[flags[starts]]])
        lines, signs = np.arange(len(starts)), np.eye(len(columns), dtype=int)[starts]
        related, within, told = (
            _Spread.of(matrix, starts) for matrix in (self._related, self._within, self._told)
        )
        is_free = (columns != columns[starts, None]) & (own > 1e-6) & (flags | ~is_count[:, None])
        best, worths, alphas = signs.copy(), np.zeros(len(starts)), np.zeros(len(starts))
        for size in range(2, MAX_TERMS + 1):
            sign = np.where((related.covariances < 0) & ~is_count[:, None], -1, 1)
            apart = (np.abs(signs) @ own)[:, None] + own
            after = size / (size - 1) * (1 - apart / related.with_each(sign))
            added = np.where(is_free, after, -np.inf).argmax(axis=1)
            at = lines, added
            # A flag must add to the reliability, or a count would end as that of all boxes.
            least = np.maximum(alphas * flags[added], _LEAST_ALPHA)
            goes_on = is_free[at] & (after[at] > least) & (is_count | (size <= _MOST_TERMS))
            if not goes_on.any():
                break
            is_free &= goes_on[:, None] & (columns != columns[added, None])
            signs[at] += sign[at] * goes_on
            related, within, told = (s.adding(added, sign[at]) for s in (related, within, told))
            alphas = np.maximum(alphas, after[at])
            now = worth(goes_on * told.variances / within.variances.clip(1e-9), size)
            best[now > worths], worths = signs[now > worths], np.maximum(worths, now)
        return worths, best


def _apart_from_ticks(within: np.ndarray, are_boxes: np.ndarray) -> np.ndarray:
    """The covariances among rows that tick equally many boxes. All boxes are related otherwise."""
    with_count = within @ are_boxes
    variance = with_count @ are_boxes
    if are_boxes.sum() < MANY_FLAGS or variance <= within.diagonal() @ are_boxes:
        return within
    return within - _OWED_TO_TICKS * np.outer(with_count, with_count) / variance
