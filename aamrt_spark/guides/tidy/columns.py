"""Preprocess columns, so that rounding, skew and zero inflation are not taken for clusters."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from aamrt_spark.guides.kmeans import count_distinct_rows
from aamrt_spark.guides.points import Points
from aamrt_spark.guides.tidy.rows import FEW_DISTINCT_ROWS
from aamrt_spark.guides.tidy.skew import standardise, unskew_column
from aamrt_spark.prepare.valley import MIN_DISTINCT_FOR_VALLEY, has_valley

# Beside the widest column, one with less than this share of its variance cannot shape a tree.
NEGLIGIBLE_VARIANCE = 1e-3
# Noise of this many grid steps is the least that leaves no valley between two rounded values.
JITTER = 0.4
# A column lies on a grid if most of its rows hold values too common for chance.
COMMON_ROWS = 10
COMMON_SHARE = 0.01
# Neighbouring steps that differ by more than rounding, on a log scale, show a stretched grid.
MIN_STRETCH = 0.02
# A logarithm makes no step this many times its neighbours, so such a gap is real.
REAL_GAP = 3
# A spike is a value this many times as common as any other, or as its neighbour at an end: more
# than the mode of a count ever is.
SPIKE_RATIO = 3
# A spike with this share of the rows would take a Gaussian of its own, so it is read as a category.
HEAVY_SPIKE = 0.15


@dataclass(frozen=True)
class Columns:
    """The mixture model's input: continuous ("smooth") columns and categorical ones."""

    smooth: np.ndarray  # (n, a) standardised; NaN is missing
    has_valley: np.ndarray  # (a,) whether the column is multimodal by itself
    codes: np.ndarray  # (n, b) categories; -1 is missing
    sources: list[int]  # (a + b,) positions in the points, numeric ones first


def reshape_columns(points: Points, rng: np.random.Generator) -> Columns:
    """Sort the columns into smooth and categorical ones, leaving out those without weight."""
    numeric_variances = np.array([_variance(column) for column in points.numeric.T])
    nominal_variances = points.nominal_factors * [_gini(column) for column in points.nominal.T]
    floor = NEGLIGIBLE_VARIANCE * max([0.0, *numeric_variances, *nominal_variances])

    n_exact = _count_exact_rows(points.numeric[:, numeric_variances > floor])
    smooth, valleys = [], []
    smooth_sources: list[int] = []
    code_sources = (len(numeric_variances) + np.flatnonzero(nominal_variances > floor)).tolist()
    codes = list(points.nominal.T[nominal_variances > floor])
    for source in np.flatnonzero(numeric_variances > floor).tolist():
        column = points.numeric[:, source]
        observed = ~np.isnan(column)
        values, is_smooth, is_multimodal = _reshape(column[observed], n_exact, rng)
        filled = np.full(len(column), np.nan if is_smooth else -1)
        filled[observed] = values
        (smooth_sources if is_smooth else code_sources).append(source)
        if is_smooth:
            smooth.append(filled)
            valleys.append(is_multimodal)
        else:
            codes.append(filled)
    return Columns(
        smooth=np.array(smooth, dtype=float).reshape(-1, len(points)).T,
        has_valley=np.array(valleys, dtype=bool),
        codes=np.array(codes, dtype=int).reshape(-1, len(points)).T,
        sources=smooth_sources + code_sources,
    )


def _reshape(
    values: np.ndarray, n_exact: int, rng: np.random.Generator
) -> tuple[np.ndarray, bool, bool]:
    """The new values, whether they are smooth (or else codes), and whether they have a valley."""
    distinct, own, counts = np.unique(values, return_inverse=True, return_counts=True)
    if len(distinct) <= 2:
        return own, False, False
    if len(distinct) == n_exact:
        return standardise(values), True, False

    distinct = _even_grid(distinct, counts)
    values = distinct[own]
    is_spike = _is_spike(distinct, counts, values.std())
    in_spike = is_spike[own]
    step = _rounding_step(distinct, counts)
    smooth = standardise(values + rng.normal(0, JITTER * step, len(values)))
    is_multimodal = len(distinct) >= MIN_DISTINCT_FOR_VALLEY and has_valley(
        unskew_column(standardise(smooth[~in_spike]))
    )
    if in_spike.mean() >= HEAVY_SPIKE and not is_multimodal:
        codes = np.searchsorted(np.quantile(values[~in_spike], [1 / 3, 2 / 3]), values)
        codes[in_spike] = 3 + np.searchsorted(distinct[is_spike], values[in_spike])
        return codes, False, False
    return smooth, True, is_multimodal


def _count_exact_rows(values: np.ndarray) -> int:
    """The number of distinct rows if the table only repeats a few, or else 0.

    A column that tells all of them apart is exact, not rounded.
    """
    if values.shape[1] < 2:
        return 0
    count = count_distinct_rows(np.nan_to_num(values))
    return count if count <= min(FEW_DISTINCT_ROWS, len(values) / 2) else 0


def _is_spike(distinct: np.ndarray, counts: np.ndarray, deviation: float) -> np.ndarray:
    """Per distinct value, whether rows pile up on it: a default, a floor such as 0, or a cap."""
    is_spike = counts >= SPIKE_RATIO * np.sort(counts)[-2]
    if len(distinct) >= MIN_DISTINCT_FOR_VALLEY:
        is_spike[0] |= counts[0] >= SPIKE_RATIO * counts[1]
        # A pile far above the other values is no cap, but a group.
        is_cap = distinct[-1] - distinct[-2] < deviation
        is_spike[-1] |= is_cap and counts[-1] >= SPIKE_RATIO * counts[-2]
    return is_spike


def _rounding_step(distinct: np.ndarray, counts: np.ndarray) -> float:
    """The grid that values are rounded to, or heaped on, as ages are on multiples of five."""
    if counts.max() == 1:
        return 0.0
    neighbours = np.maximum(counts[:-2], counts[2:])
    heaps = distinct[1:-1][counts[1:-1] >= 2 * neighbours + 6]
    return float(np.median(np.diff(heaps if len(heaps) >= 5 else distinct)))


def _even_grid(distinct: np.ndarray, counts: np.ndarray) -> np.ndarray:
    """The distinct values, evenly spaced again if they are counts stretched by logs or ranks."""
    gaps = np.diff(distinct)
    is_common = counts >= max(COMMON_ROWS, COMMON_SHARE * counts.sum())
    steps = gaps[is_common[:-1] & is_common[1:]]
    if len(steps) < 2 or counts[is_common].sum() < counts.sum() / 2:
        return distinct
    if np.median(np.abs(np.diff(np.log(steps)))) < MIN_STRETCH:
        return distinct
    # A gap far wider than those on both sides is real, and keeps its proportion.
    padded = np.pad(gaps, 1)
    ratios = gaps / np.maximum(padded[:-2], padded[2:])
    return np.concatenate([[0], np.cumsum(np.where(ratios > REAL_GAP, ratios, 1))])


def _variance(column: np.ndarray) -> float:
    observed = column[~np.isnan(column)]
    return float(observed.var()) if len(observed) and np.ptp(observed) > 0 else 0.0


def _gini(column: np.ndarray) -> float:
    counts = np.bincount(column[column >= 0])
    return float(1 - (counts**2).sum() / counts.sum() ** 2) if len(counts) else 0.0
