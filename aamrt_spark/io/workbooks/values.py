"""How a workbook stores values, and what a column that was read from one remembers."""

import re
from contextlib import suppress
from datetime import date, datetime, time, timedelta
from decimal import Decimal
from functools import cache
from typing import Any

# Keys of a field's metadata: the number format that its cells share, and a mark on a column of
# text whose plain numbers, dates and truth values are to be written as such.
NUMBER_FORMAT, HOLDS_VALUES = b"excel.number_format", b"excel.holds_values"
HOLDS_FRACTIONS = b"excel.holds_fractions"  # of text, in which some cells were true fractions

DAY_ZERO = datetime(1899, 12, 30)
MS_PER_DAY = 86_400_000
FIRST_TRUE_DAY = 61  # Excel counts a 29 February 1900, so it numbers earlier days one lower
# By their numbers. Those from 27 to 36 and from 50 differ among East Asian editions.
BUILT_IN_FORMATS = {
    **dict.fromkeys([*range(27, 37), *range(50, 59)], "yyyy-mm-dd"),
    1: "0", 2: "0.00", 3: "#,##0", 4: "#,##0.00", 9: "0%", 10: "0.00%", 11: "0.00E+00",
    14: "mm-dd-yy", 15: "d-mmm-yy", 16: "d-mmm", 17: "mmm-yy", 18: "h:mm AM/PM",
    19: "h:mm:ss AM/PM", 20: "h:mm", 21: "h:mm:ss", 22: "m/d/yy h:mm", 32: "h:mm:ss", 33: "h:mm:ss",
    37: "#,##0_);(#,##0)", 38: "#,##0_);[Red](#,##0)", 39: "#,##0.00_);(#,##0.00)",
    40: "#,##0.00_);[Red](#,##0.00)", 45: "mm:ss", 46: "[h]:mm:ss", 47: "mm:ss.0",
}  # fmt: skip

_NUMBER = re.compile(r"(?!-0$)-?(0|[1-9][0-9]{0,14})([.][0-9]+)?")
_MOMENT = re.compile(r"(19|[2-9][0-9])[0-9]{2}-[0-9]{2}-[0-9]{2}( [0-9:]{8}([.][0-9]{3})?)?")
_CLOCK = re.compile(r"([0-9]{2,7}):([0-5][0-9]):([0-5][0-9](?:[.][0-9]{3})?)")


def shown_value(number: float, number_format: str, day_zero: datetime) -> Any:
    """Dates, times and codes with leading zeros are all stored as numbers with a format."""
    kind = _format_kind(number_format)
    if kind == "number":
        return number
    if kind == "code":
        return _code(int(number), number_format) if number >= 0 and number % 1 == 0 else number
    try:
        span = timedelta(milliseconds=round(number * MS_PER_DAY))
        if kind == "duration":
            return span
        if span.days == 0 and (kind == "time" or day_zero == DAY_ZERO):
            return (datetime.min + span).time()
        is_early = day_zero == DAY_ZERO and 0 < span.days < FIRST_TRUE_DAY - 1
        return day_zero + span + timedelta(days=is_early)
    except OverflowError:  # Excel shows no date either
        return number


@cache
def _format_kind(number_format: str) -> str:
    if re.fullmatch(r"0(0|\\?-)*0", number_format):
        return "code"
    without_words = re.sub(r'"[^"]*"|[\\_*].', "", number_format.lower()).split(";")[0]
    if re.search(r"\[(h+|m+|s+)\]", without_words):
        return "duration"
    letters = set(re.sub(r"\[[^]]*\]|general", "", without_words))
    if letters & set("hs") and not letters & set("dy"):
        return "time"
    return "date" if letters & set("dmy") else "number"


def _code(number: int, number_format: str) -> str:
    """2134 as 02134, or as 02-134. Digits beyond the format's go in front."""
    n_places = number_format.count("0")
    digits = str(number).zfill(n_places)
    pattern = number_format.replace("\\", "").replace("0", "{}")
    return digits[:-n_places] + pattern.format(*digits[-n_places:])


def as_text(value: Any) -> str:
    """Numbers with a point and no exponent, and dates in ISO form."""
    if isinstance(value, bool):
        return str(value).upper()
    if isinstance(value, float):
        return format(Decimal(repr(value)), "f").removesuffix(".0")
    if isinstance(value, timedelta):
        return clock(value // timedelta(milliseconds=1), 1000)
    if isinstance(value, datetime | time):
        text = value.isoformat(timespec="milliseconds").replace("T", " ")
        return text.removesuffix(".000").removesuffix(" 00:00:00")
    return str(value)


def clock(ticks: int, per_second: int) -> str:
    """A length of time, such as -36:00:01.500."""
    seconds, rest = divmod(abs(ticks), per_second)
    fraction = f".{str(per_second + rest)[1:]}" if rest else ""
    whole = f"{seconds // 3600:02}:{seconds // 60 % 60:02}:{seconds % 60:02}"
    return "-" * (ticks < 0) + whole + fraction


def from_text(text: str) -> Any:
    """Undoes `as_text`, where a cell can hold the value exactly. Other text stays as it is."""
    if _NUMBER.fullmatch(text) and Decimal(repr(float(text))) == Decimal(text):
        return float(text) if "." in text else int(text)
    if _MOMENT.fullmatch(text):
        with suppress(ValueError):
            return (datetime if " " in text else date).fromisoformat(text)
    if found := _CLOCK.fullmatch(text):
        return timedelta(hours=int(found[1]), minutes=int(found[2]), seconds=float(found[3]))
    return {"TRUE": True, "FALSE": False}.get(text, text)
