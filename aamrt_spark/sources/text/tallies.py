"""Counting a text column's values by kind: a bitmask of the spellings that accept the value."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

from aamrt_spark.sources.text.spellings import (
    CURRENCY,
    SPELLINGS,
    TRUTH,
    is_among,
    literal,
    matches,
)

BIT = {spelling: 1 << i for i, spelling in enumerate(SPELLINGS)}
CODE, UNREADABLE, TOTAL, TRUTH_VALUE, LETTERED, MEASURED, NO_VALUE, MISSING = (
    1 << len(BIT) + i for i in range(8)
)

PATTERNS = {
    # Digits that would lose something as a number: a zip code, a long account number, a phone
    # number, or 12E3, which no program writes for 12000.
    CODE: "0[0-9]+|[0-9]{19,}|[+][0-9]{10,}|[0-9]+E[0-9]+",
    # Dates and quantities that no spelling accepts, and that must not be taken for categories.
    UNREADABLE: "|".join((
        "[-+(]?[$€£¥] ?-?[0-9][0-9.,]*[)]?|[-+]?[0-9][0-9.,]*[ \u00a0]?[%$€£¥]",
        "(?:[0-9]{1,2}|[0-9]{4})[-/][0-9]{1,2}[-/][0-9]{2,4}(?:[ T].*)?",
        "[0-9]{2}[.][0-9]{2}[.][0-9]{2}",
        "(?:[0-9]{1,2}[- ][A-Za-z]{3,9}|[A-Za-z]{3,9} [0-9]{1,2},?)[- ](?:19|20)?[0-9]{2}"
        "(?: [0-9].*)?",
    )),
    TRUTH_VALUE: TRUTH.pattern,
    # Letters with digits, as in an order's number.
    LETTERED: "[0-9][-/_0-9]*[A-Za-z][-/_.A-Za-z0-9]*|[A-Za-z][-/_.A-Za-z0-9 ]*[0-9][A-Za-z]*",
    # Those that are rather a number with its unit, with a remark, or with a letter for a digit.
    MEASURED: "|".join((
        f"[0-9]+(?i:[kmgltxhsd]|[kmc][gmlb]|[bm]n|[gt]b|lbs?|oz|ft|mi|hr|yr|[a-z]{{3,}}|{CURRENCY})",
        f"(?:{CURRENCY}|R[Ss][.]?|[A-Za-z][a-z]+[. ]) ?[0-9][0-9.]*",
        "[0-9]*[OolI][0-9OolI]*",
    )),
}  # fmt: skip
_TOTAL = "(?i:(?:(?:grand|sub)[- ]?)?totals?(?: ?:| [(].*)?|sum|summe|gesamt|totaal|totale)"
# What programs write for no value, and a person might for a category.
NO_VALUE_PATTERN = r"(?i:[(\[]?null[\])]?|n/?a[nt]?|[\\]+N|#(?:DIV/0|VALUE|NUM|REF|NULL)!|#NAME[?])"
_MAY_BE_SPELLED = (
    "(?i)^(?:[^a-z]|inf|true|false|(?:[tfyn]|yes|no)$|[a-z]+[$]|[a-zč]+[^a-z]*[0-9]|zł)"
)

# The same spellings accept all values that match one of these, so one is tested for them all.
_STAND_INS = {
    "'1.5'": "-?(?:(?:0|[0-9]{4,})[.][0-9]+|[0-9]+[.](?:[0-9]{1,2}|[0-9]{4,}))",
    "'12'": "-?(?:[2-9]|[1-9][0-9]{1,17})",
    "'1.234'": "-?[1-9][0-9]{0,2}[.][0-9]{3}",
    "'1,5'": "-?(?:(?:0|[0-9]{4,}),[0-9]+|[0-9]+,(?:[0-9]{1,2}|[0-9]{4,}))",
    "concat(left(v, 11), '00:00:00', regexp_extract(substr(v, 20), '^[.0-9]*(.*)', 1))": (
        "[-0-9]{10}[ T](?:[01][0-9]|2[0-3]):[0-5][0-9]:[0-5][0-9](?:[.][0-9]+)?"
        "(?:(?:[-+Z]| [^AaPp]).*)?"
    ),
    "translate(v, '23456789', '11111111')": (
        "[^0-9]*[1-9][0-9]{0,11}(?:[^0-9][0-9]{3}){0,5}(?:[.,][0-9]+)?[^0-9]*"
    ),
}


@dataclass(frozen=True)
class Tally:
    """The values of one kind in one column that have the same `marks` beside their digits.

    Those of a missing word are the word. `lowest` and `highest` may be stand-ins.
    """

    kind: int
    marks: str
    count: int
    lowest: str
    highest: str


def tallies_sql(cells: str, missing: Sequence[str], n_whole: int) -> str:
    """A query for each column's position and tallies.

    `cells` has the position `i` and the text `v` of every cell.
    The many tests for a kind run once per distinct value, after common ones are pooled.
    Columns from the position `n_whole` on are only searched for a row of totals.
    """
    is_wanted = f"i < {n_whole} OR {matches('v', _TOTAL)}"
    wanted = f"(SELECT i, CASE WHEN {is_wanted} THEN v ELSE 'x' END AS v FROM {_trimmed(cells)})"
    tests = {bit: spelling.accepts("v") for spelling, bit in BIT.items()}
    tests |= {bit: matches("v", pattern) for bit, pattern in PATTERNS.items()}
    kind = f"""CASE
        WHEN is_missing THEN {MISSING}
        WHEN {matches("v", NO_VALUE_PATTERN)} THEN {NO_VALUE}
        WHEN {matches("v", _TOTAL)} THEN {TOTAL}
        WHEN NOT regexp_like(v, {literal(_MAY_BE_SPELLED)}) THEN 0
        ELSE {" + ".join(f"CASE WHEN {t} THEN {bit} ELSE 0 END" for bit, t in tests.items())} END"""
    # Without `n > 0`, which is always true, Spark merges the two steps and tests every cell.
    return f"""
        SELECT i, kind, CASE WHEN kind >= {NO_VALUE} THEN v WHEN kind % {CODE} > 0
            THEN translate(v, '0123456789', '') ELSE '' END, CAST(sum(n) AS BIGINT), min(v), max(v)
        FROM (SELECT i, v, n, {kind} AS kind FROM (
            SELECT i, is_missing, count(*) AS n,
                CASE WHEN is_missing THEN v ELSE {_stand_in()} END AS v
            FROM (SELECT i, v, {is_among("v", missing)} AS is_missing FROM {wanted})
            GROUP BY 1, 2, 4
        ) WHERE n > 0) GROUP BY 1, 2, 3"""


def example_sql(cells: str, missing: Sequence[str], stand_in: str) -> str:
    """A query for a real value that a tally's `lowest` stands for."""
    is_one = f"NOT {is_among('v', missing)} AND {_stand_in()} = {literal(stand_in)}"
    return f"SELECT v FROM {_trimmed(cells)} WHERE {is_one} LIMIT 1"


def matching_sql(cells: str, missing: Sequence[str], pattern: str) -> str:
    """A query for one value that fits a pattern."""
    is_one = f"NOT {is_among('v', missing)} AND {matches('v', pattern)}"
    return f"SELECT v FROM {_trimmed(cells)} WHERE {is_one} LIMIT 1"


def added_up(rows: Iterable[Sequence[Any]], n_columns: int) -> list[list[Tally]]:
    """Each column's tallies, from the rows that `tallies_sql` gave for any number of chunks."""
    totals: dict[tuple[int, int, str], tuple[int, str, str]] = {}
    for position, kind, marks, count, lowest, highest in rows:
        before, low, high = totals.get((position, kind, marks), (0, lowest, highest))
        totals[position, kind, marks] = before + count, min(low, lowest), max(high, highest)
    columns: list[list[Tally]] = [[] for _ in range(n_columns)]
    for (position, kind, marks), figures in sorted(totals.items()):
        columns[position].append(Tally(kind, marks, *figures))
    return columns


def _trimmed(cells: str) -> str:
    return f"(SELECT i, trim(v) AS v FROM {cells} WHERE v IS NOT NULL)"


def _stand_in() -> str:
    """Most cells need one pattern or none: a word or a date is soon known to have no stand-in."""
    pools = (f"WHEN {matches('v', pattern)} THEN {sql}" for sql, pattern in _STAND_INS.items())
    is_word = "right(v, 1) BETWEEN 'A' AND 'z' AND length(v) < 20"
    is_date = "length(v) = 10 AND substr(v, 5, 1) = '-'"
    return f"CASE WHEN {is_word} OR {is_date} THEN v {' '.join(pools)} ELSE v END"
