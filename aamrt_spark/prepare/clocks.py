"""Hours, weekdays and months, which wrap around, and the other parts of a calendar.

A circle is cut open at its *seam*, where that parts the fewest like rows, and is then a line.
"""

import re
from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from aamrt_spark.model.columns import Column
from aamrt_spark.model.features import NUMBER_TYPES, TIME_TYPES, Feature, Value
from aamrt_spark.model.targets import Easing, Target
from aamrt_spark.prepare.association import ranks_of
from aamrt_spark.prepare.known import held
from aamrt_spark.prepare.levels import spaced
from aamrt_spark.prepare.vocabulary import MEASURES, name_words

_HOURS, _DAYS = 24, 31
_NAMES = (
    "monday tuesday wednesday thursday friday saturday sunday",
    "january february march april may june july august september october november december",
)
# How a column's name ends, and how many values its unit has.
_UNITS = {
    "hour|hr|hod|(hour|time) ?of ?(the )?day": _HOURS,
    "week ?day|wday|dow|day ?(of )?(the )?week": 7,
    "month|mnth|month ?of ?(the )?year": 12,
    "day|date|dom|day ?(of )?(the )?month": _DAYS,
    "week|week ?of ?(the )?year": 53,
    "day ?of ?(the )?year|doy": 366,
    "quarter|qtr": 4,
}
_WRAPPING = (_HOURS, 7, 12)
_DURATIONS = MEASURES - {"of"} | {"a", "last", "next", "past", "since", "tenure", "term", "this"}
_TIME_OF_DAY = re.compile(r"(?i)([01]?\d|2[0-3])(?::([0-5]\d)(?::00)?)? ?(?:([ap])[.]?m[.]?)?")
_MOST_TIMES = 96  # quarters of an hour; rules list them
_CROSSING = 0.002  # of the rows, on each side of midnight or New Year
_CLEARLY_BETTER = 1.5  # than midnight or New Year, for a seam elsewhere


class _Dial(NamedTuple):
    """`places` run from 0 to `period`. They are those of the `levels`, if there are any."""

    period: int
    places: np.ndarray
    levels: tuple[Value, ...] = ()
    start: int = 0


def as_clock(column: Column, others: Iterable[Column], may_reorder: bool) -> Target | None:
    """Its target, whose easing has a period. Unless it `may_reorder`, the feature stays as it is.

    Whole values become an ordinal that starts at the seam, so that one rule can span midnight.
    """
    feature, dial = column.feature, _dial(column)
    if not dial or dial.period not in _WRAPPING or (feature.kind == "nominal" and not may_reorder):
        return None
    if feature.kind == "ordinal" and not may_reorder:
        return _around(feature, dial.places, dial.period)
    rows = column.codes(dial.levels) if dial.levels else np.arange(len(dial.places))
    is_known = (rows >= 0) & ~column.missing
    if len(np.unique(places := dial.places[rows[is_known]])) <= 2:
        return None
    apart = (c for c in others if not (tells_the_date(c) or _dial(c)))  # those have their own jumps
    seam = _seam(places, dial.period, (each[is_known] for c in apart for each in _contrasts(c)))
    if not dial.levels:
        is_whole = (places % 1 == 0).all() and places.max() < dial.period
        if not (seam and is_whole and may_reorder):
            low = dial.start + seam
            ends = float(low), float(low + dial.period)
            return Target(feature, easing=Easing(*ends, float(dial.start), 0.0, float(dial.period)))
        levels = held(column, range(dial.start, dial.start + dial.period))
        dial = _Dial(dial.period, np.arange(dial.period), levels)
    order = np.argsort((dial.places - seam) % dial.period, kind="stable")
    feature = replace(feature, kind="ordinal", categories=tuple(dial.levels[i] for i in order))
    return _around(feature, dial.places[order], dial.period)


def _around(feature: Feature, places: np.ndarray, period: int) -> Target:
    target = spaced(feature, ((places - places[0]) % period).tolist())
    return replace(target, easing=Easing(0.0, 1.0, period=1.0))


def is_calendar_part(column: Column) -> bool:
    if dial := _dial(column):
        return dial.period != _HOURS
    is_text = column.feature.type == "string"
    return is_text and _period_named(column.feature.name) not in (None, _HOURS)


def tells_the_date(column: Column) -> bool:
    last = name_words(column.feature.name)[-1:]
    is_named = last in (["year"], ["yr"], ["season"], ["weekend"])
    return column.feature.type in TIME_TYPES or is_named or is_calendar_part(column)


def _period_named(name: str) -> int | None:
    """A plural or a measure makes it a duration or a rate: `tenure_month`, `visits_per_week`."""
    text = " ".join(name_words(name))
    for pattern, period in _UNITS.items():
        if found := re.fullmatch(f"(.*? )??(?:{pattern})(?: (?:num|number|no|name))?", text):
            before = (found[1] or "").split()
            is_plural = any(re.search("..[^sui]s$", word) for word in before)
            if not is_plural and _DURATIONS.isdisjoint(before):
                return period
    return None


def _dial(column: Column) -> _Dial | None:
    feature = column.feature
    if feature.type == "string":
        return _dial_of_words(column)
    if feature.type not in NUMBER_TYPES:
        return None
    is_listed = feature.kind != "quantitative"
    numbers = np.array(feature.categories, float) if is_listed else column.numbers
    found = _dial_of_numbers(feature.name, column.numbers[~column.missing])
    return found and found._replace(places=numbers - found.start, levels=feature.categories)


def _dial_of_numbers(name: str, numbers: np.ndarray) -> _Dial | None:
    """The name gives the unit, and the numbers must fit it."""
    if not (period := _period_named(name)) or not (numbers > 1).any():  # a flag is no dial
        return None
    low, high, is_whole = numbers.min(), numbers.max(), (numbers % 1 == 0).all()
    start = int(low >= 1 and is_whole and (high == period or period != _HOURS))
    # An `hour` or a `day` of 1 to 10 is counted from some start.
    reaches_far = high > period / 2 or period not in (_HOURS, _DAYS)
    fits = low >= 0 and reaches_far and high <= start + period - (period != _HOURS)
    is_dial = fits and (is_whole or period == _HOURS)
    return _Dial(period, numbers - start, (), start) if is_dial else None


def _dial_of_words(column: Column) -> _Dial | None:
    feature, labels = column.feature, list(map(str, column.feature.categories))
    if feature.kind == "nominal" and labels and _TIME_OF_DAY.fullmatch(labels[0].strip()):
        labels = sorted(
            column.array.filter(pa.array(~column.missing)).unique().to_pylist()
        )  # rare ones too
    if not 2 < len(labels) <= _MOST_TIMES:
        return None
    if all(re.fullmatch("[0-9]{1,3}", label) for label in labels):  # text for its leading zeros
        return _dial_of_digits(feature, labels)
    hours = np.array(list(map(_hour_of, labels)))
    if not np.isnan(hours).any() and _DURATIONS.isdisjoint(name_words(feature.name)):
        return _Dial(_HOURS, hours, tuple(labels))
    for names in map(str.split, _NAMES):
        stems = [label.strip(". ").casefold() for label in labels]
        places = [i for s in stems for i, name in enumerate(names) if s[2:] and name.startswith(s)]
        if len(places) == len(labels):
            unused = [i for i in range(len(names)) if i not in places and feature.kind == "nominal"]
            levels = (*labels, *(_spelled_like(names[i], labels) for i in unused))
            return _Dial(len(names), np.array(places + unused), levels)
    return None


def _dial_of_digits(feature: Feature, labels: list[str]) -> _Dial | None:
    if not (dial := _dial_of_numbers(feature.name, np.array(labels, float))):
        return None
    if feature.kind == "nominal":
        unused = set(range(dial.start, dial.start + dial.period)) - set(map(int, labels))
        labels = labels + [str(n).zfill(min(map(len, labels))) for n in sorted(unused)]
    return _Dial(dial.period, np.array(labels, float) - dial.start, tuple(labels))


def _hour_of(label: str) -> float:
    """NaN unless it is a time of day, such as "08:30" or "8 pm"."""
    if not (found := _TIME_OF_DAY.fullmatch(label.strip())) or not (found[2] or found[3]):
        return np.nan
    hour = int(found[1]) % 12 + 12 * (found[3] in "pP") if found[3] else int(found[1])
    return hour + int(found[2] or 0) / 60


def _spelled_like(name: str, labels: Sequence[str]) -> str:
    name = name[:3] if np.median(list(map(len, labels))) <= 3 else name
    return name.upper() if labels[0].isupper() else name if labels[0].islower() else name.title()


def _contrasts(column: Column) -> list[np.ndarray]:
    """Its ranks, or an indicator of each category, since their order is only their spelling."""
    categories = column.feature.categories
    if column.feature.kind != "nominal":
        return [ranks_of(column)]
    codes = column.codes(categories)
    return [1.0 * (codes == code) for code in range(len(categories))]


def _seam(places: np.ndarray, period: int, others: Iterable[np.ndarray]) -> int:
    """The place that the line starts at: where few rows lie, or the `others` change at once."""
    cells = places.astype(int) % period
    # (seams, cells): how far each cell's middle lies after each seam, or before it if negative.
    offsets = (np.arange(period) + 0.5 - np.arange(period)[:, None] + period / 2) % period
    offsets -= period / 2
    near = np.exp(-0.5 * (offsets / max(0.5, period / _HOURS)) ** 2)
    sides = np.array([near * (offsets < 0), near * (offsets > 0)])
    n_rows = sides @ np.bincount(cells, minlength=period) + 1e-9
    contrast = np.zeros(period)
    for ranks in others:
        before, after = sides @ np.bincount(cells, ranks, period) / n_rows
        by_chance = 9 * (1 / n_rows).sum(axis=0)  # three standard errors
        contrast = np.maximum(contrast, (before - after) ** 2 / (ranks.var() or 1) - by_chance)
    links = n_rows.sum(axis=0) * np.exp(-contrast)
    is_crossed = n_rows[:, 0].min() > _CROSSING * len(places)
    is_clear = is_crossed and links[0] > _CLEARLY_BETTER * links.min() + np.sqrt(n_rows.mean())
    return int(links.argmin()) if is_clear else 0
