"""Placeholders: values such as -999 or 9999-12-31 that stand for a missing one."""

import re
from dataclasses import replace
from datetime import date
from typing import Any

import numpy as np

from aamrt_spark.model.columns import MICROSECONDS_A_DAY, Column, value_of_key
from aamrt_spark.model.features import NUMBER_TYPES, TIME_TYPES, Value
from aamrt_spark.prepare.kinds import in_own_type
from aamrt_spark.prepare.quantiles import value_counts
from aamrt_spark.settings import Settings

# Runs of nines, the survey codes just below them, the ends of the integer types, and dates.
_SUSPECT_NUMBER = re.compile(
    r"-?9+[789]|(-|9)99+\.9+|-[1789]|-?(3276[78]|214748364[78])|65535|4294967295|99991231|19000101"
)
_SUSPECT_TIME = re.compile(r"\d{4}-(01-01|12-3[01])( (00:00:00|23:59:59).*)?")
_FEW = 5  # values that are looked at, neighbours that they are compared with, and repeats
_MANY_REPEATS = 30  # a tail with so many at -1 would have some at -2
_MIN_DISTINCT = 8  # fewer values are a scale or a price list, which may have a long last step
_FAR = 10  # times the others' range: beyond this, no more evidence is needed
_FAR_DAYS = 3652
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
    every = column.numbers[rows]
    numbers, counts = value_counts(every, None if weights is None else weights[rows])
    # A placeholder lies at an end of the values, or is among the commonest.
    order = np.arange(len(numbers))
    commonest = np.argsort(-counts, kind="stable")[:_FEW]
    looked_at = sorted({*order[:_FEW], *order[-_FEW:], *commonest})
    first = [(every == numbers[i]).argmax() for i in looked_at]
    keys = zip(looked_at, column.unpack(column.keys[rows[first]]), strict=True)
    suspects = {i: v for i, key in keys if (v := _suspect(key, column)) is not None}
    others, of_others = (np.delete(each, list(suspects)) for each in (numbers, counts))
    if not suspects or len(others) < 2:
        return ()
    if feature.type in TIME_TYPES:  # any year has a first and a last day, so only distance tells
        far = _FAR_DAYS * (1 if feature.type == "date" else MICROSECONDS_A_DAY)
        low, high = others[0] - far, others[-1] + far
        return tuple(value for i, value in suspects.items() if not low <= numbers[i] <= high)
    one_row = min(1.0, counts.min())
    return tuple(
        value
        for i, value in suspects.items()
        if _stands_out(numbers[i], counts[i] / one_row, others, of_others / one_row)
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


def _stands_out(number: float, count: float, others: np.ndarray, counts: np.ndarray) -> bool:
    low, high = others[0] / 2, others[-1] / 2  # halved, so that the range cannot overflow
    beyond = max(low - number / 2, number / 2 - high)
    if beyond / _FAR > high - low and number != -1:
        return True
    is_only_negative = number < 0 <= low
    # On a short scale through 0, such as -1, 0, 1, it is a step like any other.
    if is_only_negative and (number < -9 or (count >= _MANY_REPEATS and others[-1] >= 4)):
        return True
    is_price = number > 0 and np.average(np.floor(others) % 10 == 9, weights=counts) > 0.3
    if is_price or count < _FEW or len(others) < _MIN_DISTINCT:
        return False
    nearest = np.argsort(np.abs(others / 2 - number / 2), kind="stable")[:_FEW]
    spike = count / np.median(counts[nearest])
    if beyond > 0:  # a pile just above the others is a cap, such as 99 for "99 or older"
        is_apart = beyond > _FEW * np.median(np.diff(others / 2))
        signs = is_only_negative, is_apart, spike >= _SPIKE, beyond > high - low
        return bool(sum(signs) >= 2)
    is_near_the_top = number >= 999 and np.average(others > number, weights=counts) < 0.05
    return bool(spike >= _INNER_SPIKE and (number <= -99 or number >= 9999 or is_near_the_top))
