"""A table as an Excel workbook. A value that a cell would change is written as text."""

import json
import math
import re
from collections.abc import Iterator
from datetime import date, datetime, timedelta
from decimal import Decimal
from pathlib import Path
from typing import Any

import pyarrow as pa

from aamrt_spark.backends.spool import Spool
from aamrt_spark.io.workbooks.file import require_openpyxl
from aamrt_spark.io.workbooks.values import (
    DAY_ZERO,
    FIRST_TRUE_DAY,
    HOLDS_VALUES,
    MS_PER_DAY,
    NUMBER_FORMAT,
    clock,
    from_text,
)
from aamrt_spark.model.errors import AamrtError
from aamrt_spark.report.cells import LONGEST_CELL, column_width, escaped, put_text

MAX_ROWS, MAX_COLUMNS = 1_048_575, 16_384
_DIGITS = 15
_BATCH_CELLS = 100_000
_REMEDY = "Give --out a name that ends in .csv or .parquet."
_TEXT, _DATE, _TIME, _DURATION = "@", "yyyy-mm-dd", "hh:mm:ss", "[h]:mm:ss"
_MOMENT = f"{_DATE} {_TIME}"
_PER_SECOND = {"s": 1, "ms": 10**3, "us": 10**6, "ns": 10**9}
_MS = timedelta(milliseconds=1)
_MS_TO_1970 = (datetime(1970, 1, 1) - DAY_ZERO) // _MS
_MS_TO_1900, _MS_TO_10000 = 2 * MS_PER_DAY, (datetime.max - DAY_ZERO) // _MS + 1

Entry = tuple[Any, str | None]  # what a cell stores, and the format that it needs


def write_workbook(chunks: Iterator[pa.Table], path: Path, sheet: str | None) -> None:
    """There is at least one chunk."""
    require_openpyxl()
    from openpyxl import Workbook

    table = Spool(_within_limits(chunks))  # too many rows fail here, and not after minutes
    workbook = Workbook(write_only=True)
    title = re.sub(r"[][\\/*?:\x00-\x1f]", "_", sheet or "")[:31].strip("'")
    worksheet = workbook.create_sheet(title or "Sheet1")
    try:
        for row in _rows(worksheet, table):
            worksheet.append(row)
        workbook.save(path)
    finally:
        if not worksheet.closed:  # or openpyxl keeps its temporary file until Python exits
            worksheet.close()
            worksheet._writer.cleanup()


def _within_limits(chunks: Iterator[pa.Table]) -> Iterator[pa.Table]:
    n_rows = 0
    for chunk in chunks:
        n_rows += chunk.num_rows
        if chunk.num_columns > MAX_COLUMNS:
            raise AamrtError(
                f"A sheet holds {MAX_COLUMNS:,} columns, and the table has {chunk.num_columns:,}, "
                f"so there is no room for {chunk.column_names[MAX_COLUMNS]!r}. {_REMEDY}"
            )
        if n_rows > MAX_ROWS:
            raise AamrtError(
                f"A sheet holds {MAX_ROWS:,} rows below its header, and the table has at least "
                f"{n_rows:,}. {_REMEDY}"
            )
        yield chunk


def _rows(worksheet: Any, table: Spool) -> Iterator[list[Any]]:
    from openpyxl.styles import Font
    from openpyxl.utils import get_column_letter

    columns = [_Column(worksheet, field) for field in table.schema]
    # The layout comes first in the file, so the first rows settle the widths.
    first = next(chunk for chunk in table if chunk.num_rows or not table.n_rows).slice(0, 100)
    for number, (column, values) in enumerate(zip(columns, first.columns, strict=True), 1):
        worksheet.column_dimensions[get_column_letter(number)].width = column.width(values)
    worksheet.freeze_panes = "A2"
    header = [_Column(worksheet, field).cell((field.name, _TEXT), 0) for field in table.schema]
    for cell in header:
        cell.font = Font(name=cell.font.name, size=cell.font.size, bold=True)
    yield header
    number = 0
    for chunk in table:
        for batch in chunk.to_batches(_BATCH_CELLS // len(columns)):
            for entries in zip(*map(_Column.entries, columns, batch.columns), strict=True):
                number += 1
                yield [c.cell(entry, number) for c, entry in zip(columns, entries, strict=True)]


class _Column:
    def __init__(self, worksheet: Any, field: pa.Field) -> None:
        metadata = field.metadata or {}
        self._worksheet, self._name = worksheet, field.name
        self._format = metadata.get(NUMBER_FORMAT, b"").decode() or None
        self._holds_values = HOLDS_VALUES in metadata
        self._cells: dict[str, Any] = {}  # one for each format, since styling a cell is slow

    def entries(self, values: pa.Array) -> list[Entry]:
        if pa.types.is_dictionary(values.type):
            values = values.cast(values.type.value_type)
        if pa.types.is_temporal(values.type) and not pa.types.is_interval(values.type):
            return _temporal_entries(values)
        if pa.types.is_float32(values.type):  # 0.1, and not 0.10000000149
            values = values.cast(pa.string()).cast(pa.float64())
        plain = values.to_pylist()
        if self._holds_values:
            plain = [from_text(value) if isinstance(value, str) else value for value in plain]
        return list(map(_entry, plain))

    def width(self, values: pa.Array) -> int:
        lengths = [len(self._name) + 1]  # it is bold
        for value, form in self.entries(values):
            if form == _TEXT:
                lengths.append(len(value))
            elif value is not None:  # Excel hides a number that does not fit
                shown = self._format or form or ""
                is_dated = form not in (None, "0")
                names = 7 * len(re.findall("mmmm|dddd", shown))
                around = min(len(shown.split(";")[0]), 30 if is_dated else 8) + names
                lengths.append(around + (0 if is_dated else max(len(f"{value:,.0f}"), 8)))
        return column_width(max(lengths))

    def cell(self, entry: Entry, row: int) -> Any:
        value, form = entry
        if value is None or isinstance(value, bool):
            return value
        if form == _TEXT:
            self._check_length(value, row)
            put_text(cell := self._styled(_TEXT), value)
            return cell
        form = self._format or form
        if form is None and float(f"{value:.16g}") == value:  # openpyxl writes so many digits
            return value
        cell = self._styled(form or "General")
        cell.value = repr(value)
        cell.data_type = "n"
        return cell

    def _styled(self, form: str) -> Any:
        if form not in self._cells:
            from openpyxl.cell import WriteOnlyCell

            cell = WriteOnlyCell(self._worksheet)
            if form == "General":  # openpyxl puts the row's next value in a cell with no style
                return cell
            cell.number_format = form
            self._cells[form] = cell
        return self._cells[form]

    def _check_length(self, text: str, row: int) -> None:
        if len(text) * len("_x000D_") > LONGEST_CELL:
            length = len(escaped(text).encode("utf-16-le")) // 2  # as Excel counts
            if length > LONGEST_CELL:
                what = f"Row {row:,}" if row else "The name"
                raise AamrtError(
                    f"{what} of column {self._name[:100]!r} takes {length:,} characters in a "
                    f"workbook, and a cell holds {LONGEST_CELL:,}. {_REMEDY}"
                )


def _entry(value: Any) -> Entry:
    if value is None or isinstance(value, bool):
        return value, None
    if isinstance(value, str):
        return value, _TEXT
    if isinstance(value, float):
        return (value, None) if math.isfinite(value) else (str(value).replace("nan", "NaN"), _TEXT)
    if isinstance(value, int) and abs(value) < 10**_DIGITS:
        return value, "0" if abs(value) >= 10**11 else None  # or it is shown as 1.23457E+11
    if isinstance(value, Decimal):
        text = format(value, "f")
        fits = len(text.replace(".", "").strip("-0")) <= _DIGITS and abs(value) < 10**_DIGITS
        return (float(value), None) if fits else (text, _TEXT)
    if isinstance(value, timedelta):
        return _serial(value // _MS, _DURATION)
    if isinstance(value, datetime):
        return _serial((value - DAY_ZERO) // _MS, _MOMENT)
    if isinstance(value, date):
        return _serial((value - DAY_ZERO.date()) // _MS, _DATE)
    if isinstance(value, list | dict):
        return json.dumps(value, ensure_ascii=False, default=_other_text), _TEXT
    return _other_text(value), _TEXT


def _other_text(value: Any) -> str:
    return f"0x{value.hex()}" if isinstance(value, bytes) else str(value)


def _temporal_entries(values: pa.Array) -> list[Entry]:
    """From the stored integers, since Python's types hold neither every year nor nanoseconds."""
    kind = values.type
    if pa.types.is_date(kind):
        form, ticks = _DATE, values.cast(pa.date64()).cast(pa.int64())
    else:
        form = _MOMENT if pa.types.is_timestamp(kind) else _TIME
        form = _DURATION if pa.types.is_duration(kind) else form
        ticks = values.cast(pa.int32() if kind.bit_width == 32 else pa.int64())
    per_second = _PER_SECOND[getattr(kind, "unit", "ms")]
    is_dated, is_zoned = _DATE in form, bool(getattr(kind, "tz", None))
    start, lowest = (_MS_TO_1970, _MS_TO_1900) if is_dated else (0, 0)
    texts = values.cast(pa.string()) if is_dated else None

    def entry(row: int, tick: int | None) -> Entry:
        if tick is None:
            return None, None
        ms, finer = divmod(tick * 1000, per_second)
        if not (finer or is_zoned) and lowest <= start + ms < _MS_TO_10000:
            return _serial(start + ms, form)
        return clock(tick, per_second) if texts is None else texts[row].as_py(), _TEXT

    return [entry(*pair) for pair in enumerate(ticks.to_pylist())]


def _serial(ms: int, form: str) -> Entry:
    if _DATE in form and ms < FIRST_TRUE_DAY * MS_PER_DAY:
        ms -= MS_PER_DAY
    return ms / MS_PER_DAY, f"{form}.000" if ms % 1000 else form
