"""One sheet of an Excel workbook as a table."""

from collections import defaultdict
from collections.abc import Collection, Iterable
from contextlib import suppress
from datetime import date, datetime, time, timedelta
from itertools import chain, islice
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from aamrt_spark.io.header import HEAD_ROWS, Hints, Start, find_start, unique_names
from aamrt_spark.io.location import warn
from aamrt_spark.io.workbooks.file import Cells, WorkbookFile, opened
from aamrt_spark.io.workbooks.values import (
    HOLDS_FRACTIONS,
    HOLDS_VALUES,
    NUMBER_FORMAT,
    as_text,
    from_text,
)
from aamrt_spark.model.errors import AamrtError, listing, suggestion

MAX_CELLS = 50_000_000
_TYPES = {
    bool: pa.bool_(), int: pa.int64(), float: pa.float64(), date: pa.date32(),
    datetime: pa.timestamp("us"), time: pa.time64("us"), timedelta: pa.duration("us"),
}  # fmt: skip


def read_workbook(file: Path, hints: Hints) -> tuple[pa.Table, str, Start]:
    """The table, down to its last row with a value; its sheet's name; and where it starts."""
    with opened(file) as workbook:
        sheet = _choose_sheet(workbook, hints)
        place = f"sheet {sheet!r} of {file}"
        rows = workbook.rows(sheet, hints.options.skip or 0)
        head = dict(islice(rows, HEAD_ROWS))
        start = find_start(place, _as_text(head), hints)
        head = {number: cells for number, cells in head.items() if number > start.skip}
        first = min(head) + start.has_header
        header = head.pop(min(head)) if start.has_header else {}
        table = _table(place, header, chain(head.items(), rows), first)
    return table, sheet, start


def _table(place: str, header: Cells, rows: Iterable[tuple[int, Cells]], first: int) -> pa.Table:
    """`first` is the number of the row after the header."""
    columns: dict[int, list[Any]] = defaultdict(list, {i: [] for i in header})
    formats: dict[int, set[str | None]] = defaultdict(set)
    places: list[int] = []
    width = max(header, default=0)
    for number, cells in rows:
        width = max(width, *cells)
        if (number - first) * width > MAX_CELLS:
            raise AamrtError(
                f"The {place} spans more than {MAX_CELLS:,} cells by row {number:,}. Clear any "
                "cells outside the table, or save the sheet as CSV."
            )
        for i, (value, number_format) in cells.items():
            columns[i] += [*[None] * (len(places) - len(columns[i])), value]
            formats[i].add(number_format)
        places.append(number - first)
    used = range(min(columns), max(columns) + 1)
    names = unique_names([as_text(header[i][0]) if i in header else "" for i in used])
    fields, arrays = [], []
    for i, name in zip(used, names, strict=True):
        values = columns.pop(i, [])
        array, metadata = _typed(values + [None] * (len(places) - len(values)))
        if len(shared := set(filter(None, formats[i]))) == 1 and shared != {"General"}:
            metadata[NUMBER_FORMAT] = shared.pop()
        fields.append(pa.field(name, array.type, metadata=metadata or None))
        arrays.append(array)
    held = np.full(max(places, default=-1) + 1, -1)  # the file leaves out its empty rows
    held[places] = np.arange(len(places))
    return pa.table(arrays, schema=pa.schema(fields)).take(pa.array(held, mask=held < 0))


def _choose_sheet(workbook: WorkbookFile, hints: Hints) -> str:
    file, given, fitted = workbook.file, hints.options.sheet, hints.fitted.sheet
    if given is not None:
        for name in workbook.sheets:
            if name.casefold() == given.casefold():
                return name
        raise AamrtError(f"{file} has no sheet {given!r}. {suggestion(given, workbook.sheets)}")
    filled = [name for name in workbook.sheets if workbook.has_data(name)]
    visible = [name for name in filled if name not in workbook.hidden]
    if hints.columns and len(filled) > 1:
        n_named = {name: _n_named(workbook, name, hints.columns) for name in visible}
        visible = [name for name in visible if n_named[name] == max(n_named.values())]
        if fitted in visible and len(visible) > 1 and n_named[fitted]:
            warn(
                f"{listing(visible)} all have the model's columns. Read {fitted!r}, as in the fit."
            )
        if fitted in visible or (fitted in filled and not any(n_named.values())):
            return str(fitted)
    if len(visible) == 1 or filled == [fitted]:
        return (visible or filled)[0]
    if not filled:
        raise AamrtError(f"{file} is empty.")
    where = "in several sheets" if visible else "only in hidden sheets"
    raise AamrtError(f"{file} has data {where}: {listing(visible or filled)}. Pass --sheet NAME.")


def _n_named(workbook: WorkbookFile, sheet: str, columns: Collection[str]) -> int:
    with suppress(AamrtError):  # a sheet that is not read may hold anything
        rows = _as_text(dict(islice(workbook.rows(sheet), 20))).values()
        return max(
            (sum(cell.strip().casefold() in columns for cell in row) for row in rows), default=0
        )
    return 0


def _as_text(head: dict[int, Cells]) -> dict[int, list[str]]:
    used = sorted(set().union(*head.values()))
    return {
        number - 1: [as_text(cells[i][0]) if i in cells else "" for i in used]
        for number, cells in head.items()
    }


def _typed(values: list[Any]) -> tuple[pa.Array, dict[bytes, str]]:
    """A column, and its metadata."""
    kinds = set(map(type, values)) - {type(None)}
    if kinds == {datetime} and all(v is None or v.time() == time() for v in values):
        return pa.array([v and v.date() for v in values], pa.date32()), {}
    if kinds == {int, float}:  # to Excel they are one type
        kinds = {float}
    if len(kinds) == 1 and kinds != {str}:
        try:
            return pa.array(values, _TYPES[next(iter(kinds))]), {}
        except (OverflowError, pa.ArrowInvalid):  # integers that the type would not hold exactly
            pass
    texts = pa.array([None if v is None else as_text(v) for v in values], pa.string())
    # If some text looks like a value, the two could not be told apart again.
    can_restore = kinds - {str} and all(from_text(v) is v for v in values if type(v) is str)
    marks = {
        HOLDS_VALUES: can_restore,
        HOLDS_FRACTIONS: any(type(v) is float and v % 1 for v in values),
    }
    return texts, {key: "true" for key in marks if marks[key]}
