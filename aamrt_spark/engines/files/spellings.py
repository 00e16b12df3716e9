"""The ways a text file spells numbers, dates and truth values, as SQL that parses them.

The SQL is Spark's. DuckDB runs the same text after DUCKDB_PRELUDE, so the engines cannot disagree.
"""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from aamrt_spark.model.features import ColumnType

DUCKDB_PRELUDE = """
    CREATE MACRO regexp_like(text, pattern) AS regexp_matches(text, pattern);
    CREATE TYPE timestamp_ntz AS TIMESTAMP;
    CREATE TYPE timestamp_ltz AS TIMESTAMPTZ;
"""
_SQL_TYPES = {
    "integer": "BIGINT", "float64": "DOUBLE", "boolean": "BOOLEAN", "date": "DATE",
    "timestamp_ntz": "TIMESTAMP_NTZ", "timestamp": "TIMESTAMP_LTZ",
}  # fmt: skip


@dataclass(frozen=True)
class Spelling:
    """`convention` is the option, and its value, that settles it against a rival spelling."""

    type: ColumnType
    pattern: str
    convention: tuple[str, str] | None = None

    def accepts(self, text: str) -> str:
        return f"({matches(text, self.pattern)} AND {self.parse(text)} IS NOT NULL)"

    def parse(self, text: str) -> str:
        option, value = self.convention or (None, None)
        if option == "decimal":
            grouping = _GROUP_MARKS + ("," if value == "." else ".")
            plain = f"translate({text}, {literal(f'{value}{grouping}')}, '.')"
            if value == ".":  # most such numbers need no translating, which is slow
                return f"coalesce({self._cast(text)}, {self._cast(plain)})"
            text = plain
        elif self.type in ("date", "timestamp_ntz"):
            order = value or "ymd"
            year, month, day, time = (
                f"regexp_extract({text}, {literal(self.pattern)}, {group + 1})"
                for group in (*map(order.index, "ymd"), 3)
            )
            text = f"concat({year}, '-', {month}, '-', {day}, {time})"
        return self._cast(text)

    def _cast(self, text: str) -> str:
        return f"TRY_CAST({text} AS {_SQL_TYPES[self.type]})"


def literal(text: str) -> str:
    """A string in both dialects. They escape differently, and Spark expands ${...}."""
    pieces = re.split(r"(['\\$])", text)
    parts = [f"chr({ord(p)})" if i % 2 else f"'{p}'" for i, p in enumerate(pieces) if p]
    return f"concat({', '.join(parts)})" if len(parts) > 1 else "".join(parts) or "''"


def matches(text: str, pattern: str) -> str:
    return f"regexp_like({text}, {literal(f'^(?:{pattern})$')})"


def is_present(trimmed: str, missing: Sequence[str]) -> str:
    return f"{trimmed} NOT IN ({', '.join(literal(word.strip()) for word in ('', *missing))})"


_GROUP_MARKS = " '\u00a0\u202f\u2019"
_TIME = "[ T][0-9]{1,2}:[0-9]{2}(?::[0-9]{2}(?:[.][0-9]+)?)?"
_ZONED = "[0-9]{4}-[0-9]{2}-[0-9]{2}[ T][0-9:]{8}(?:[.][0-9]+)?(?:Z|[+-][0-9]{2}(?::?[0-9]{2})?)"


def _numbers(point: str, thousands: str) -> list[Spelling]:
    grouped = f"[1-9][0-9]{{0,2}}(?:[{thousands}{_GROUP_MARKS}][0-9]{{3}})+"
    finite = f"(?:(?:[0-9]+|{grouped})(?:[{point}][0-9]*)?|[{point}][0-9]+)(?:[eE][+-]?[0-9]+)?"
    return [
        Spelling("integer", f"[+-]?(?:[0-9]+|{grouped})", ("decimal", point)),
        Spelling("float64", f"[+-]?(?:{finite}|(?i:inf|infinity))", ("decimal", point)),
    ]


def _dates(order: str) -> list[Spelling]:
    day = "[-/.]".join("([0-9]{4})" if part == "y" else "([0-9]{1,2})" for part in order)
    convention = None if order == "ymd" else ("date_order", order)
    return [
        Spelling("date", f"{day}()", convention),
        Spelling("timestamp_ntz", f"{day}((?:{_TIME})?)", convention),
    ]


# A column takes the first spelling that accepts all of its values, so narrow ones come first.
SPELLINGS = (
    *_numbers(".", ","),
    *_numbers(",", "."),
    Spelling("boolean", "(?i:true|false)"),
    *_dates("ymd"),
    *_dates("dmy"),
    *_dates("mdy"),
    Spelling("timestamp", _ZONED),
)

# Most values match one of these patterns. The same spellings accept all that match it, so one
# value can be tested for them all.
STAND_INS = {
    "1.5": "-?(?:(?:0|[0-9]{4,})[.][0-9]+|[0-9]+[.](?:[0-9]{1,2}|[0-9]{4,}))",
    "1": "-?(?:0|[1-9][0-9]{0,17})",
    "1.234": "-?[1-9][0-9]{0,2}[.][0-9]{3}",
    "1,5": "-?(?:(?:0|[0-9]{4,}),[0-9]+|[0-9]+,(?:[0-9]{1,2}|[0-9]{4,}))",
}
# Digits that would lose something as a number: a zip code, a long account number.
CODE = "0[0-9]+|[0-9]{19,}"
# Quantities and dates that no spelling accepts, and that must not pass for categories.
UNREADABLE = "|".join((
    "[-+(]?[$€£¥] ?-?[0-9][0-9.,]*[)]?",
    "[-+]?[0-9][0-9.,]*[ \u00a0]?[%$€£¥]",
    "[(][0-9][0-9.,]*[)]|\u2212[0-9][0-9.,]*",
    "[0-9]{1,4}[-/][0-9]{1,2}[-/][0-9]{2,4}(?:[ T].*)?|[0-9]{2}[.][0-9]{2}[.][0-9]{2}",
    "(?:[0-9]{1,2}[- ][A-Za-z]{3,9}|[A-Za-z]{3,9} [0-9]{1,2},?)[- ](?:19|20)?[0-9]{2}",
))  # fmt: skip
