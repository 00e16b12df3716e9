"""How far a column's values lie from their marks, and the drift that brings them closest."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from aamrt_spark.learn.baseline import FARTHEST
from aamrt_spark.model.baseline import NO_DRIFT, Drift, Marks

# Rows beyond the outer marks cost little, however many they are, since they may be a new group.
_OUTSIDE, _MOST_OUTSIDE = 0.1, 0.3
_UNLIKE = 0.5  # the misfit of values that have nothing in common with their marks
_FEWEST_INSIDE = 10  # rows, or half of them
_CHANCE = 0.65
NEGLIGIBLE = 0.012


class Values(NamedTuple):
    """Sorted numbers, and the weight before each and after the last."""

    numbers: np.ndarray
    cumulative: np.ndarray

    @classmethod
    def of(cls, in_order: np.ndarray, weights: np.ndarray) -> "Values":
        return cls(in_order.clip(-FARTHEST, FARTHEST), np.append(0, np.cumsum(weights)))

    def share_to(self, points: np.ndarray | float) -> np.ndarray:
        return self.cumulative[np.searchsorted(self.numbers, points, "right")] / self.cumulative[-1]

    def at(self, shares: np.ndarray | float) -> np.ndarray:
        """Midway between the values on either side of each share."""
        above = np.searchsorted(self.cumulative, np.multiply(shares, self.cumulative[-1]) - 1e-9)
        return self.numbers.take([above - 1, above], mode="clip").mean(axis=0)


Part = tuple[Marks, Values]
"""One node's rows, then and now. Parts are compared by shape, so their sizes may have changed."""


def misfits(parts: Sequence[Part], drifts: Sequence[Drift]) -> np.ndarray:
    """For each drift, by what share of the values the moved marks are out, on average."""
    shifts, stretches = np.transpose([(d.shift, d.stretch) for d in drifts])[..., None]
    costs = []
    for marks, values in parts:
        then, now = np.array(marks.shares), values.share_to(shifts + stretches * marks.points)
        inside, was_inside = now[:, -1] - now[:, 0], then[-1] - then[0]
        shape = (now[:, 1:-1] - now[:, :1]) / inside.clip(1e-9)[:, None]
        off = np.abs(shape - (then[1:-1] - then[0]) / max(was_inside, 1e-9))
        cost = off.sum(axis=1) / max(1, len(then) - 2) + _OUTSIDE * (was_inside - inside).clip(
            0, _MOST_OUTSIDE
        )
        costs.append(np.where(_are_enough(inside, values), cost, _UNLIKE))
    return np.average(costs, axis=0, weights=[values.cumulative[-1] for _, values in parts])


def _are_enough(inside: np.ndarray, values: Values) -> np.ndarray:
    return inside >= min(0.5, _FEWEST_INSIDE / len(values.numbers))


def closest(parts: Sequence[Part], may_stretch: bool) -> Drift:
    """The shift, or the stretch from 0, of least misfit."""
    best = NO_DRIFT
    for is_first in (True, False):  # the second round leaves out what lies beyond the outer marks
        then, now = list[float](), list[float]()
        for marks, values in parts:
            shares = np.array(marks.shares)
            low, high = values.share_to(best(np.take(marks.points, [0, -1])))
            if not is_first and _are_enough(high - low, values) and shares[-1] > shares[0]:
                shares = low + (shares - shares[0]) / (shares[-1] - shares[0]) * (high - low)
            then += marks.points
            now += values.at(shares).tolist()
        shifts = np.subtract(now, then)
        drifts = [best]
        if may_stretch and (ratios := [b / a for a, b in zip(then, now, strict=True) if a * b > 0]):
            drifts += [Drift(0.0, float(ratio)) for ratio in (np.median(ratios), *ratios)]
        drifts += [Drift(float(shift)) for shift in (np.median(shifts), *shifts)]
        best = drifts[misfits(parts, drifts).argmin()]
    return best


def by_chance(n_then: int, n_now: int) -> float:
    """What chance alone may take off a misfit."""
    return max(NEGLIGIBLE, _CHANCE * math.sqrt(1 / n_then + 1 / n_now))
