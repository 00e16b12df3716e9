"""Warnings and advice about words in a file that may not be what they are taken for."""

import re
from collections.abc import Collection, Iterable, Mapping, Sequence

from aamrt_spark.io.location import warn
from aamrt_spark.model.errors import AamrtError, listing
from aamrt_spark.sources.text import tallies
from aamrt_spark.sources.text.tallied import TextColumn

_FEW_LINES = 20  # may be categories


def refuse_unparted(header: str, lines: Sequence[str]) -> None:
    """A file's only column may be whole lines, which a fit would take for ids and leave out."""
    width, widths = len(header.split()), [len(line.split()) for line in lines]
    if width < 2 or len(set(lines)) <= max(_FEW_LINES, 0.75 * len(lines)) or min(widths) < 2:
        return
    advice = (
        'pass --delimiter " "'
        if set(widths) == {width}
        else "some values have spaces too, or are blank: save it with commas or tabs"
    )
    raise AamrtError(
        f"The file was read as one column, {header!r}. If spaces part its columns, {advice}."
    )


def warn_of_totals(columns: Iterable[TextColumn]) -> None:
    for column in columns:
        totals = [tally for tally in column.tallies if tally.kind == tallies.TOTAL]
        n_totals = sum(tally.count for tally in totals)
        if n_totals == 1:
            word = totals[0].lowest
            warn(f"One row has {word!r} in {column.name!r}. If it sums the others, remove it.")
        elif n_totals and 10 * n_totals < sum(tally.count for tally in column.tallies):
            warn(
                f"{n_totals:,} rows have {listing(dict.fromkeys(t.lowest for t in totals))} in "
                f"{column.name!r}. If they sum others, remove them."
            )


def warn_of_two_spellings(name: str, pair: tuple[str, str]) -> None:
    warn(f"Column {name!r} holds both {pair[0]!r} and {pair[1]!r}, so it stays text.")


def warn_of_na(columns: Mapping[str, TextColumn], categories: Collection[str]) -> None:
    """It may be North America or Namibia. R writes it for any missing value, numbers included."""
    holding = [
        n
        for n, c in columns.items()
        if any(t.marks == "NA" for t in c.tallies if t.kind == tallies.MISSING)
    ]
    is_in_numbers = any(name not in categories for name in holding)

    def holds_codes(name: str) -> bool:
        ends = (end for t in columns[name].present for end in (t.lowest, t.highest))
        return all(re.fullmatch("[A-Z]{2,5}", end) for end in ends)

    if names := [n for n in holding if n in categories and (holds_codes(n) or not is_in_numbers)]:
        warn(
            f"'NA' is read as a missing value in {listing(names, 5)}. If it is a category, such as "
            "North America, pass --not-missing NA."
        )
