"""What the tallies of one text column show, and the spellings that accept all its values."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from aamrt_spark.io.location import ReadOptions
from aamrt_spark.model.features import NUMBER_TYPES, TIME_TYPES, ColumnType
from aamrt_spark.model.reading import GROUP_MARKS, MINUS_MARKS
from aamrt_spark.sources.text import tallies
from aamrt_spark.sources.text.spellings import SPELLINGS, TextFormat
from aamrt_spark.sources.text.tallies import BIT, Tally

NUMBER = sum(bit for spelling, bit in BIT.items() if spelling.type in NUMBER_TYPES)
_AMOUNT = sum(bit for spelling, bit in BIT.items() if spelling.is_amount)
_DECIMAL_COMMA = sum(bit for spelling, bit in BIT.items() if spelling.convention == ",")
ANY_SPELLING = sum(BIT.values())
_FEWEST_LETTERED = 3
NOT_UNIT = f".,()+{GROUP_MARKS}{MINUS_MARKS}"


@dataclass(frozen=True)
class TextColumn:
    """`expected` is its type if that is settled. A category may mix numbers with words.

    `holds_numbers` is whether some cells were true fractions, written here with a point. JSON does
    not tell, and gives None.
    """

    name: str
    tallies: Sequence[Tally]
    expected: ColumnType | None = None
    is_category: bool = False
    holds_numbers: bool | None = False

    @property
    def present(self) -> list[Tally]:
        return [tally for tally in self.tallies if tally.kind != tallies.MISSING]

    @property
    def values(self) -> list[Tally]:
        """Among numbers or dates, a word such as #DIV/0! is none."""
        is_typed = self.expected or any(tally.kind & ANY_SPELLING for tally in self.present)
        dropped = tallies.NO_VALUE if is_typed and not self.is_category else None
        return [tally for tally in self.present if tally.kind != dropped]

    @property
    def has_a_type(self) -> bool:
        """Whether every value is a number, a date or a truth value."""
        return bool(self.values) and all(tally.kind & ANY_SPELLING for tally in self.values)

    @property
    def code(self) -> Tally | None:
        """What shows that its digits are codes: a leading zero, or letters in some of them."""
        values = self.values
        if self.expected or any(map(_is_fraction, values)):
            return None
        if padded := [tally for tally in values if tally.kind & tallies.CODE]:
            return padded[0]
        words = [tally for tally in values if not tally.kind & ANY_SPELLING]
        numbers = [tally for tally in values if tally.kind & ANY_SPELLING]
        if not numbers or any(tally.marks for tally in numbers):
            return None
        lettered = [t for t in words if t.kind & tallies.LETTERED and not t.kind & tallies.MEASURED]
        n_lettered = sum(tally.count for tally in lettered)
        n_measured = sum(tally.count for tally in words if tally.kind & tallies.MEASURED)
        is_long = any(re.search("[0-9]{5}", tally.lowest) for tally in lettered)
        is_no_slip = n_lettered > n_measured and (n_lettered >= _FEWEST_LETTERED or is_long)
        return lettered[0] if is_no_slip else None

    @property
    def has_words_among_numbers(self) -> bool:
        """A row of totals is no such word."""
        kinds = {tally.kind for tally in self.values}
        has_both = any(k & NUMBER for k in kinds) and not all(k & ANY_SPELLING for k in kinds)
        return has_both and tallies.TOTAL not in kinds and self.code is None

    @property
    def has_fractions(self) -> bool:
        return self.has_a_type and any(map(_is_fraction, self.values))

    @property
    def units(self) -> set[str]:
        return {unit_of(tally) for tally in self.values if is_amount(tally)} - {""}


def is_ambiguous(column: TextColumn, options: ReadOptions) -> bool:
    found = accepting(column, options)
    return bool(found and found[0].option and not agree(found) and unclear_values(column, found))


def is_amount(tally: Tally) -> bool:
    """Whether it is a number only as an amount."""
    return bool(tally.kind & _AMOUNT) and not tally.kind & (ANY_SPELLING - _AMOUNT)


def unit_of(tally: Tally) -> str:
    return "".join(mark for mark in tally.marks if mark not in NOT_UNIT)


def _is_fraction(tally: Tally) -> bool:
    is_digits = tally.kind & tallies.CODE or tally.lowest.lstrip("+-").isdigit()
    return bool(tally.kind & NUMBER) and not is_digits


def unclear_values(column: TextColumn, found: Sequence[TextFormat]) -> list[Tally]:
    is_date = bool(found) and found[0].type in TIME_TYPES
    return [tally for tally in column.values if is_date or {".", ","} & set(tally.marks)]


def accepting(column: TextColumn, options: ReadOptions) -> list[TextFormat]:
    shared = ANY_SPELLING - _DECIMAL_COMMA * bool(column.holds_numbers)
    for tally in column.values:
        shared &= tally.kind
    if not column.values and column.expected:  # so that a column with no values has the right type
        return [next((s for s in SPELLINGS if s.type == column.expected), SPELLINGS[1])]
    return [
        spelling
        for spelling, bit in BIT.items()
        if shared & bit
        and (
            not spelling.option or getattr(options, spelling.option) in (None, spelling.convention)
        )
    ]


def agree(found: Iterable[TextFormat]) -> bool:
    return len({spelling.convention for spelling in found}) == 1
