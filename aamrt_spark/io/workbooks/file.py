"""The sheets of an Excel file and their cells, or why the file cannot be read.

It uses openpyxl's parts, since `load_workbook` trusts a sheet's stored size, drops `x005F_` from
text, and cannot tell an empty cell from a formula that was never calculated.
"""

import mmap
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import datetime
from pathlib import Path
from typing import IO, Any
from zipfile import BadZipFile, ZipFile, is_zipfile

from aamrt_spark.io.workbooks.values import DAY_ZERO, shown_value
from aamrt_spark.model.errors import AamrtError
from aamrt_spark.report.cells import unescaped

MAX_UNPACKED_BYTES = 1 << 30
_SAVE_AGAIN = "Open it in a spreadsheet and save it as an Excel Workbook (.xlsx), or as CSV."
# Built-in formats that only East Asian editions spell out.
_EASTERN_FORMATS = dict.fromkeys([*range(27, 37), *range(50, 59)], "yyyy-mm-dd")
_EASTERN_FORMATS |= dict.fromkeys([32, 33], "h:mm:ss")
_DAMAGE = (BadZipFile, zlib.error, EOFError, SyntaxError, LookupError, TypeError, ValueError)

Cell = tuple[int, Any, str | None]  # its column from 1, its value, and a number's format


@contextmanager
def opened(file: Path) -> Iterator["WorkbookFile"]:
    require_openpyxl()
    with file.open("rb") as stream:
        try:
            if fault := _fault(stream):
                raise AamrtError(f"{file} {fault}")
            yield WorkbookFile(file, stream)
        except AamrtError:
            raise
        except _DAMAGE as error:
            raise AamrtError(
                f"{file} cannot be read as a workbook, and may be damaged ({error}). {_SAVE_AGAIN}"
            ) from error


def require_openpyxl() -> None:
    try:
        import openpyxl  # noqa: F401
    except ImportError:
        raise AamrtError("Excel workbooks need openpyxl. Run: pip install openpyxl") from None


def _fault(stream: IO[bytes]) -> str | None:
    """By the content, since many programs give other things a workbook's name."""
    start = stream.read(512)
    if not start:
        return "is empty."
    if start.startswith(b"\xd0\xcf\x11\xe0"):
        with mmap.mmap(stream.fileno(), 0, access=mmap.ACCESS_READ) as content:
            if content.find("EncryptedPackage".encode("utf-16-le")) >= 0:
                return "is encrypted. Open it in Excel and save a copy with no password."
        return f"is in the format of Office 97-2003. {_SAVE_AGAIN}"
    if start.startswith(b"PK\x03\x04"):
        if not is_zipfile(stream):
            return "is cut short or damaged. Copy or export it again."
        return _zip_fault(ZipFile(stream))
    if start.startswith(b"PAR1"):
        return "is a Parquet file, not a workbook. Pass --format parquet."
    if start.lstrip(b"\xef\xbb\xbf \t\r\n").startswith(b"<"):
        return f"is HTML or XML, not a workbook. {_SAVE_AGAIN}"
    if b"\0" not in start or start.startswith((b"\xff\xfe", b"\xfe\xff")):
        return "is text, not a workbook. If it is CSV, pass --format csv."
    return "is not a workbook. Pass --format if it is another kind of table, or export it again."


def _zip_fault(archive: ZipFile) -> str | None:
    names = archive.namelist()
    if "xl/workbook.bin" in names:
        return f"is a binary workbook (.xlsb). {_SAVE_AGAIN}"
    if "content.xml" in names:
        return f"is an OpenDocument file. {_SAVE_AGAIN}"
    if any(part.flag_bits & 1 for part in archive.infolist()):
        return "is a zip archive with a password. Unpack it first."
    if not any(name.startswith("xl/") for name in names):
        return "is a zip archive, but not a workbook. If it holds a table, unpack it first."
    # zipfile reads no more than the size that a part declares.
    if (size := sum(part.file_size for part in archive.infolist())) > MAX_UNPACKED_BYTES:
        return (
            f"unpacks to {size >> 20:,} MB, and the limit is {MAX_UNPACKED_BYTES >> 20:,} MB. "
            "Save the sheet as CSV."
        )
    return None


class WorkbookFile:
    """`parts` has each worksheet's place in the zip, by its name."""

    def __init__(self, file: Path, stream: IO[bytes]) -> None:
        from openpyxl.reader.excel import ExcelReader
        from openpyxl.utils.datetime import CALENDAR_MAC_1904
        from openpyxl.xml.constants import SHARED_STRINGS

        reader = ExcelReader(stream, read_only=True, keep_links=False)
        reader.read_manifest()
        reader.read_workbook()
        self.file, self._archive = file, reader.archive
        self._day_zero = datetime(1904, 1, 1) if reader.wb.epoch == CALENDAR_MAC_1904 else DAY_ZERO
        sheets = [pair for pair in reader.parser.find_sheets() if "worksheet" in pair[1].Type]
        if not sheets:  # as in Strict Open XML
            raise AamrtError(f"{file} has no worksheet that can be read. {_SAVE_AGAIN}")
        self.parts = {sheet.name: link.target for sheet, link in sheets}
        self.visible = [sheet.name for sheet, _ in sheets if sheet.state in (None, "visible")]
        self._is_uncalculated = any(
            each.get("fullCalcOnLoad") in ("1", "true")
            for each in self._elements(reader.parser.workbook_part_name, "calcPr")
        )
        self._formats = self._number_formats()
        strings = reader.package.find(SHARED_STRINGS)
        self._strings = [
            "".join(run.text or "" for run in (*item.findall("{*}t"), *item.findall("{*}r/{*}t")))
            for item in (self._elements(strings.PartName[1:], "si") if strings else ())
        ]

    def has_data(self, sheet: str) -> bool:
        return any(
            cell.findtext("{*}v") or cell.find("{*}is") is not None or cell.find("{*}f") is not None
            for row in self._elements(self.parts[sheet], "row")
            for cell in row
        )

    def rows(self, sheet: str, skip: int) -> Iterator[tuple[int, list[Cell]]]:
        """Each row below the first `skip` that holds anything: its number and its filled cells."""
        from openpyxl.worksheet._reader import WorkSheetParser

        parser = WorkSheetParser(None, self._strings, data_only=True)
        for row in self._elements(self.parts[sheet], "row"):
            number, cells = parser.parse_row(row)
            if number <= skip:
                continue
            filled: list[Cell] = []
            for element, cell in zip(row, cells, strict=True):
                column, value = cell["column"], cell["value"]
                if not value and (fault := self._formula_fault(element, value)):
                    raise AamrtError(
                        f"{self.place(sheet, column, number)} holds a formula {fault}. Open the "
                        "workbook in a spreadsheet, recalculate it and save it."
                    )
                if type(value) in (int, float):
                    form = self._formats.get(cell["style_id"], "General")
                    filled.append((column, shown_value(value, form, self._day_zero), form))
                elif value not in (None, ""):
                    filled.append((column, unescaped(value) if type(value) is str else value, None))
            if filled:
                yield number, filled

    def place(self, sheet: str, column: int, row: int) -> str:
        from openpyxl.utils import get_column_letter

        return f"Cell {get_column_letter(column)}{row} in sheet {sheet!r} of {self.file}"

    def _formula_fault(self, cell: Any, value: Any) -> str | None:
        if cell.find("{*}f") is None:
            return None
        if self._is_uncalculated and type(value) is int:  # XlsxWriter saves 0 for every formula
            return "whose saved value, 0, is marked as not yet calculated"
        gave_text = cell.get("t") in ("str", "s") and cell.find("{*}v") is not None
        return "with no saved value" if value is None and not gave_text else None

    def _number_formats(self) -> dict[int, str]:
        """By the number of a cell's style."""
        from openpyxl.styles.numbers import BUILTIN_FORMATS
        from openpyxl.xml.constants import ARC_STYLE
        from openpyxl.xml.functions import fromstring

        if ARC_STYLE not in self._archive.namelist():
            return {}
        styles = fromstring(self._archive.read(ARC_STYLE))
        known = _EASTERN_FORMATS | BUILTIN_FORMATS
        for form in styles.iterfind("{*}numFmts/{*}numFmt"):
            known[int(form.get("numFmtId"))] = form.get("formatCode")
        return {
            number: known.get(int(style.get("numFmtId", 0))) or "General"
            for number, style in enumerate(styles.iterfind("{*}cellXfs/{*}xf"))
        }

    def _elements(self, part: str, tag: str) -> Iterator[Any]:
        from openpyxl.xml.constants import SHEET_MAIN_NS
        from openpyxl.xml.functions import iterparse

        wanted = f"{{{SHEET_MAIN_NS}}}{tag}"
        with self._archive.open(part) as stream:
            for _, element in iterparse(stream):
                if element.tag == wanted:
                    yield element
                    element.clear()
