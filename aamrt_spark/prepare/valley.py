"""Evidence that the density along a line dips between two peaks."""

import numpy as np
from scipy.special import xlogy

# A valley must fall below this share of the lower peak, so that a large sample cannot make a
# ripple significant.
_DEPTH = 0.75
CLEAR_VALLEY = 2.8  # a z-score that chance passes once in 400 times
BLUR = 0.5  # noise of so many steps leaves no valley between two values a step apart
# A heap is a value this many times as common as its neighbours: more than the mode of a count is.
_HEAP = 3
_COMMON = 0.02  # of the rows: a value with so many is no chance repeat

_N_BINS = 96
_WINDOW_BINS = np.array([4, 6, 9, 14, 22])[:, None]
# Narrow windows make more comparisons, and so more chance dips: their scores are penalised.
_PENALTIES = np.array([0.7, 0.45, 0.2, 0.0, 0.0])[:, None]
_STARTS = np.clip(np.arange(_N_BINS) - _WINDOW_BINS // 2, 0, _N_BINS)
_STOPS = np.clip(np.arange(_N_BINS) - _WINDOW_BINS // 2 + _WINDOW_BINS, 0, _N_BINS)


def step_of(numbers: np.ndarray) -> float:
    """The widest gap that a column owes to repeated values, and not to groups.

    That is the grid to which it is rounded, or the distance from a heap, such as 0, to the rest.
    """
    distinct, counts = np.unique(numbers, return_counts=True)
    if len(distinct) < 2:
        return 0.0
    gaps, mode = np.diff(distinct), counts.argmax()
    is_common = counts > max(1, _COMMON * len(numbers))
    nearest = np.minimum(np.append(gaps, np.inf), np.append(np.inf, gaps))
    step = nearest[is_common].max(initial=np.median(gaps))
    beside = np.pad(counts, 1)[[mode, mode + 2]].max()
    if is_common[mode] and counts[mode] >= _HEAP * beside:
        step = max(step, abs(np.median(numbers[numbers != distinct[mode]]) - distinct[mode]))
    return float(step)


def is_multimodal(numbers: np.ndarray) -> bool:
    """Whether a column has two peaks that are due neither to rounding nor to a heap."""
    extent = np.abs(numbers).max() or 1.0  # so that no difference overflows
    scaled = numbers / extent
    blurred = scaled + np.random.default_rng(0).normal(0, BLUR * step_of(scaled), len(scaled))
    return valley_score(blurred, blurred.min(), blurred.max()) > CLEAR_VALLEY


def valley_score(values: np.ndarray, low: float, high: float, margin: float = 0.0) -> float:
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
    scores = _signed_root_deviance(counts[middle], np.minimum(left_peak, right_peak)[middle])
    return float((scores - _PENALTIES).max())


def _signed_root_deviance(valley: np.ndarray, peak: np.ndarray) -> np.ndarray:
    """Signed root of the binomial deviance against `valley = _DEPTH * peak`."""
    expected_peak = np.maximum(valley + peak, 1) / (1 + _DEPTH)
    expected_valley = _DEPTH * expected_peak
    deviance = 2 * (xlogy(peak, peak / expected_peak) + xlogy(valley, valley / expected_valley))
    return np.sign(_DEPTH * peak - valley) * np.sqrt(np.maximum(deviance, 0))
