"""Choosing a column's easing, for the "auto" scale: limits for far values, and a curve for skew."""

from dataclasses import replace

import numpy as np

from aamrt_spark.model.targets import Easing

# The limits lie this many times the span of the middle 90% outside it: 4.1 deviations from the mean
# of a normal column. A far group stays apart there, and far values cannot outweigh the rest.
_FENCE = 0.75
_QUANTILES = np.linspace(0.01, 0.99, 197)  # the shape is judged without the extremes
# A skew up to the first is left alone, and one from the second is removed. Between them it is
# removed in part, so that a few rows more or less cannot change the result much.
_MILD_SKEW, _STRONG_SKEW = 0.75, 1.5
_WIDTHS = 60
_SHORT_SCALE, _LONG_SCALE = 7, 10  # steps
_USED_TOP = 0.02  # of the rows; a count starts at 0 or runs on, and has fewer at its top
_LARGEST = 1e150  # beyond this a column is refused when it is squared


def choose_easing(numbers: np.ndarray) -> Easing | None:
    """None for a flag, and where floats are too coarse. No number may be missing."""
    distinct = np.unique(numbers)
    if len(distinct) <= 2 or not _has_room(numbers):
        return None
    curve = _curve(numbers)
    low, high = _middle(curve.apply(numbers))
    # One step more, so that the 2 in a count of 0, 1 and 2 is not far.
    reach = _FENCE * (high - low) + np.diff(curve.apply(distinct)).min()
    with np.errstate(over="ignore"):
        limits = curve.invert(np.array([low - reach, high + reach])).clip(-_LARGEST, _LARGEST)
    return replace(curve, low=float(limits[0]), high=float(limits[1]))


def is_rating(numbers: np.ndarray) -> bool:
    """Whether they are the points of a short, even scale, and not a count with a thin tail."""
    distinct, counts = np.unique(numbers, return_counts=True)
    if not 2 < len(distinct) <= _LONG_SCALE + 1 or not _has_room(numbers):
        return False
    step = np.diff(distinct).min()
    steps = (distinct - distinct[0]) / step
    fades = counts[-1] < _USED_TOP * len(numbers)
    if (fades and distinct[0] == 0) or not np.allclose(steps, steps.round(), atol=0.01):
        return False
    # Scales start near 0, so the sizes 14, 15 and 17 are none.
    span = max(steps[-1], np.abs(distinct).max() / step)
    return bool(span.round() <= (_SHORT_SCALE if fades else _LONG_SCALE))


def wide_limits(numbers: np.ndarray) -> Easing:
    """For a bounded scale: they hold only a slip that the sample missed."""
    low, high = float(numbers.min()), float(numbers.max())
    return Easing(low - (high - low), high + (high - low))


def _has_room(numbers: np.ndarray) -> bool:
    """Whether floats can hold the column's differences."""
    low, high = _middle(numbers.clip(-_LARGEST, _LARGEST))
    size = max(abs(low), abs(high))
    return 1 / _LARGEST < size < _LARGEST and high - low > 1e-12 * size


def _middle(numbers: np.ndarray) -> tuple[float, float]:
    """The ends of the middle 90%. Where that is one value, also of the middle of the others."""
    low, high = np.quantile(numbers, [0.05, 0.95])
    if low == high and (others := numbers[numbers != low]).size:
        low, high = min(low, np.quantile(others, 0.25)), max(high, np.quantile(others, 0.75))
    return float(low), float(high)


def _curve(numbers: np.ndarray) -> Easing:
    """The mildest curve that brings the skew down far enough, with no limits yet."""
    straight = Easing(-_LARGEST, _LARGEST)
    low, high = _middle(straight.apply(numbers))
    reach = _FENCE * (high - low)
    values = np.quantile(straight.apply(numbers), _QUANTILES)
    # Far values are not skew: the limits deal with them.
    skew = float(_skew(values.clip(low - reach, high + reach)))
    if abs(skew) <= _MILD_SKEW:
        return straight
    sign = np.sign(skew)
    values = np.sort(sign * values)
    is_amount = np.quantile(values, 0.05) >= 0  # which is measured from 0, as with a logarithm
    wanted = np.interp(abs(skew), [_MILD_SKEW, _STRONG_SKEW], [_MILD_SKEW, 0])
    origins = [0.0, values[0]] if is_amount else [values[0]]
    for origin in origins:  # far from 0, as years are, a logarithm is straight
        distances = values[values > origin] - origin
        widths = np.geomspace(distances.max(), np.quantile(distances, 0.05) / 2, _WIDTHS)
        skews = _skew(np.arcsinh((values - origin) / widths[:, None]))
        if skews.min() <= max(wanted, _MILD_SKEW):
            break
    width = widths[np.argmax(skews <= max(wanted, skews.min()))]
    return replace(straight, origin=float(sign * origin) + 0.0, width=float(width))


def _skew(values: np.ndarray) -> np.ndarray:
    """Along the last axis."""
    centred = values - values.mean(axis=-1, keepdims=True)
    centred /= np.abs(centred).max(axis=-1, keepdims=True).clip(1e-300)
    return (centred**3).mean(axis=-1) / ((centred**2).mean(axis=-1) ** 1.5).clip(1e-300)
