"""The ways a text file spells numbers, dates and truth values, as SQL that parses them.

The SQL is Spark's. DuckDB runs the same text but for three names, so the engines cannot disagree.
"""

import re
from collections.abc import Iterable
from dataclasses import dataclass

from aamrt_spark.model.features import NUMBER_TYPES, TIME_TYPES, ColumnType, Value
from aamrt_spark.model.reading import GROUP_MARKS, MINUS_MARKS, Convention

_IN_DUCKDB = {
    "regexp_like": "regexp_matches", "TIMESTAMP_NTZ": "TIMESTAMP", "TIMESTAMP_LTZ": "TIMESTAMPTZ",
}  # fmt: skip
_LONGEST_LIST = 4  # DuckDB turns a longer IN list into a join, whose rows come back in any order
_SQL_TYPES = {
    "integer": "BIGINT", "float32": "DOUBLE", "float64": "DOUBLE", "boolean": "BOOLEAN",
    "string": "STRING", "date": "DATE", "timestamp_ntz": "TIMESTAMP_NTZ",
    "timestamp": "TIMESTAMP_LTZ",
}  # fmt: skip
_OPTIONS = {".": "decimal", ",": "decimal", "dmy": "date_order", "mdy": "date_order"}


@dataclass(frozen=True)
class TextFormat:
    """One text format for a type, such as day-first dates.

    With a type alone it is a plain cast. An amount may have a currency, a percent sign, or a minus
    as accountants write it.
    """

    type: ColumnType
    pattern: str = ""
    convention: Convention = ""
    is_amount: bool = False

    @property
    def option(self) -> str | None:
        """The one that chooses between its convention and a rival."""
        return _OPTIONS.get(self.convention)

    def accepts(self, text: str) -> str:
        tests = [matches(text, self.pattern)]
        if self.is_amount:
            tests.append(f"NOT regexp_like({text}, {literal(_UNSOUND)})")
        if self.type == "integer":  # it must fit in 64 bits
            fits = f"length({text}) < 19" if self.is_amount else f"{self.parse(text)} IS NOT NULL"
            tests.append(fits)
        elif self.type in TIME_TYPES:  # there is no 30 February
            tests.append(f"{self.parse(text)} IS NOT NULL")
        return f"({' AND '.join(tests)})"

    def parse(self, text: str) -> str:
        if self.is_amount:
            return self._amount(text)
        if self.pattern == _ZONED:
            return self._cast(self._iso_instant(text))
        if not self.convention:
            return self._cast(text)
        return self._cast(self._digits(text) if self.type in NUMBER_TYPES else self._iso_date(text))

    def _digits(self, text: str) -> str:
        grouping = GROUP_MARKS + ("," if self.convention == "." else ".")
        return f"translate({text}, {literal(self.convention + grouping)}, '.')"

    def _amount(self, text: str) -> str:
        number = f"regexp_extract({text}, {literal(f'[.,]?[0-9][0-9.,{GROUP_MARKS}]*')}, 0)"
        is_negative = f"regexp_like({text}, {literal(f'[{MINUS_MARKS}(].*[0-9]|[0-9].*-')})"
        plain = (
            f"concat(CASE WHEN {is_negative} THEN '-0' ELSE '0' END, {self._digits(number)}, "
            f"CASE WHEN instr({text}, '%') > 0 THEN 'e-2' ELSE '' END)"
        )
        return (
            f"CASE WHEN {text} IS NOT NULL THEN {self._cast(plain)} END"  # DuckDB's concat skips it
        )

    def _groups(self, text: str, groups: Iterable[int]) -> list[str]:
        return [f"regexp_extract({text}, {literal(self.pattern)}, {n + 1})" for n in groups]

    def _iso_instant(self, text: str) -> str:
        minute, second, zone = self._groups(text, range(3))
        return (
            f"concat({minute}, coalesce(nullif({second}, ''), ':00'), CASE WHEN {zone} = 'Z' THEN "
            f"'+00' WHEN left({zone}, 1) IN ('+', '-') THEN {zone} ELSE concat(' ', {zone}) END)"
        )

    def _iso_date(self, text: str) -> str:
        places = map(self.convention.replace("b", "m").index, "ymd")
        year, month, day, hour, after_hour, half = self._groups(text, (*places, 3, 4, 5))
        if "b" in self.convention:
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


@dataclass(frozen=True)
class Parser:
    """What is done to a stored column. It becomes NULL at `words` of text and at typed `values`."""

    type: ColumnType
    spelling: TextFormat | None = None
    words: tuple[str, ...] = ()
    values: tuple[Value, ...] = ()

    def sql(self, cell: str) -> str:
        text = f"trim(CAST({cell} AS STRING))"
        value = self.spelling.parse(text) if self.spelling else cell
        tests = [f"NOT {is_among(text, self.words)}"] if self.words else []
        if self.values:
            tests.append(f"NOT {_is_in(value, list(map(self._constant, self.values)))}")
        return f"CASE WHEN {' AND '.join(tests)} THEN {value} END" if tests else value

    def _constant(self, value: Value) -> str:
        if self.type in ("integer", "decimal"):
            return f"{value:f}" if self.type == "decimal" else str(value)
        return f"CAST('{value}' AS {_SQL_TYPES[self.type]})"


def literal(text: str) -> str:
    """A string in both dialects. They escape differently, and Spark expands ${...}."""
    pieces = re.split(r"(['\\$])", text)
    parts = [f"chr({ord(p)})" if i % 2 else f"'{p}'" for i, p in enumerate(pieces) if p]
    return f"concat({', '.join(parts)})" if len(parts) > 1 else "".join(parts) or "''"


def matches(text: str, pattern: str) -> str:
    return f"regexp_like({text}, {literal(f'^(?:{pattern})$')})"


def is_among(text: str, words: Iterable[str]) -> str:
    return _is_in(text, list(map(literal, words)))


def _is_in(value: str, constants: list[str]) -> str:
    starts = range(0, len(constants), _LONGEST_LIST)
    lists = (", ".join(constants[start : start + _LONGEST_LIST]) for start in starts)
    return f"({' OR '.join(f'{value} IN ({each})' for each in lists)})"


def in_duckdb(sql: str) -> str:
    names_and_literals = "|".join(["'[^']*'", *_IN_DUCKDB])
    return re.sub(names_and_literals, lambda found: _IN_DUCKDB.get(found[0], found[0]), sql)


_TIME = ",?[ T]([0-9]{1,2})(:[0-9]{2}(?::[0-9]{2}(?:[.][0-9]+)?)?)(?:[ \u202f]?([AaPp])[Mm])?"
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
_ZONED = (
    "([0-9]{4}-[0-9]{2}-[0-9]{2}[ T][0-9]{2}:[0-9]{2})(:[0-9]{2}(?:[.][0-9]+)?)? ?"
    "(Z|UTC|GMT|[+-][0-9]{2}(?::?[0-9]{2})?|[A-Z][a-z]+/[A-Za-z_/]+)"
)
_GAP = "[ \u00a0\u202f]"
_SYMBOL = "[A-Z]{0,2}[$]|[€£¥₹₩₽₺₪₫฿₱₦]"
# Only beside a space, since CAD100 may be a product.
CURRENCY = "USD|EUR|GBP|CHF|JPY|CAD|AUD|NZD|INR|CNY|SEK|NOK|DKK|PLN|CZK|BRL|MXN|ZAR|kr|zł|Kč"
_UNSOUND = f"^[^(]*[)]|[(][^)]*$|[{MINUS_MARKS}(].*[{MINUS_MARKS}(]"


def _numbers(point: Convention, thousands: str) -> list[TextFormat]:
    mark = f"[{thousands}{GROUP_MARKS}]"
    lakhs = "|[1-9][0-9]?(?:,[0-9]{2})+,[0-9]{3}" if point == "." else ""
    whole = f"(?:[0-9]+|[1-9][0-9]{{0,2}}(?:{mark}[0-9]{{3}})+{lakhs})"
    finite = f"(?:{whole}(?:[{point}][0-9]*)?|[{point}][0-9]+)"

    def amount(number: str, symbol: str) -> str:
        before, after = (
            f"(?:{_SYMBOL}){_GAP}*|(?:{CURRENCY}){_GAP}+",
            f"{_GAP}*(?:{symbol})|{_GAP}+(?:{CURRENCY})",
        )
        sign = f"(?:[{MINUS_MARKS}+(]{_GAP}?)?"
        zero = f"(?:{before})-|-(?:{after})"  # as a spreadsheet's accounting format shows it
        return f"{sign}(?:{before})?{sign}{number}[-)]?(?:{after})?{_GAP}?[-)]?|{zero}"

    return [
        TextFormat("integer", f"[+-]?{whole}", point),
        TextFormat("float64", f"[+-]?(?:{finite}(?:[eE][+-]?[0-9]+)?|(?i:inf|infinity))", point),
        TextFormat("integer", amount(whole, _SYMBOL), point, is_amount=True),
        TextFormat("float64", amount(finite, f"{_SYMBOL}|%"), point, is_amount=True),
    ]


def _dates(order: Convention) -> list[TextFormat]:
    day = ("(?:[-/ ]|[.,] )" if "b" in order else "[-/.]").join(map(_DATE_PARTS.__getitem__, order))
    return [
        TextFormat("date", day, order),
        TextFormat("timestamp_ntz", f"{day}(?:{_TIME})?", order),
    ]


_ORDERS: tuple[Convention, ...] = ("ymd", "dmy", "mdy", "dby", "bdy")
# A column takes the first spelling that accepts all of its values, so narrow ones come first.
SPELLINGS = (
    *_numbers(".", ","),
    *_numbers(",", "."),
    TextFormat("boolean", "(?i:true|false)"),
    *(spelling for order in _ORDERS for spelling in _dates(order)),
    TextFormat("timestamp", _ZONED),
)
# Only for a column that a model knows as boolean.
TRUTH = TextFormat("boolean", "(?i:true|false|t|f|yes|no|y|n|1|0)")
