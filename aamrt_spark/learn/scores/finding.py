"""`scores="auto"`: a trial tree on some rows, with a sum tried beside the columns at each node."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from aamrt_spark.binning.bins import score_bins
from aamrt_spark.guides.kmeans import k_means, within_error
from aamrt_spark.learn.scores.binned import rows_with
from aamrt_spark.learn.scores.sums import Sums, worth
from aamrt_spark.model.features import Feature, Term
from aamrt_spark.model.scores import points_of, score_of
from aamrt_spark.numeric.kernels import bin_sums, group_indicator
from aamrt_spark.prepare.scores import MARGIN
from aamrt_spark.prepare.terms import terms_of, weighted
from aamrt_spark.sampling.draw import few_rows, spaced_rows
from aamrt_spark.sampling.resamples import rows_by_weight
from aamrt_spark.tree.geometry import deviations
from aamrt_spark.tree.grower import grow_below
from aamrt_spark.tree.limits import Limits
from aamrt_spark.tree.plainness import NEAR_EQUAL
from aamrt_spark.tree.rows import RowsInMemory
from aamrt_spark.tree.splitter import Splitter

_GOOD_ENOUGH = 0.88  # of what k-means explains: plain rules that reach it stay plain
_WORTHWHILE = 0.04  # of what the plain tree explains, by which the one with scores must be better
_TRIAL = Limits(max_leaves=5, max_depth=4, min_leaf=0.02)
_SURE = 2  # standard errors, in each half
_NODES = 7  # at which a sum is tried
_FEWEST_ROWS, _ENOUGH_ROWS = 100, 5000


def found_scores(
    sample: RowsInMemory, features: Sequence[Feature], has_themes: bool
) -> list[tuple[Term, ...]]:
    """Each one's terms, from those `features`, with the most telling first."""
    most = few_rows(sample.block.encoding.n_values)  # a rare theme needs them all
    plain = _some_rows(sample, most if has_themes else min(most, _ENOUGH_ROWS))
    if len(plain.block) < _FEWEST_ROWS:
        return []
    if has_themes:  # too many of which are about as strong for one small tree to judge them
        return _Trial(plain, features, replace(_TRIAL, peels=True)).grown().scores
    without = _explained(plain)
    if not 0 < without < _GOOD_ENOUGH * _k_means_explained(plain, _TRIAL.max_leaves):
        return []
    trial = _Trial(plain, features, _TRIAL).grown()
    is_worthwhile = trial.scores and _explained(trial.rows) >= (1 + _WORTHWHILE) * without
    return trial.scores if is_worthwhile else []


def _explained(rows: RowsInMemory) -> float:
    return grow_below({}, rows, _TRIAL).explained(rows.criterion)


def _k_means_explained(rows: RowsInMemory, size: int) -> float:
    points = deviations(rows.block, rows.criterion)
    total = within_error(points, np.zeros(len(points)))
    return 1 - k_means(points, size, 0, n_starts=3).inertia_ / (total or 1.0)


def _some_rows(sample: RowsInMemory, most: int) -> RowsInMemory:
    """Repeated by their weights. In order of their distance from the mean, so that the order of
    the table's columns has no part in which are taken, or in which half they fall.
    """
    block = sample.block
    assert block.table is not None
    rows = np.arange(len(block))
    if block.weights is not None:
        rows = rows_by_weight(block.weights, block.encoding)
    rows = rows[spaced_rows(len(rows), 4 * most)]
    distances = np.square(deviations(block.take(rows), sample.criterion)).sum(axis=1).round(9)
    rows = rows[np.argsort(distances, kind="stable")[spaced_rows(len(rows), most)]]
    taken = replace(block.take(rows), weights=None, table=block.table.take(rows))
    return RowsInMemory(taken, sample.criterion)


class _Trial:
    def __init__(self, rows: RowsInMemory, features: Sequence[Feature], limits: Limits) -> None:
        self.rows, self.scores, self._limits = rows, list[tuple[Term, ...]](), limits
        pairs = [
            (t, column) for column in map(rows.block.column, features) for t in terms_of(column)
        ]
        self._terms = [term for term, _ in pairs]
        self._points = np.array([points_of(*pair) for pair in pairs], float).T
        self._targets = deviations(rows.block, rows.criterion)

    def grown(self) -> "_Trial":
        leaves = [np.arange(len(self.rows.block))]
        for _ in range(_NODES):
            if leaves:
                leaves.sort(key=self._error)
                leaves += self._split(leaves.pop())
        return self

    def _error(self, members: np.ndarray) -> float:
        return float(self._targets[members].var(axis=0).sum() * len(members))

    def _split(self, members: np.ndarray) -> list[np.ndarray]:
        """By a new score, if one clearly beats the columns and the scores so far."""
        if len(members) < _FEWEST_ROWS or len(self._terms) < 2:
            return []
        if not (best := self._splitter(members).best()):
            return []
        weights, gain = self._best_sum(members)
        if gain > (1 + MARGIN) * best.gain and self._holds_up(members):
            self._add(weights, members)
            best = self._splitter(members).best() or best
        left = self.rows.block.goes_left(best.cut, members)
        return [members[left], members[~left]]

    def _holds_up(self, members: np.ndarray) -> bool:
        """Whether a sum that each half chooses beats, on the other, the feature that it chooses."""
        own = rival = 0.0
        halves = members[::2], members[1::2]
        for choosing, judging in (halves, halves[::-1]):
            weights, best = self._best_sum(choosing, 0.5)[0], self._splitter(choosing, 0.5).best()
            if not self._are_related(weights, judging):
                return False
            own += self._gains(weights, judging, 0)[self._gains(weights, choosing, 0.5).argmax()]
            rival += self._splitter(judging, 0).gain_of(best.cut) if best else 0.0
        return own > (1 + MARGIN) * rival

    def _are_related(self, weights: np.ndarray, members: np.ndarray) -> bool:
        """Beyond chance. Among unrelated columns a sum is as good as any, and may win by luck."""
        points = self._points[np.ix_(members, weights != 0)] * weights[weights != 0]
        by_chance = 1 + _SURE * (2 / len(members)) ** 0.5
        return bool(points.sum(axis=1).var() > by_chance * points.var(axis=0).sum())

    def _best_sum(self, members: np.ndarray, share: float = 1.0) -> tuple[np.ndarray, float]:
        """Each term's weight, and the gain. The members are that `share` of their node's."""
        sums = Sums(self._terms, self._points[members], self._targets[members])

        def judged(weights: np.ndarray, price: float = 0.0) -> tuple[float, float, np.ndarray]:
            gain = float(self._gains(weights, members, share).max())
            return float(worth(gain, int(np.count_nonzero(weights)))) * (1 - price), gain, weights

        if not (found := list(map(judged, sums.likely()))):
            return np.zeros(len(self._terms), int), 0.0
        plain = max(found, key=lambda each: each[0])
        others = [judged(own, NEAR_EQUAL) for own in sums.reweighted(plain[2])]
        _, gain, weights = max([plain, *others], key=lambda each: each[0])
        return weights, gain

    def _splitter(self, members: np.ndarray, share: float = 1.0) -> Splitter:
        block, gains = self.rows.block, self._limits.gains(self.rows.criterion)
        histogram = bin_sums(block, members, block.histogram_values[members])
        return Splitter(histogram, gains, share * self._limits.min_leaf * len(block))

    def _gains(self, weights: np.ndarray, members: np.ndarray, share: float) -> np.ndarray:
        """Of a cut after each total."""
        chosen, values = np.flatnonzero(weights), self.rows.block.histogram_values
        totals = (self._points[:, chosen] @ weights[chosen]).astype(int)
        totals -= totals.min()
        left = (group_indicator(totals[members], totals.max() + 1) @ values[members]).cumsum(axis=0)
        smaller = np.minimum(left[:, 0], len(members) - left[:, 0])
        gains = self._limits.gains(self.rows.criterion).gains(left, left[-1])
        return np.where(smaller >= share * self._limits.min_leaf * len(values), gains, 0.0)

    def _add(self, weights: np.ndarray, members: np.ndarray) -> None:
        chosen = np.flatnonzero(weights)
        points = self._points[np.ix_(members, chosen)]
        told = np.corrcoef(points.T, points @ weights[chosen])[-1, :-1].round(9)
        if (np.sign(weights).sum() or told[np.abs(told).argmax()]) < 0:
            weights, told = -weights, -told
        order = chosen[np.argsort(-told, kind="stable")]
        self.scores.append(tuple(weighted(self._terms[i], int(weights[i])) for i in order))
        self.rows = rows_with(self.rows, [score_bins(score_of("", self.scores[-1]))])
