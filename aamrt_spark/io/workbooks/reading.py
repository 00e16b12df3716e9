"""One sheet of an Excel workbook as a table."""

from collections import defaultdict
from datetime import date, datetime, time, timedelta
from itertools import chain, islice
from pathlib import Path
from typing import Any

import pyarrow as pa

from aamrt_spark.io.location import Location, warn
from aamrt_spark.io.text.csv_layout import HEAD_LINES, check_header, count_titles, unique_names
from aamrt_spark.io.text.csv_parts import warn_of_empty_rows
from aamrt_spark.io.workbooks.file import Cell, WorkbookFile, opened
from aamrt_spark.io.workbooks.values import HOLDS_VALUES, NUMBER_FORMAT, as_text, from_text
from aamrt_spark.model.errors import AamrtError, listing, suggestion
from aamrt_spark.model.features import MAX_COLUMNS

MAX_CELLS = 50_000_000
_TYPES = {
    bool: pa.bool_(), int: pa.int64(), float: pa.float64(), date: pa.date32(),
    datetime: pa.timestamp("us"), time: pa.time64("us"), timedelta: pa.duration("us"),
}  # fmt: skip


def read_workbook(
    file: Path,
    *,
    sheet: str | None,
    skip: int | None,
    header: bool | None,
    usual: str | None = None,
) -> tuple[pa.Table, str]:
    """The table, and its sheet's name. `skip` counts rows as the sheet numbers them.

    The `usual` sheet is read if there is one of its name and no other is asked for.
    """
    with opened(file) as workbook:
        sheet = _choose_sheet(workbook, sheet or (usual if usual in workbook.parts else None))
        rows = (_narrow(workbook, sheet, *row) for row in workbook.rows(sheet, skip or 0))
        head = list(islice(rows, HEAD_LINES))
        if not head:
            fault = f"has no rows after the first {skip}. Lower --skip" if skip else "is empty"
            raise AamrtError(f"Sheet {sheet!r} of {file} {fault}.")
        if skip is None and (n_titles := count_titles(_as_lines([row for _, row in head]))):
            head = head[n_titles:]
            n_above = head[0][0] - 1
            warn(f"Skipped {n_above} row(s) above the header of {file}; --skip sets how many.")
        titles = {} if header is False else {i: as_text(value) for i, value, _ in head.pop(0)[1]}

        columns: dict[int, list[Any]] = defaultdict(list, {i: [] for i in titles})
        formats: dict[int, set[str | None]] = defaultdict(set)
        n_rows = width = number = 0
        for number, cells in chain(head, rows):
            width = max(width, len(titles), cells[-1][0])
            if n_rows * width > MAX_CELLS:
                raise AamrtError(
                    f"Sheet {sheet!r} of {file} spans more than {MAX_CELLS:,} cells by row "
                    f"{number:,}. Clear any cells outside the table, or save the sheet as CSV."
                )
            for i, value, number_format in cells:
                columns[i] += [*[None] * (n_rows - len(columns[i])), value]
                formats[i].add(number_format)
            n_rows += 1
        if head:
            warn_of_empty_rows(Location(str(file)), number - head[0][0] + 1 - n_rows)

    used = range(min(columns), max(columns) + 1)
    written = [titles.get(i, "") for i in used]
    check_header(Location(str(file)), written, header)
    fields, arrays = [], []
    for i, name in zip(used, unique_names(written), strict=True):
        values = columns.pop(i, [])
        array, metadata = _typed(values + [None] * (n_rows - len(values)))
        if len(shared := set(filter(None, formats[i]))) == 1 and shared != {"General"}:
            metadata[NUMBER_FORMAT] = shared.pop()
        fields.append(pa.field(name, array.type, metadata=metadata or None))
        arrays.append(array)
    return pa.table(arrays, schema=pa.schema(fields)), sheet


def _choose_sheet(workbook: WorkbookFile, wanted: str | None) -> str:
    file = workbook.file
    if wanted is not None:
        for name in workbook.parts:
            if name.casefold() == wanted.casefold():
                return name
        raise AamrtError(f"{file} has no sheet {wanted!r}. {suggestion(wanted, workbook.parts)}")
    filled = [name for name in workbook.parts if workbook.has_data(name)]
    visible = [name for name in filled if name in workbook.visible]
    if len(visible) == 1:
        return visible[0]
    if not filled:
        raise AamrtError(f"{file} is empty.")
    where = "in several sheets" if visible else "only in hidden sheets"
    raise AamrtError(f"{file} has data {where}: {listing(visible or filled)}. Pass --sheet NAME.")


def _narrow(
    workbook: WorkbookFile, sheet: str, number: int, cells: list[Cell]
) -> tuple[int, list[Cell]]:
    if (last := cells[-1][0]) > MAX_COLUMNS:
        raise AamrtError(
            f"{workbook.place(sheet, last, number)} is in column {last:,}, and a sheet may have "
            f"{MAX_COLUMNS:,}. Delete the columns that are not needed."
        )
    return number, cells


def _as_lines(rows: list[list[Cell]]) -> list[list[str]]:
    """Each ends with its last filled cell, so that a note beside the table does not widen all."""
    used = sorted({cell[0] for cells in rows for cell in cells})
    texts = ({i: as_text(value) for i, value, _ in cells} for cells in rows)
    return [[row.get(i, "") for i in used[: used.index(max(row)) + 1]] for row in texts]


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
    return texts, {HOLDS_VALUES: "true"} if can_restore else {}
