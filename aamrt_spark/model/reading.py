"""How a model's table was read from a file, so that later files and the SQL are read alike."""

import re
from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import datetime, timedelta, timezone
from decimal import Decimal
from typing import Literal

import numpy as np

from aamrt_spark.model.features import FLOAT_TYPES, NUMBER_TYPES, TIME_TYPES, ColumnType, Value

# The decimal mark, or the order of a date's parts where `b` is the month's name.
Convention = Literal["", ".", ",", "ymd", "dmy", "mdy", "dby", "bdy"]
GROUP_MARKS = " '\u00a0\u202f\u2019"
MINUS_MARKS = "-\u2212\u2013"
_NUMBER = re.compile(r"[-+]?[0-9]{1,38}(?:[.][0-9]{1,30})?(?:[eE][-+]?[0-9]{1,3})?")
_MOMENT = re.compile(
    r"([0-9]{1,4})[-/.]([0-9]{1,2})[-/.]([0-9]{1,4})"
    r"(?:[ T]([0-9:.]+) ?(?:Z|UTC|([-+][0-9]{2}):?([0-9]{2})?)?)?"
)


@dataclass(frozen=True)
class ColumnFormat:
    """How a column's text spelled its values.

    `marks` are what stood beside the digits, apart from the `unit`. Among a number's, `-` is a
    minus that may follow it, and among a date's `a` is any letter. A column that `needs_cast` is
    one that an engine's own reader may leave as text.
    """

    convention: Convention = ""
    unit: str = ""
    marks: str = ""
    needs_cast: bool = False


@dataclass(frozen=True, kw_only=True)
class TextOptions:
    """None leaves an option to be worked out from the file, or taken from the model."""

    delimiter: str | None = None
    quotes: bool | None = None
    encoding: str | None = None
    sheet: str | None = None
    skip: int | None = None
    header: bool | None = None
    missing: tuple[str, ...] = ()
    not_missing: tuple[str, ...] = ()


@dataclass(frozen=True)
class Reading:
    """Only what departs from a plain CSV file is recorded."""

    options: TextOptions = TextOptions()
    columns: Mapping[str, ColumnFormat] = field(default_factory=dict)

    def spelled(self, name: str) -> ColumnFormat:
        alike = (found for key, found in self.columns.items() if key.casefold() == name.casefold())
        return self.columns.get(name) or next(alike, ColumnFormat())


def values_of_words(words: Iterable[str], type: ColumnType, convention: str) -> tuple[Value, ...]:
    """The numbers or times that words such as -999 and 31/12/9999 mean in a column of this type."""
    values: list[Value | None] = []
    for word in map(str.strip, words):
        grouping = "[.]" if convention == "," else ","
        number = re.sub(f"{grouping}(?=[0-9]{{3}}(?![0-9]))", "", word)
        number = number.replace(",", ".") if convention == "," else number
        if type in NUMBER_TYPES and _NUMBER.fullmatch(number):
            values.append(_number(Decimal(number), type))
        elif type in TIME_TYPES and (parts := _MOMENT.fullmatch(word)):
            with suppress(
                ValueError, OverflowError
            ):  # such as 0000-00-00, which no typed column holds
                values.append(_moment(parts, type, convention))
    return tuple(dict.fromkeys(value for value in values if value is not None))


def _number(number: Decimal, type: ColumnType) -> Value | None:
    if type in FLOAT_TYPES:
        with np.errstate(over="ignore"):
            value = float(np.dtype(type).type(float(number)))
        return value if np.isfinite(value) else None
    if type == "decimal":
        return number if abs(number.adjusted()) < 38 else None
    return int(number) if -(2**63) <= number < 2**64 and number == int(number) else None


def _moment(parts: re.Match[str], type: ColumnType, convention: str) -> Value | None:
    year, month, day = map(int, parts.group(1, 2, 3))
    if len(parts[3]) == 4:
        year, day = day, year
        if month > 12 or (convention == "mdy" and day <= 12):
            month, day = day, month
    clock, _, fraction = (parts[4] or "0").partition(".")
    hour, minute, second, *_ = map(int, [*clock.split(":"), 0, 0])
    moment = datetime(year, month, day, hour, minute, second, int(fraction.ljust(6, "0")[:6]))
    if type == "date":
        return moment.date() if moment.time() == datetime.min.time() else None
    if type != "timestamp":
        return moment
    hours = parts[5] or "+0"
    offset = timedelta(hours=int(hours), minutes=int(hours[0] + (parts[6] or "0")))
    return moment.replace(tzinfo=timezone.utc) - offset
