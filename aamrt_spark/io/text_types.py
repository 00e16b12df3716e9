"""Type inference for text columns, from every row. Runs on the driver.

DuckDB or Spark counts each column's values by kind: a bitmask of the spellings that accept the
value. A column that could be misread is refused, with the option that settles it.
"""

import warnings
from collections.abc import Collection, Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass

from aamrt_spark.io import spellings
from aamrt_spark.io.location import ReadOptions, warn
from aamrt_spark.io.spellings import SPELLINGS, STAND_INS, Spelling, is_present, matches
from aamrt_spark.model.errors import AamrtError
from aamrt_spark.model.features import NUMBER_TYPES

_BIT = {spelling: 1 << i for i, spelling in enumerate(SPELLINGS)}
_CODE, _UNREADABLE, _UNDECODED, _TOTAL = (1 << len(SPELLINGS) + i for i in range(4))
_NUMBER = sum(bit for spelling, bit in _BIT.items() if spelling.type in NUMBER_TYPES)
_ANY_SPELLING = sum(_BIT.values())
_REMEDIES = {
    "decimal": "--decimal . or --decimal ,",
    "date_order": "--date-order dmy or --date-order mdy",
}


@dataclass(frozen=True)
class Tally:
    """The values of one kind in one column."""

    kind: int
    count: int
    lowest: str
    highest: str


def count_spellings_sql(cells: str, missing: Sequence[str]) -> str:
    """A query for each column's position and tallies.

    `cells` has the position `i` and the text `v` of every cell.
    The many tests for a kind run once per distinct value, after common numbers are pooled.
    """
    pools = (f"WHEN {matches('v', pattern)} THEN '{v}'" for v, pattern in STAND_INS.items())
    # Without `n > 0`, which is always true, Spark merges the two steps and tests every cell.
    return f"""
        SELECT i, {_kind_sql("v")} AS kind, CAST(sum(n) AS BIGINT), min(v), max(v) FROM (
            SELECT i, CASE {" ".join(pools)} ELSE v END AS v, count(*) AS n
            FROM (SELECT i, trim(v) AS v FROM {cells})
            WHERE {is_present("v", missing)} GROUP BY 1, 2
        ) WHERE n > 0 GROUP BY 1, 2"""


def _kind_sql(text: str) -> str:
    tests = {bit: spelling.accepts(text) for spelling, bit in _BIT.items()} | {
        _CODE: matches(text, spellings.CODE),
        _UNREADABLE: matches(text, spellings.UNREADABLE),
    }
    every_test = " + ".join(f"CASE WHEN {t} THEN {bit} ELSE 0 END" for bit, t in tests.items())
    return f"""CASE
        WHEN instr({text}, '\ufffd') > 0 THEN {_UNDECODED}
        WHEN lower({text}) IN ('total', 'total:', 'totals', 'grand total') THEN {_TOTAL}
        WHEN NOT regexp_like({text}, '(?i)^(?:[^a-z]|inf|true|false|[a-z]+[-/. ]+[0-9])') THEN 0
        ELSE {every_test} END"""


def choose_spellings(
    tallies: Mapping[str, Sequence[Tally]],
    options: ReadOptions,
    *,
    text: Collection[str] = (),
    may_be_text: Collection[str] = (),
    never_text: Collection[str] = (),
) -> dict[str, Spelling | None]:
    """A spelling for each column, or None for text.

    `text` columns stay text. `may_be_text` names categories, which may mix numbers with words.
    `never_text` names columns that a model knows as numbers, dates or truth values.
    """
    candidates = {name: _accepting(column, options) for name, column in tallies.items()}
    # A file keeps to one convention, so a column that shows it settles the others.
    shown = {
        found[0].convention
        for name, found in candidates.items()
        if name not in text and _agree(found)
    }
    chosen: dict[str, Spelling | None] = {}
    for name, column in tallies.items():
        found = candidates[name]
        if garbled := [tally for tally in column if tally.kind == _UNDECODED]:
            raise AamrtError(
                f"Column {name!r} holds {garbled[0].lowest!r}, which is not {options.encoding} "
                "text. Pass --encoding; Windows programs often write cp1252."
            )
        for tally in column:
            if tally.kind == _TOTAL and tally.count == 1:
                warn(f"One row has {tally.lowest!r} in {name!r}. If it sums the others, remove it.")
        codes = [tally.lowest for tally in column if tally.kind & _CODE]
        if name in text:
            chosen[name] = None
        elif codes and name not in never_text and not any(_is_fraction(t) for t in column):
            warn(f"Column {name!r} holds codes such as {codes[0]!r}, so it is read as text.")
            chosen[name] = None
        elif found:
            chosen[name] = _disambiguate(name, column, found, shown, options)
        else:
            if name not in may_be_text:
                _refuse_if_not_text(name, column, name in never_text)
            chosen[name] = None
    return chosen


def spelling_if_clear(column: Sequence[Tally], options: ReadOptions) -> Spelling | None:
    """The spelling of a column that the model does not use: None if unclear, with no warning."""
    with warnings.catch_warnings(), suppress(AamrtError):
        warnings.simplefilter("ignore")
        return choose_spellings({"": column}, options)[""]
    return None


def _is_fraction(tally: Tally) -> bool:
    return bool(tally.kind & _NUMBER) and not tally.lowest.lstrip("+-").isdigit()


def _accepting(column: Sequence[Tally], options: ReadOptions) -> list[Spelling]:
    return [
        spelling
        for spelling, bit in _BIT.items()
        if all(tally.kind & bit for tally in column) and _is_allowed(spelling, options)
    ]


def _is_allowed(spelling: Spelling, options: ReadOptions) -> bool:
    if spelling.convention is None:
        return True
    option, value = spelling.convention
    return getattr(options, option) in (None, value)


def _disambiguate(
    name: str,
    column: Sequence[Tally],
    found: list[Spelling],
    shown: Collection[tuple[str, str] | None],
    options: ReadOptions,
) -> Spelling:
    """Resolve ambiguity: 1.234 as a fraction or a thousand, 01/02/2024 in either month."""
    first = found[0]
    unclear = [tally.lowest for tally in column if tally.kind & _NUMBER != _NUMBER]
    if first.convention is None or not unclear or _agree(found):
        return first
    backed = [spelling for spelling in found if spelling.convention in shown]
    if backed and _agree(backed):
        return backed[0]
    option = first.convention[0]
    # Semicolons are what spreadsheets write where the decimal mark is a comma.
    if option == "decimal" and options.delimiter != ";" and "," not in "".join(unclear):
        return first
    raise AamrtError(
        f"Column {name!r} holds values like {unclear[0]!r}, which can be read in two ways. "
        f"Pass {_REMEDIES[option]}"
    )


def _agree(found: Iterable[Spelling]) -> bool:
    return len({spelling.convention for spelling in found}) == 1


def _refuse_if_not_text(name: str, column: Sequence[Tally], never_text: bool) -> None:
    """No spelling accepts the whole column. Let it pass only if it is plainly text."""
    ranked = sorted(column, key=lambda tally: (-tally.count, tally.lowest))
    n_values = sum(tally.count for tally in column)
    values = [tally for tally in ranked if tally.kind & _ANY_SPELLING]
    words = [tally for tally in ranked if not tally.kind & _ANY_SPELLING]
    n_words = sum(tally.count for tally in words)
    one_word = len(words) == 1 and words[0].lowest == words[0].highest
    otherwise = "" if never_text else " Or name the column in --nominal or --exclude."
    if values and words and (never_text or one_word or n_words <= n_values / 2):
        most = "numbers" if values[0].kind & _NUMBER else f"values like {values[0].lowest!r}"
        remedy = (
            "If that row sums the others, remove it"
            if words[0].kind == _TOTAL
            else f"If that means a missing value, pass --missing {words[0].lowest!r}"
        )
        raise AamrtError(
            f"Column {name!r} holds {most}, but also "
            f"{words[0].lowest!r} ({n_words:,} of {n_values:,} values are unlike the rest). "
            f"{remedy}.{otherwise}"
        )
    if values and not words:
        shared = [tally for tally in values if not tally.kind & values[0].kind] or values[-1:]
        examples = dict.fromkeys(repr(tally.lowest) for tally in (values[0], shared[0]))
        raise AamrtError(
            f"Column {name!r} holds values like {' and '.join(examples)}, and no one way of "
            f"reading fits them all. Mend the file, or check --decimal and --date-order.{otherwise}"
        )
    if never_text or ranked[0].kind & _UNREADABLE:
        raise AamrtError(
            f"Column {name!r} holds {ranked[0].lowest!r}, which is not a plain number or date. "
            f"Write numbers without a unit and dates as 2024-01-31.{otherwise}"
        )
