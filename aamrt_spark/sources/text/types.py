"""Type inference for text columns, from the tallies of every row. Runs on the driver.

A column that could be misread is refused, with the option that settles it.
"""

import re
from collections.abc import Callable, Iterable

from aamrt_spark.io.location import ReadOptions, warn
from aamrt_spark.model.errors import AamrtError, listing
from aamrt_spark.model.features import FLOAT_TYPES, NUMBER_TYPES, TIME_TYPES
from aamrt_spark.model.reading import ColumnFormat, Convention, Reading
from aamrt_spark.sources.text import tallies
from aamrt_spark.sources.text.spellings import TRUTH, TextFormat
from aamrt_spark.sources.text.tallied import (
    ANY_SPELLING,
    NOT_UNIT,
    NUMBER,
    TextColumn,
    accepting,
    agree,
    is_ambiguous,
    is_amount,
    unclear_values,
    unit_of,
)
from aamrt_spark.sources.text.tallies import Tally

OR_LEAVE_OUT = " Or name the column in --nominal or --exclude."
_REMEDIES = {
    "decimal": "--decimal . or --decimal ,",
    "date_order": "--date-order dmy or --date-order mdy",
}
# But for 0 and -1, -99 or -999, which are written so among fractions too.
_UNDER_A_THOUSAND = "(?:[^-0-9.,]*[1-9][0-9]{0,2}|[^0-9.,]*(?:[1-8][0-9]|9[0-8])[0-9]?)[^0-9.,]*"
_NO_CELLS_OWN = "[^.,]*(?:[.][0-9]{2}0|,[0-9]{3})[^0-9]*"
_PADDED_FRACTION = "[^.]*[.][0-9]{2}0[^0-9]*"


class TextTypes:
    """Chooses spellings for the columns of one file.

    A file keeps to one convention, so one of the `witnesses` that shows it settles the others.
    `example` gives a column's real value for a stand-in, and `matching` one that fits a pattern.
    """

    def __init__(
        self,
        witnesses: Iterable[TextColumn],
        options: ReadOptions,
        fitted: Reading,
        example: Callable[[str, str], str],
        matching: Callable[[str, str], str | None],
    ) -> None:
        self._options, self._fitted, self._example = options, fitted, example
        self._matching = matching
        self._shown: dict[str, TextFormat] = {}
        for column in witnesses:
            found = accepting(column, options)
            is_written = column.expected != "string" and not column.holds_numbers
            if is_written and agree(found) and found[0].option:
                self._shown[column.name] = found[0]

    def spelling(self, column: TextColumn) -> TextFormat | None:
        """None for text."""
        name, values = column.name, column.values
        if column.expected == "string":
            return None
        if column.expected == "boolean" and all(t.kind & tallies.TRUTH_VALUE for t in values):
            return TRUTH
        if column.code is not None:
            return None
        found = accepting(column, self._options)
        if column.is_category and (not found or found[0].is_amount):
            return None
        if not found:
            self._refuse_if_not_text(column)
            return None
        self._check_units(column)
        if column.holds_numbers:
            self._refuse_text_among_fractions(name)
        if words := [tally for tally in column.present if tally not in values]:
            warn(
                f"Column {name!r} holds {listing(tally.lowest for tally in words)} in "
                f"{sum(tally.count for tally in words):,} row(s), which are read as missing."
            )
        return (
            self._disambiguated(column, found) if is_ambiguous(column, self._options) else found[0]
        )

    def spelled(self, column: TextColumn, spelling: TextFormat) -> ColumnFormat:
        """What a model keeps of a column."""
        values = column.values
        words = {t.marks for t in column.tallies if t not in values}
        has_words = any(not re.fullmatch("[-+]?[0-9]+([.][0-9]+)?", word) for word in words)
        if spelling.type in NUMBER_TYPES:
            amounts = [tally.marks for tally in values if is_amount(tally)]
            marks = set("".join(tally.marks for tally in values)) & set(NOT_UNIT)
            marks -= {"+", "-", "." if spelling.convention == "." else ""}
            marks |= {"-" for each in amounts if "-" in each}
            unit = "".join(column.units)
            needs_cast = bool(marks or unit or has_words)
            return ColumnFormat(
                self._convention(column, spelling), unit, "".join(sorted(marks)), needs_cast
            )
        if spelling.type in TIME_TYPES:
            is_iso = all(re.fullmatch(r"--([ T]:(:\.?(Z|[-+]:?)?)?)?", t.marks) for t in values)
            is_plain = is_iso and spelling.convention in ("ymd", "")
            # Letters are month names, AM and PM, or zones.
            marks = {"a" if m.isalpha() else m for t in values for m in t.marks if m != "T"}
            shown = "" if is_plain else "".join(sorted(marks))
            return ColumnFormat(
                "" if is_plain else spelling.convention, "", shown, has_words or not is_plain
            )
        return ColumnFormat(needs_cast=has_words)

    def _convention(self, column: TextColumn, spelling: TextFormat) -> Convention:
        """Whole numbers show none, and a later file's may have a mark between thousands."""
        if agree(found := accepting(column, self._options)) or unclear_values(column, found):
            return spelling.convention
        shown = {each.convention for each in self._shown.values() if each.option == "decimal"}
        return shown.pop() if len(shown) == 1 else ""

    def _disambiguated(self, column: TextColumn, found: list[TextFormat]) -> TextFormat:
        """1.234 may be a fraction or a thousand, and 01/02/2024 in either month."""
        first, options = found[0], self._options
        shown = {n: s.convention for n, s in self._shown.items() if s.option == first.option}
        before = {name: self._fitted.spelled(name).convention for name in (*shown, column.name)}
        # Semicolons are what spreadsheets write where the decimal mark is a comma.
        is_same_kind_of_file = all(before[name] in ("", shown[name]) for name in shown) and (
            first.option != "decimal"
            or options.delimiter is None
            or (options.delimiter == ";") == (self._fitted.options.delimiter == ";")
        )
        unclear = unclear_values(column, found)
        has_commas = any("," in tally.marks for tally in unclear)
        # One word among JSON's numbers makes text of them all.
        may_be_numbers = (
            column.holds_numbers is None and column.values != column.tallies and not has_commas
        )
        for conventions in ({before[column.name]} if is_same_kind_of_file else (), shown.values()):
            backed = [spelling for spelling in found if spelling.convention in conventions]
            if agree(backed) and may_be_numbers and backed[0].convention == ",":
                raise self._two_ways(column, found)
            if agree(backed):
                return backed[0]
        may_be_point = (
            first.option == "decimal" and options.delimiter != ";" and before[column.name] != ","
        )
        if may_be_point and not has_commas:
            self._refuse_if_grouped(column)
            return first
        if may_be_point and column.units & {"$", "£", "¥", "₹"}:
            return first
        raise self._two_ways(column, found)

    def _refuse_if_grouped(self, column: TextColumn) -> None:
        """Every point has three digits after it, and yet some numbers have no point.

        A writer of fractions pads them all, as in 850.000, or none, and then some have fewer
        digits. If the model had fractions here, only a padded one such as 4.250 tells against it.
        """
        name = column.name
        if all("." in tally.marks for tally in column.values):
            return
        whole = self._matching(name, _UNDER_A_THOUSAND)
        pattern = _PADDED_FRACTION if column.expected in FLOAT_TYPES else ".*[.].*"
        if whole and (pointed := self._matching(name, pattern)):
            raise AamrtError(
                f"Column {name!r} holds values like {whole!r} and {pointed!r}, whose point may "
                f"stand between thousands. If so, pass --decimal , and otherwise --decimal ."
            )

    def _refuse_text_among_fractions(self, name: str) -> None:
        """A sheet's own fractions say nothing of how its text is written."""
        has_commas = any(each.convention == "," for each in self._shown.values())
        if has_commas and (text := self._matching(name, _NO_CELLS_OWN)):
            raise AamrtError(
                f"Column {name!r} has both numbers and text such as {text!r}, and the sheet's "
                "other text has decimal commas. Make all of the column's cells numbers."
            )

    def _two_ways(self, column: TextColumn, found: list[TextFormat]) -> AamrtError:
        value = self._real(column, unclear_values(column, found)[0])
        return AamrtError(
            f"Column {column.name!r} holds values like {value}, which can be read in two ways. "
            f"Pass {_REMEDIES[str(found[0].option)]}"
        )

    def _check_units(self, column: TextColumn) -> None:
        units, values = column.units, column.values
        examples = {unit_of(t) if is_amount(t) else "": t for t in values if t.highest != "0"}
        if len(units) > 1 or ("%" in units and "" in examples):
            first, second, *_ = (t for unit, t in examples.items() if unit or "%" in units)
            raise AamrtError(
                f"Column {column.name!r} holds {self._real(column, first)} and "
                f"{self._real(column, second)}, which are in different units. Convert them to "
                f"one.{_otherwise(column)}"
            )
        was, now = self._fitted.spelled(column.name).unit, "".join(units)
        if column.expected and values and was != now and ("%" in (was, now) or (was and now)):
            warn(
                f"Column {column.name!r} had {f'the unit {was!r}' if was else 'no unit'} in the "
                f"fit, and here it holds values like {self._real(column, values[0])}. Nothing is "
                f"converted{', and 10% is read as 0.1' * ('%' in (was, now))}."
            )

    def _refuse_if_not_text(self, column: TextColumn) -> None:
        """No spelling accepts the whole column. Let it pass only if it is plainly text."""
        name, expected = column.name, column.expected
        kinds: dict[int, int] = {}
        for tally in column.values:
            kinds[tally.kind] = kinds.get(tally.kind, 0) + tally.count
        ranked = sorted(column.values, key=lambda t: (-kinds[t.kind], -t.count, t.lowest))
        values = [tally for tally in ranked if tally.kind & ANY_SPELLING]
        words = [tally for tally in ranked if not tally.kind & ANY_SPELLING]
        if not (expected or column.units) and all(map(is_amount, values)):  # such as 5- and 6+
            values = []
        n_values, n_words = (sum(tally.count for tally in some) for some in (ranked, words))
        one_word = len(words) == 1 and words[0].lowest == words[0].highest
        if values and words and (expected or one_word or n_words <= n_values / 2):
            is_number = values[0].kind & NUMBER
            most = "numbers" if is_number else f"values like {self._real(column, values[0])}"
            word = self._real(column, words[0])
            raise AamrtError(
                f"Column {name!r} holds {most}, but also {word} ({n_words:,} of {n_values:,} "
                f"values are unlike the rest). {_remedy(name, word, words[0])}.{_otherwise(column)}"
            )
        if values and not words:
            shared = [tally for tally in values if not tally.kind & values[0].kind & ANY_SPELLING]
            examples = (self._real(column, tally) for tally in (values[0], (shared or values)[-1]))
            raise AamrtError(
                f"Column {name!r} holds values like {' and '.join(dict.fromkeys(examples))}, and "
                "no one way of reading fits them all. Mend the file, or check --decimal and "
                f"--date-order.{_otherwise(column)}"
            )
        if expected or ranked[0].kind & tallies.UNREADABLE:
            raise AamrtError(
                f"Column {name!r} holds {self._real(column, ranked[0])}, which is not a plain "
                "number or date. Write numbers as 1234.5 and dates as 2024-01-31."
                f"{_otherwise(column)}"
            )

    def _real(self, column: TextColumn, tally: Tally) -> str:
        return f"{self._example(column.name, tally.lowest)!r:.200}"


def _remedy(name: str, word: str, tally: Tally) -> str:
    if tally.kind == tallies.TOTAL:
        return "If that row sums the others, remove it"
    if word.casefold() == repr(name).casefold():
        return "If that row repeats the header, remove it"
    is_repeated = tally.lowest == tally.highest and tally.count > 1
    if tally.kind & tallies.UNREADABLE or not (is_repeated or re.search(r"^\D*$", word)):
        return f"Mend it, or if it means a missing value, pass --missing {word}"
    return f"If that means a missing value, pass --missing {word}"


def _otherwise(column: TextColumn) -> str:
    return "" if column.expected else OR_LEAVE_OUT
