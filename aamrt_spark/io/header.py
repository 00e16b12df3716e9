"""Where a table starts among the first rows of a CSV file or a sheet, and its columns' names.

A row is passed over as a title only if it does not read as one of the rows below it.
"""

import re
from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import islice, takewhile, zip_longest
from statistics import median, mode

from aamrt_spark.io.location import ReadOptions, warn
from aamrt_spark.model.errors import AamrtError
from aamrt_spark.model.features import Feature
from aamrt_spark.model.reading import TextOptions

HEAD_ROWS = 1000
_MOST_TITLES, _COMPARED_VALUES = 100, 50
NUMBER = re.compile(r"[-+($€£¥ ]*[.,]?\d[\d.,' \u00a0]*(?:[eE][-+]?\d+)?[-%)€ ]*")
_YEAR = re.compile(r"(19|20)\d\d")

Row = Sequence[str]


@dataclass(frozen=True)
class Hints:
    """The user's options; and a model's, with its columns by their names in lower case."""

    options: ReadOptions
    fitted: TextOptions = field(default_factory=TextOptions)
    columns: Mapping[str, Feature] = field(default_factory=dict)


@dataclass(frozen=True)
class Start:
    """`skip` rows stand above the header or, if there is none, above the data."""

    skip: int
    has_header: bool


def find_start(place: str, rows: Mapping[int, Row], hints: Hints) -> Start:
    """`rows` are by the number of rows above them."""
    options, fitted, wanted = hints.options, hints.fitted, hints.columns
    stripped = ((i, list(map(str.strip, row))) for i, row in rows.items())
    filled = {i: row for i, row in stripped if any(row) and i >= (options.skip or 0)}
    head = _Head(filled, options.missing_words)
    if not head.rows:
        fault = f"has no rows after the first {options.skip}. Lower --skip"
        raise AamrtError(f"{place} {fault if options.skip else 'is empty'}.")

    def named(i: int) -> set[str]:
        return {name.casefold() for name in head.rows[i] if name.casefold() in wanted}

    # The model's own names show a header best. Failing them, the rows do.
    guess = head.below_titles() if options.skip is None else head.first
    ways = [guess, head.first, head.at(fitted.skip or 0)] if options.skip is None else [guess]
    start = max(ways, key=lambda i: len(named(i)))
    names = named(start)
    is_named = bool(names) and (
        len(names) in (len(wanted), len(head.rows[start])) or not all(map(NUMBER.fullmatch, names))
    )
    if options.header is False or (fitted.header is False and not (options.header or is_named)):
        if options.skip is not None:
            skip = options.skip
        elif fitted.header is False and fitted.skip:
            skip = head.below_fitted_titles(place, fitted.skip)
        else:
            skip = head.below_evident_titles(guess)
        if options.header is None and head.is_header(skip):
            raise AamrtError(
                f"{place} starts with names, and the fit's file had none. If its columns are in "
                f"the same order, pass --no-header --skip {head.at(skip) + 1}."
            )
        found = Start(skip, False)
    else:
        if not (options.header or is_named) and head.looks_like_data(start):
            raise AamrtError(
                f"The first row of {place}{' below its titles' * (start > head.first)} looks like "
                f"data: {', '.join(head.rows[start][:5])}. Pass --no-header if it is, --header if "
                "these are column names, or --skip N if N rows stand above the table."
            )
        found = Start(start, True)
    if options.skip is None and found.skip > head.first and not (names and start == fitted.skip):
        warn(f"Skipped {found.skip} row(s) above the table in {place}; --skip sets how many.")
    return found


class _Head:
    """`rows` are those that are not empty."""

    def __init__(self, rows: Mapping[int, Row], missing: Collection[str]) -> None:
        self.rows, self._missing = rows, missing
        self.first = next(iter(rows), 0)

    def at(self, skip: int) -> int:
        return next((i for i in self.rows if i >= skip), self.first)

    def below_titles(self) -> int:
        """The last row that is much fuller than all above it, none of which reads as data."""
        start, most, reach, left = self.first, 0, -1, len(self.rows[self.first])
        for i in list(self.rows)[:-1][:_MOST_TITLES]:
            filled = [column for column, cell in enumerate(self.rows[i]) if cell]
            left = min(left, filled[0])
            is_wider = 2 * most <= filled[-1] - left + 1 and reach < filled[-1]
            if most and (is_wider or most < len(filled)):
                body = self._from(i + 1)
                full = [row for row in self._above(i) if not body.dwarfs(row)]
                if body.is_named_by(self.rows[i]):
                    start = start if any(body.compared(row)[1] for row in full) else i
                elif is_wider and not full:
                    start = i
            most, reach = max(most, len(filled)), max(reach, filled[-1])
        return start

    def below_evident_titles(self, guess: int) -> int:
        """With no header to end them, titles must be such as no row of the table could be."""
        body, above = self._from(guess), [i for i in self.rows if i < guess]
        titles = list(takewhile(lambda i: body.excludes(self.rows[i]), above))
        return self.at(titles[-1] + 1) if titles else 0

    def below_fitted_titles(self, place: str, skip: int) -> int:
        """A fit's `skip` if these rows are titles too, and 0 if they are data."""
        body, above = self._from(skip), self._above(skip)
        if not body.rows or all(body.resembles(row) and not body.excludes(row) for row in above):
            return 0
        fewest = min(map(_n_filled, body.rows))
        if all(
            body.excludes(row) or (2 * _n_filled(row) <= fewest and not body.resembles(row))
            for row in above
        ):
            return skip
        raise AamrtError(
            f"The fit skipped {skip} row(s), and those of {place} may be data: "
            f"{', '.join(above[-1][:5])}. Pass --skip with the number of titles, or --skip 0."
        )

    def is_header(self, skip: int) -> bool:
        return self._from(self.at(skip) + 1).is_named_by(self.rows[self.at(skip)])

    def looks_like_data(self, i: int) -> bool:
        row = self.rows[i]
        n_numbers = sum(bool(NUMBER.fullmatch(cell)) for cell in row)
        body = self._from(i + 1, unlike=row)
        _, n_values, n_recurring = body.compared(row)
        # A column may be named like one of its values, as in `churn`, while others are not.
        is_named = not n_values and n_recurring <= 2 * body.n_unlisted(row)
        return 2 * n_numbers >= len(row) or (body.resembles(row) and not is_named)

    def _above(self, skip: int) -> list[Row]:
        return [row for i, row in self.rows.items() if i < skip]

    def _from(self, skip: int, unlike: Row = ()) -> "_Body":
        rows = (row for i, row in self.rows.items() if i >= skip and row != unlike)
        return _Body(list(islice(rows, 4 * _COMPARED_VALUES)), self._missing)


@dataclass
class _Body:
    """Some rows of the table, with which a row above them is compared."""

    rows: list[Row]
    missing: Collection[str]

    def dwarfs(self, row: Row) -> bool:
        return 2 * _n_filled(row) <= median(map(_n_filled, self.rows))

    def is_named_by(self, row: Row) -> bool:
        n_names, n_values, n_recurring = self.compared(row)
        return n_names > n_values + n_recurring

    def excludes(self, row: Row) -> bool:
        is_ragged = len(row) != mode(map(len, self.rows))
        return self.is_named_by(row) or (is_ragged and not self.compared(row)[1])

    def resembles(self, row: Row) -> bool:
        """Some names may be numbers too, and a word may stand among numbers."""
        n_names, n_values, n_recurring = self.compared(row)
        is_shown = n_values or 0 < _n_filled(row) <= 3 * n_recurring
        return bool(is_shown) and n_values + n_recurring > 2 * n_names

    def n_unlisted(self, row: Row) -> int:
        """How many cells are new to a column that repeats a few values."""
        return sum(
            cell not in (*self.missing, *values) and 0 < 10 * len(set(values)) <= len(values)
            for cell, (_, values) in zip(row, self._columns, strict=False)
        )

    def compared(self, row: Row) -> tuple[int, int, int]:
        """How many cells are unlike the values below, are like them, and are words found there."""
        n_names = n_values = n_recurring = 0
        for cell, (shape, values) in zip(row, self._columns, strict=False):
            if cell in self.missing:
                n_recurring += bool(cell and shape)
            elif not shape or (_shape(cell) != shape and cell in values):
                n_recurring += cell in values
            elif _shape(cell) != shape:
                n_names += 1
            elif not _YEAR.fullmatch(cell) or _is_among_its_like(cell, row, values):
                n_values += 1  # a year is often a name, so only among others like it
        return n_names, n_values, n_recurring

    @cached_property
    def _columns(self) -> list[tuple[str, list[str]]]:
        """Each one's values, and the shape that most of them have."""
        columns = []
        for cells in zip_longest(*self.rows, fillvalue=""):
            values = [cell for cell in cells if cell not in self.missing]
            shapes = Counter(map(_shape, values[:_COMPARED_VALUES]))
            usual = next((shape for shape, n in shapes.items() if 2 * n > shapes.total()), "")
            columns.append((usual, values))
        return columns


def _is_among_its_like(year: str, row: Row, values: Row) -> bool:
    """Beside the next year or the last, any number of four digits is not enough."""
    if {str(int(year) - 1), str(int(year) + 1)} & set(row):
        return 2 * sum(bool(_YEAR.fullmatch(value)) for value in values) > len(values)
    return any(len(value) == 4 for value in values)


def _n_filled(row: Row) -> int:
    return sum(map(bool, row))


def _shape(cell: str) -> str:
    """What the numbers, dates, codes or truth values of a column share. Words share nothing."""
    if NUMBER.fullmatch(cell):
        return "9"
    if cell.lower() in ("true", "false"):
        return "true"
    shape, n_numbers = re.subn(r"\d+", "9", cell)
    return re.sub(r"(?<=9[- ])[A-Za-z]{3}(?=[- ]9)", "May", shape) if n_numbers else ""


def unique_names(header: Row) -> list[str]:
    """A blank name becomes `column3`, and a repeated one `name_2`."""
    given = [name.strip() for name in header]
    reserved = {name.casefold() for name in given}
    names: dict[str, str] = {}
    for position, written in enumerate(given, start=1):
        name = stem = written or f"column{position}"
        copies = 1
        while name.casefold() in names or (name != written and name.casefold() in reserved):
            copies += 1
            name = f"{stem}_{copies}"
        if name != written and any(given):
            was = f"repeats the name {written!r}" if written else "has no name"
            warn(f"Column {position} {was}, so it is called {name!r}.")
        names[name.casefold()] = name
    return list(names.values())
