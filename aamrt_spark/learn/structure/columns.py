"""Reshape single columns, so that rounding, skew and a heap of zeros do not pass for clusters."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from aamrt_spark.learn.structure.points import Points
from aamrt_spark.learn.structure.valley import valley_score

# Beside the widest column, one with less than this share of its variance cannot shape a tree.
NEGLIGIBLE_VARIANCE = 1e-3
# Noise of this many grid steps makes rounded values smooth.
JITTER = 0.4
# A spike is a value this many times as common as the next commonest.
SPIKE_RATIO = 3
# A column with this share of its rows in a spike is read as categories.
HEAVY_SPIKE = 0.15
# Fewer distinct values than this form a scale, such as a rating, whose dips are not clusters.
MIN_DISTINCT_FOR_VALLEY = 8
OWN_VALLEY_SCORE = 2.5
# Offsets for the logarithm, in standard deviations.
_LOG_OFFSETS = np.geomspace(3, 1e-4, 10)[:, None]


@dataclass(frozen=True)
class Columns:
    """A table as the mixture sees it."""

    smooth: np.ndarray  # (n, a) standardised; NaN is missing
    has_valley: np.ndarray  # (a,) whether the column is multimodal by itself
    codes: np.ndarray  # (n, b) categories; -1 is missing


def reshape_columns(points: Points, rng: np.random.Generator) -> Columns:
    """Sort the columns into smooth and categorical ones, leaving out those without weight."""
    numeric_variances = np.array([_variance(column) for column in points.numeric.T])
    nominal_variances = points.nominal_factors * [_gini(column) for column in points.nominal.T]
    floor = NEGLIGIBLE_VARIANCE * max([0.0, *numeric_variances, *nominal_variances])

    smooth, has_valley = [], []
    codes = list(points.nominal.T[nominal_variances > floor])
    for column in points.numeric.T[numeric_variances > floor]:
        observed = ~np.isnan(column)
        values, is_smooth, is_multimodal = _reshape(column[observed], rng)
        filled = np.full(len(column), np.nan if is_smooth else -1)
        filled[observed] = values
        if is_smooth:
            smooth.append(filled)
            has_valley.append(is_multimodal)
        else:
            codes.append(filled)
    return Columns(
        smooth=np.array(smooth, dtype=float).reshape(-1, len(points)).T,
        has_valley=np.array(has_valley, dtype=bool),
        codes=np.array(codes, dtype=int).reshape(-1, len(points)).T,
    )


def _reshape(values: np.ndarray, rng: np.random.Generator) -> tuple[np.ndarray, bool, bool]:
    """The new values, whether they are smooth (or else codes), and whether they have a valley."""
    distinct, counts = np.unique(values, return_counts=True)
    if len(distinct) <= 2:
        return np.searchsorted(distinct, values), False, False

    runner_up, commonest = np.sort(counts)[-2:]
    in_spike = (values == distinct[counts.argmax()]) & (commonest >= SPIKE_RATIO * runner_up)
    step = np.median(np.diff(distinct)) if commonest > 1 else 0.0
    smooth = _unskew(values + rng.normal(0, JITTER * step, len(values)))
    is_multimodal = len(distinct) >= MIN_DISTINCT_FOR_VALLEY and _is_multimodal(smooth[~in_spike])
    if in_spike.mean() >= HEAVY_SPIKE and not is_multimodal:
        thirds = np.searchsorted(np.quantile(values[~in_spike], [1 / 3, 2 / 3]), values)
        return np.where(in_spike, 0, 1 + thirds), False, False
    return smooth, True, is_multimodal


def _unskew(values: np.ndarray) -> np.ndarray:
    """The values or a shifted logarithm of them, whichever is most nearly normal, standardised."""
    shifted = (values - values.min()) / values.std()
    # The rows are in random order, so the first thousand are a sample.
    logs = np.log(shifted[:1000] + _LOG_OFFSETS)
    if np.ptp(shifted[:1000]) > 0:
        gains = np.log(shifted[:1000].std() / logs.std(axis=1)) - logs.mean(axis=1)
        if gains.max() > 0.05:
            shifted = np.log(shifted + _LOG_OFFSETS[gains.argmax()])
    return (shifted - shifted.mean()) / shifted.std()


def _is_multimodal(values: np.ndarray) -> bool:
    """Look at the whole range for small far groups, and at the bulk in case tails dwarf it."""
    ordered = np.sort(values)
    return any(
        valley_score(ordered, ordered[trimmed], ordered[-1 - trimmed]) > OWN_VALLEY_SCORE
        for trimmed in {0, len(ordered) // 500, len(ordered) // 40}
    )


def _variance(column: np.ndarray) -> float:
    observed = column[~np.isnan(column)]
    return float(observed.var()) if len(observed) and np.ptp(observed) > 0 else 0.0


def _gini(column: np.ndarray) -> float:
    counts = np.bincount(column[column >= 0])
    return float(1 - (counts**2).sum() / counts.sum() ** 2) if len(counts) else 0.0
