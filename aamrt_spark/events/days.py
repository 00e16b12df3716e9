"""The days that a log covers, and the ends of its weeks, months and quarters."""

from datetime import date, timedelta
from typing import Any

import numpy as np

from aamrt_spark.model.errors import AamrtError, suggestion

EPOCH = date(1970, 1, 1)
PERIODS = ("week", "month", "quarter")
_MAX_PERIODS = 500  # the most SELECTs that SQLite takes in a UNION
_LONG_SILENCE = 31  # days
_STRAY_RATIO = 500


def day_of(number: int) -> date:
    """Days since 1970, held within the years that Python has."""
    return date.fromordinal(min(max(1, EPOCH.toordinal() + int(number)), date.max.toordinal()))


def last_true_day(days: np.ndarray, counts: np.ndarray) -> int:
    """Of sorted days with their lines, the last before any that stray.

    Those follow a silence that is long, twice any before it, and in which hundreds of lines were
    due for each that comes after.
    """
    total = np.cumsum(counts)
    low, middle, high = np.searchsorted(total, np.array([0.25, 0.5, 0.75]) * total[-1])
    rate = counts[low : high + 1].sum() / (days[high] - days[low] + 1)
    gaps = np.diff(days)
    for i in middle + np.flatnonzero(gaps[middle:] > _LONG_SILENCE):
        is_unusual = gaps[i] > 2 * gaps[low:i].max(initial=0)
        if is_unusual and gaps[i] * rate >= _STRAY_RATIO * (total[-1] - total[i]):
            return int(days[i])
    return int(days[-1])


def period_ends(every: Any, first: date, last: date) -> list[date]:
    """From `first` to `last`, both included. A week ends on Sunday."""
    if every not in PERIODS:
        raise AamrtError(f"every={every!r} is not known. {suggestion(every, PERIODS)}")

    def is_end(day: date) -> bool:
        if every == "week":
            return day.isoweekday() == 7
        return (day + timedelta(1)).day == 1 and (every == "month" or day.month % 3 == 0)

    if last < first:
        raise AamrtError(f"There are no days from {first} to {last}. Check `since` and `as_of`.")
    days = (first + timedelta(n) for n in range((last - first).days + 1))
    ends = list(filter(is_end, days))
    if not ends:
        raise AamrtError(
            f"No {every} ends from {first} to {last}. Give a shorter `every` or earlier `since`."
        )
    if len(ends) > _MAX_PERIODS:
        raise AamrtError(
            f"There are {len(ends):,} {every}s from {first} to {last}, and the limit is "
            f"{_MAX_PERIODS}. Give a longer period, or `since='{ends[-_MAX_PERIODS]}'`."
        )
    return ends
