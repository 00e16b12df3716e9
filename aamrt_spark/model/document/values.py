"""Validate untrusted JSON: every value is checked against the type that it must have."""

import math
from collections.abc import Callable
from datetime import date, datetime, timedelta
from decimal import Decimal
from typing import Any, get_args

from aamrt_spark.model.features import FLOAT_TYPES, ColumnType, Value

_DECIMAL_DIGITS = 76


def require(holds: object, fault: str) -> None:
    if not holds:
        raise ValueError(fault)


def of_type(kind: type, value: Any) -> Any:
    require(type(value) is kind, f"{value!r:.40} should be of type {kind.__name__}")
    return value


def as_number(value: Any, least: float = -math.inf) -> float:
    number = float(value) if type(value) is int else of_type(float, value)
    require(math.isfinite(number) and number >= least, f"{value!r:.40} is out of range")
    return number


def as_count(value: Any) -> int:
    require(0 <= of_type(int, value) < 2**63, f"{value!r:.40} is not a count")
    return value


def each(read_one: Callable[[Any], Any], values: Any) -> tuple[Any, ...]:
    return tuple(map(read_one, of_type(list, values)))


def as_text(value: Any) -> str:
    of_type(str, value).encode()  # refuses lone surrogates
    return value


def as_word(value: Any, words: Any) -> Any:
    require(value in get_args(words), f"{value!r:.40} is not known")
    return value


def as_value(value: Any, kind: ColumnType) -> Value:
    if kind in FLOAT_TYPES:
        return as_number(value)
    if kind == "integer":
        require(-(2**63) <= of_type(int, value) < 2**64, f"{value!r:.40} is out of range")
        return value
    if kind == "boolean":
        return of_type(bool, value)
    if kind == "decimal":
        number = Decimal(as_text(value))
        short = number.is_finite() and abs(number.adjusted()) <= _DECIMAL_DIGITS
        require(short and len(value) <= 2 * _DECIMAL_DIGITS, f"{value!r:.40} is out of range")
        return number
    if kind == "date":
        return date.fromisoformat(as_text(value))
    if kind == "string":
        return as_text(value)
    moment = datetime.fromisoformat(as_text(value))
    zone = timedelta(0) if kind == "timestamp" else None
    require(moment.utcoffset() == zone, f"{value!r} has the wrong time zone")
    return moment


def amounts(values: Any) -> tuple[float, ...]:
    return each(lambda value: as_number(value, 0), values)
