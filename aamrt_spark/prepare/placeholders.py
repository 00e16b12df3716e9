"""Placeholders: values such as -999 or 9999-12-31 that stand for a missing one."""

import re
from dataclasses import replace
from datetime import date
from typing import Any

import numpy as np

from aamrt_spark.model.columns import Column, value_of_key
from aamrt_spark.model.features import NUMBER_TYPES, TIME_TYPES, Value
from aamrt_spark.prepare.kinds import in_own_type
from aamrt_spark.settings import Settings

# Runs of nines, the survey codes just below them, and the ends of the integer types.
_NINES = r"9+[789](\.9+)?"
_SUSPECT_NUMBER = re.compile(rf"-?{_NINES}|-[1789]|-?(3276[78]|214748364[78])|65535|4294967295")
_SUSPECT_TIME = re.compile(r"\d{4}-(01-01|12-3[01])( (00:00:00|23:59:59).*)?")
_ENDS = 4
_NEIGHBOURS = 5
_MIN_REPEATS = 5
_MIN_DISTINCT = 8  # fewer values are a scale, on which -1 may be a step like any other
_FAR = 5  # a value that is not repeated must lie this many times the others' range beyond them
_SPIKE = 3  # times as common as its neighbours, beyond the others
_INNER_SPIKE = 30  # and among them


def with_placeholders(column: Column, settings: Settings, weights: np.ndarray | None) -> Column:
    """The column with the placeholders that were given or, with `prepare`, that were found."""
    feature, given = column.feature, settings.placeholders or {}
    if feature.name in given:
        values = in_own_type(column, given[feature.name], "placeholders")
    elif settings.prepare and feature.name not in (*settings.nominal, *(settings.ordinal or ())):
        values = find_placeholders(column, weights)
    else:
        values = ()
    return Column(replace(feature, placeholders=values), column.array) if values else column


def find_placeholders(column: Column, weights: np.ndarray | None) -> tuple[Value, ...]:
    """Values that are spelled like placeholders, and that the column's others do not explain."""
    feature = column.feature
    if feature.type not in (*NUMBER_TYPES, *TIME_TYPES):
        return ()
    rows = np.flatnonzero(~column.missing & np.isfinite(column.numbers))
    numbers, first, own = np.unique(column.numbers[rows], return_index=True, return_inverse=True)
    counts = np.bincount(own, None if weights is None else weights[rows], len(numbers))
    # A placeholder lies at an end of the values, or is among the commonest.
    order = np.arange(len(numbers))
    looked_at = np.unique([*order[:_ENDS], *order[-_ENDS:], *np.argsort(-counts)[:_ENDS]]).astype(
        int
    )
    keys = zip(looked_at, column.unpack(column.keys[rows[first[looked_at]]]), strict=True)
    suspects = {i: v for i, key in keys if (v := _suspect(key, column)) is not None}
    others, of_others = (np.delete(each, list(suspects)) for each in (numbers, counts))
    if not suspects or len(others) < 2:
        return ()
    is_time, one_row = feature.type in TIME_TYPES, min(1.0, counts.min())
    return tuple(
        value
        for i, value in suspects.items()
        if _stands_out(numbers[i], counts[i] / one_row, others, of_others / one_row, is_time)
        and (is_time or numbers[i] < 0 or not _are_price_points(others, of_others))
    )


def _suspect(key: Any, column: Column) -> Value | None:
    """The key's value, if it is spelled as placeholders are."""
    try:
        value = value_of_key(key, column.feature, column.scale)
    except OverflowError:  # a time that Python cannot hold
        return None
    if isinstance(value, date):
        return value if _SUSPECT_TIME.fullmatch(str(value)) else None
    return value if _SUSPECT_NUMBER.fullmatch(f"{value:.4f}".rstrip("0").rstrip(".")) else None


def _are_price_points(numbers: np.ndarray, counts: np.ndarray) -> bool:
    """Beside 199 and 499, 999 is a price."""
    return bool(np.average(np.floor(numbers) % 10 == 9, weights=counts) > 0.3)


def _stands_out(
    number: float, count: float, others: np.ndarray, counts: np.ndarray, is_time: bool
) -> bool:
    low, high = others[0] / 2, others[-1] / 2  # halved, so that the range cannot overflow
    beyond = max(low - number / 2, number / 2 - high)
    is_only_negative = number < 0 <= low and not is_time
    if beyond > (high - low) * (1 if count > 1 or is_only_negative else _FAR) and abs(number) != 1:
        return True
    nearest = np.argsort(np.abs(others / 2 - number / 2))[:_NEIGHBOURS]
    spike = count / np.median(counts[nearest])
    if count < _MIN_REPEATS or len(others) < _MIN_DISTINCT:
        return False
    if beyond > 0:  # a pile just above the others is a cap, such as 99 for "99 or older"
        is_apart = beyond > _NEIGHBOURS * np.median(np.diff(others / 2))
        return sum([is_only_negative, is_apart, spike >= _SPIKE]) >= 2
    return bool(spike >= _INNER_SPIKE and (number <= -99 or number >= 9999) and not is_time)
