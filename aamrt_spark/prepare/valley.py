"""Evidence that the density along a line dips between two peaks."""

from __future__ import annotations

import numpy as np
from scipy.special import xlogy

# A valley must fall below this share of the lower peak, so that a large sample cannot make a
# ripple significant.
DEPTH = 0.75
# Fewer distinct values than this form a scale, such as a rating, whose dips are not clusters.
MIN_DISTINCT_FOR_VALLEY = 8
OWN_VALLEY_SCORE = 3.0

_N_BINS = 96
_WINDOW_BINS = np.array([4, 6, 9, 14, 22])[:, None]
# Narrow windows make more comparisons, and so more chance dips: their scores are penalised.
_PENALTIES = np.array([0.7, 0.45, 0.2, 0.0, 0.0])[:, None]
_STARTS = np.clip(np.arange(_N_BINS) - _WINDOW_BINS // 2, 0, _N_BINS)
_STOPS = np.clip(np.arange(_N_BINS) - _WINDOW_BINS // 2 + _WINDOW_BINS, 0, _N_BINS)


def has_valley(values: np.ndarray) -> bool:
    """Test the whole range for small distant modes, and trimmed ranges in case of long tails."""
    ordered = np.sort(values)
    return any(
        valley_score(ordered, ordered[trimmed], ordered[-1 - trimmed]) > OWN_VALLEY_SCORE
        for trimmed in {0, len(ordered) // 500, len(ordered) // 40}
    )


def is_multimodal(numbers: np.ndarray) -> bool:
    """`has_valley` for a column as stored, whose rounding and commonest value make no peaks."""
    distinct, own, counts = np.unique(numbers, return_inverse=True, return_counts=True)
    if len(distinct) < MIN_DISTINCT_FOR_VALLEY:
        return False
    gaps = np.diff(distinct / 2)
    steps = np.maximum(
        np.minimum(np.append(gaps, np.inf), np.append(np.inf, gaps)), np.median(gaps)
    )
    spread = numbers / 2 + steps[own] * np.random.default_rng(0).normal(0, 0.6, len(numbers))
    return has_valley(spread[counts[own] <= 3 * np.sort(counts)[-2]])


def valley_score(
    values: np.ndarray, low: float, high: float, margin: float = 0.0, depth: float = DEPTH
) -> float:
    """The z-score of the clearest valley in [low, high]; negative when none is deep enough.

    Windows of several widths slide over a histogram. Each is compared with the lower of the
    fullest windows to its left and right. `margin` is the share of the range, at either end,
    that may hold peaks but no valley.
    """
    if not high > low:
        return 0.0
    inside = values[(values >= low) & (values <= high)]
    bins = np.minimum(((inside - low) / (high - low) * _N_BINS).astype(int), _N_BINS - 1)
    cumulative = np.concatenate([[0], np.bincount(bins, minlength=_N_BINS).cumsum()])
    counts = cumulative[_STOPS] - cumulative[_STARTS]
    left_peak = np.maximum.accumulate(counts, axis=1)
    right_peak = np.maximum.accumulate(counts[:, ::-1], axis=1)[:, ::-1]
    skipped = int(margin * _N_BINS)
    middle = np.s_[:, skipped : _N_BINS - skipped]
    scores = _signed_root_deviance(counts[middle], np.minimum(left_peak, right_peak)[middle], depth)
    return float((scores - _PENALTIES).max())


def _signed_root_deviance(valley: np.ndarray, peak: np.ndarray, depth: float) -> np.ndarray:
    """Signed root of the binomial deviance against `valley = depth * peak`."""
    expected_peak = np.maximum(valley + peak, 1) / (1 + depth)
    expected_valley = depth * expected_peak
    deviance = 2 * (xlogy(peak, peak / expected_peak) + xlogy(valley, valley / expected_valley))
    return np.sign(depth * peak - valley) * np.sqrt(np.maximum(deviance, 0))
