"""Writing a workbook's cells with XlsxWriter, so that no value changes and no text is a formula."""

import math
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from typing import IO, Any

from aamrt_spark.model.errors import AamrtError

TEXT, DATE, MOMENT = "@", "yyyy-mm-dd", "yyyy-mm-dd hh:mm:ss"
_WIDEST_COLUMN = 60

Cell = tuple[Any, str | None]  # what it stores, and its number format


@contextmanager
def new_workbook(file: Path | IO[bytes]) -> Iterator[Any]:
    try:
        from xlsxwriter import Workbook, exceptions
    except ImportError:
        raise AamrtError("To write a workbook, run: pip install XlsxWriter") from None
    with tempfile.TemporaryDirectory(prefix="aamrt-") as folder:
        workbook = Workbook(file, {"constant_memory": True, "tmpdir": folder, "use_zip64": True})
        yield workbook
        try:
            workbook.close()
        except exceptions.FileCreateError as error:
            raise error.args[0] from None  # the OSError


class Sheet:
    """Written a row at a time, below a frozen header. `lengths` are the columns' characters."""

    def __init__(
        self, workbook: Any, name: str, lengths: Iterable[int], n_frozen: int = 0, **style: Any
    ) -> None:
        self._sheet = workbook.add_worksheet(name)
        self._sheet.freeze_panes(1, n_frozen)
        for i, length in enumerate(lengths):
            self._sheet.set_column(i, i, 2 + min(max(length, 8), _WIDEST_COLUMN))
        self._style = cache(
            lambda form, bold: workbook.add_format({"num_format": form, "bold": bold, **style})
        )
        self._row = 0

    def append(self, cells: Iterable[Cell]) -> None:
        sheet, row = self._sheet, self._row
        for i, (value, form) in enumerate(cells):
            if isinstance(value, float) and not math.isfinite(value):
                value = str(value).replace("nan", "NaN")
            if isinstance(value, str):
                sheet.write_string(row, i, value, self._style(TEXT, not row))
            elif value is not None:
                value = _Exact(value) if isinstance(value, float) else value
                sheet.write(row, i, value, form and self._style(form, False))
        self._row += 1


class _Exact(float):
    """XlsxWriter asks for 16 digits, and a float may need 17."""

    def __format__(self, _: str) -> str:
        return repr(self).upper().removesuffix(".0")
