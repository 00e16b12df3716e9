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
    """One text format for a type, such as day-first dates.

    `convention` is the option, and its value, that selects it when a value is ambiguous.

    `order` is that of a date's parts, where `b` is the month's name.
    """

    type: ColumnType
    pattern: str
    convention: tuple[str, str] | None = None
    order: str = ""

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
        elif self.order:
            text = self._iso_date(text)
        return self._cast(text)

    def _iso_date(self, text: str) -> str:
        year, month, day, hour, after_hour, half = (
            f"regexp_extract({text}, {literal(self.pattern)}, {group + 1})"
            for group in (*map(self.order.replace("b", "m").index, "ymd"), 3, 4, 5)
        )
        if "b" in self.order:
            initials = "".join(name[:3] for name in _MONTHS)
            month = f"CAST((instr('{initials}', lower(left({month}, 3))) + 2) / 3 AS INT)"
        day = f"{year}, '-', {month}, '-', {day}"
        if self.type == "date":
            return f"concat({day})"
        hour = f"TRY_CAST({hour} AS INT)"
        hour = (
            f"CASE lower({half}) WHEN 'p' THEN CASE WHEN {hour} < 12 THEN 12 ELSE 0 END + {hour} "
            f"WHEN 'a' THEN CASE WHEN {hour} <= 12 THEN {hour} % 12 ELSE 99 END "  # no such hour
            f"ELSE coalesce({hour}, 0) END"
        )
        return f"concat({day}, ' ', {hour}, coalesce(nullif({after_hour}, ''), ':00'))"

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
_TIME = "[ T]([0-9]{1,2})(:[0-9]{2}(?::[0-9]{2}(?:[.][0-9]+)?)?)(?: ?([AaPp])[Mm])?"
_MONTHS = (
    "january", "february", "march", "april", "may", "june",
    "july", "august", "september", "october", "november", "december",
)  # fmt: skip
_DATE_PARTS = {
    "y": "([0-9]{4})",
    "m": "([0-9]{1,2})",
    "d": "([0-9]{1,2})",
    "b": f"((?i:{'|'.join(dict.fromkeys([*_MONTHS, 'sept', *(name[:3] for name in _MONTHS)]))}))",
}
_ZONED = "[0-9]{4}-[0-9]{2}-[0-9]{2}[ T][0-9:]{8}(?:[.][0-9]+)?(?:Z|[+-][0-9]{2}(?::?[0-9]{2})?)"


def _numbers(point: str, thousands: str) -> list[Spelling]:
    grouped = f"[1-9][0-9]{{0,2}}(?:[{thousands}{_GROUP_MARKS}][0-9]{{3}})+"
    finite = f"(?:(?:[0-9]+|{grouped})(?:[{point}][0-9]*)?|[{point}][0-9]+)(?:[eE][+-]?[0-9]+)?"
    return [
        Spelling("integer", f"[+-]?(?:[0-9]+|{grouped})", ("decimal", point)),
        Spelling("float64", f"[+-]?(?:{finite}|(?i:inf|infinity))", ("decimal", point)),
    ]


def _dates(order: str) -> list[Spelling]:
    day = ("(?:[-/ ]|[.,] )" if "b" in order else "[-/.]").join(map(_DATE_PARTS.__getitem__, order))
    convention = ("date_order", order) if order in ("dmy", "mdy") else None
    return [
        Spelling("date", day, convention, order),
        Spelling("timestamp_ntz", f"{day}(?:{_TIME})?", convention, order),
    ]


# A column takes the first spelling that accepts all of its values, so narrow ones come first.
SPELLINGS = (
    *_numbers(".", ","),
    *_numbers(",", "."),
    Spelling("boolean", "(?i:true|false)"),
    *(spelling for order in ("ymd", "dmy", "mdy", "dby", "bdy") for spelling in _dates(order)),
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
# Quantities and dates that no spelling accepts, and that must not be taken for categories.
UNREADABLE = "|".join((
    "[-+(]?[$€£¥] ?-?[0-9][0-9.,]*[)]?",
    "[-+]?[0-9][0-9.,]*[ \u00a0]?[%$€£¥]",
    "[(][0-9][0-9.,]*[)]|\u2212[0-9][0-9.,]*",
    "[0-9]{1,4}[-/][0-9]{1,2}[-/][0-9]{2,4}(?:[ T].*)?|[0-9]{2}[.][0-9]{2}[.][0-9]{2}",
    "(?:[0-9]{1,2}[- ][A-Za-z]{3,9}|[A-Za-z]{3,9} [0-9]{1,2},?)[- ](?:19|20)?[0-9]{2}",
))  # fmt: skip
