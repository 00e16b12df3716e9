"""The sheets of an Excel file and their cells, or why the file cannot be read.

The XML is read directly. python-calamine gives an error and a formula that was never calculated
as empty cells, and 02134 as 2134. openpyxl cannot tell such a formula either, and is slower.
"""

import posixpath
import re
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import datetime
from functools import cache
from pathlib import Path
from typing import Any
from xml.etree.ElementTree import Element, fromstring, iterparse
from zipfile import BadZipFile, ZipFile, is_zipfile

from aamrt_spark.io.workbooks.values import BUILT_IN_FORMATS, DAY_ZERO, shown_value
from aamrt_spark.model.errors import AamrtError
from aamrt_spark.model.features import MAX_COLUMNS

MAX_UNPACKED_BYTES = 1 << 30
_SAVE_AGAIN = "Open it in a spreadsheet and save it as an Excel Workbook (.xlsx), or as CSV."
_DAMAGE = (BadZipFile, zlib.error, EOFError, SyntaxError, LookupError, TypeError, ValueError)
_TRUE = ("1", "true")

Cells = dict[int, tuple[Any, str | None]]  # by column from 1: the value, and a number's format


@contextmanager
def opened(file: Path) -> Iterator["WorkbookFile"]:
    try:
        if fault := _fault(file):
            raise AamrtError(f"{file} {fault}")
        with ZipFile(file) as archive:
            yield WorkbookFile(file, archive)
    except AamrtError:
        raise
    except _DAMAGE as error:
        raise AamrtError(
            f"{file} cannot be read as a workbook, and may be damaged ({error}). {_SAVE_AGAIN}"
        ) from error


def _fault(file: Path) -> str | None:
    """By the content, since many programs give other things a workbook's name."""
    with file.open("rb") as stream:
        start = stream.read(512)
    if not start:
        return "is empty."
    if start.startswith(b"\xd0\xcf\x11\xe0"):
        return (
            "is encrypted, or in the format of Office 97-2003. Open it in Excel and save it as an "
            "Excel Workbook (.xlsx) with no password."
        )
    if start.lstrip(b"\xef\xbb\xbf \t\r\n").startswith(b"<"):
        return f"is HTML or XML, not a workbook. {_SAVE_AGAIN}"
    if start.startswith(b"PAR1"):
        return "is a Parquet file, not a workbook. Pass --format parquet."
    if not start.startswith(b"PK\x03\x04"):
        return "is not a workbook. If it is CSV, pass --format csv."
    if not is_zipfile(file):
        return "is cut short or damaged. Copy or export it again."
    with ZipFile(file) as archive:
        names, parts = archive.namelist(), archive.infolist()
    if "xl/workbook.bin" in names:
        return f"is a binary workbook (.xlsb). {_SAVE_AGAIN}"
    if "content.xml" in names:
        return f"is an OpenDocument file. {_SAVE_AGAIN}"
    if any(part.flag_bits & 1 for part in parts):
        return "is a zip archive with a password. Unpack it first."
    if not any(name.startswith("xl/") for name in names):
        return "is a zip archive, but not a workbook. If it holds a table, unpack it first."
    # zipfile reads no more than the size that a part declares.
    if (size := sum(part.file_size for part in parts)) > MAX_UNPACKED_BYTES:
        return (
            f"unpacks to {size >> 20:,} MB, and the limit is {MAX_UNPACKED_BYTES >> 20:,} MB. "
            "Save the sheet as CSV."
        )
    return None


class WorkbookFile:
    """`sheets` has each worksheet's place in the zip, by its name."""

    def __init__(self, file: Path, archive: ZipFile) -> None:
        self.file, self._archive = file, archive
        main = dict(self._links("").values())["officeDocument"]
        book, links = fromstring(archive.read(main)), self._links(main)
        self._namespace = book.tag.removesuffix("workbook")
        self.sheets: dict[str, str] = {}
        self.hidden = set()
        for sheet in book.iterfind("{*}sheets/{*}sheet"):
            link = next((v for key, v in sheet.items() if key.endswith("}id")), "")
            kind, part = links.get(link, ("", ""))
            if kind == "worksheet":
                self.sheets[sheet.attrib["name"]] = part
            if sheet.get("state", "visible") != "visible":
                self.hidden.add(sheet.attrib["name"])
        is_from_1904 = any(e.get("date1904") in _TRUE for e in book)
        self._day_zero = datetime(1904, 1, 1) if is_from_1904 else DAY_ZERO
        self._is_uncalculated = any(e.get("fullCalcOnLoad") in _TRUE for e in book)
        parts = dict(links.values())
        self._strings = list(map(_text, self._elements(parts.get("sharedStrings"), "si")))
        known = BUILT_IN_FORMATS | {
            int(form.attrib["numFmtId"]): form.attrib["formatCode"]
            for forms in self._elements(parts.get("styles"), "numFmts")
            for form in forms
        }
        self._formats = {
            str(number): known.get(int(style.get("numFmtId", 0))) or "General"
            for styles in self._elements(parts.get("styles"), "cellXfs")
            for number, style in enumerate(styles)
        }

    def has_data(self, sheet: str) -> bool:
        return any(
            cell.findtext("{*}v") or cell.find("{*}is") is not None or cell.find("{*}f") is not None
            for row in self._elements(self.sheets[sheet], "row")
            for cell in row
        )

    def rows(self, sheet: str, skip: int = 0) -> Iterator[tuple[int, Cells]]:
        """Each row below the first `skip` that holds anything, with its number from 1."""
        number = 0
        for row in self._elements(self.sheets[sheet], "row"):
            number, column = int(row.get("r", number + 1)), 0
            cells: Cells = {}
            for cell in row if number > skip else ():
                letters = cell.get("r", "").rstrip("0123456789")
                column = _column_number(letters) if letters else column + 1
                value, form = self._value(cell)
                if not value and (fault := self._formula_fault(cell, value)):
                    raise AamrtError(
                        f"{self._place(sheet, cell, number)} holds a formula {fault}. Open the "
                        "workbook in a spreadsheet, recalculate it and save it."
                    )
                if value is None or value == "":
                    continue
                if column > MAX_COLUMNS:
                    raise AamrtError(
                        f"{self._place(sheet, cell, number)} is in column {column:,}, and a sheet "
                        f"may have {MAX_COLUMNS:,}. Delete the columns that are not needed."
                    )
                cells[column] = shown_value(value, form, self._day_zero) if form else value, form
            if cells:
                yield number, cells

    def _value(self, cell: Element) -> tuple[Any, str | None]:
        kind, text = cell.get("t", "n"), cell.findtext(f"{self._namespace}v")
        if kind == "inlineStr":
            return "".join(map(_text, cell.findall(f"{self._namespace}is"))), None
        if not text:
            return None if kind == "n" else text, None
        if kind == "n":
            number = int(text) if text.lstrip("-").isdigit() else float(text)
            return number, self._formats.get(cell.get("s", "0"), "General")
        if kind == "s":
            return self._strings[int(text)], None
        if kind == "d":  # as text, an ISO date is typed like any other
            return text.replace("T", " ").removesuffix("Z"), None
        return text in _TRUE if kind == "b" else _unescaped(text), None

    def _formula_fault(self, cell: Element, value: Any) -> str | None:
        if cell.find(f"{self._namespace}f") is None:
            return None
        if self._is_uncalculated and type(value) is int:  # XlsxWriter saves 0 for every formula
            return "whose saved value, 0, is marked as not yet calculated"
        return "with no saved value" if value is None else None

    def _place(self, sheet: str, cell: Element, row: int) -> str:
        return f"Cell {cell.get('r', f'of row {row}')} in sheet {sheet!r} of {self.file}"

    def _links(self, part: str) -> dict[str, tuple[str, str]]:
        """The kind and the place of each part that this one refers to, by the reference's id."""
        folder, name = posixpath.split(part)
        listed = fromstring(self._archive.read(posixpath.join(folder, "_rels", f"{name}.rels")))
        return {
            link["Id"]: (
                posixpath.basename(link["Type"]),
                posixpath.normpath(posixpath.join(folder, link["Target"])).lstrip("/"),
            )
            for link in (each.attrib for each in listed)
        }

    def _elements(self, part: str | None, tag: str) -> Iterator[Element]:
        if part is None or (tag != "row" and part not in self._archive.namelist()):
            return  # some programs refer to styles or shared text that they did not write
        wanted = self._namespace + tag
        with self._archive.open(part) as stream:
            for _, element in iterparse(stream):
                if element.tag == wanted:
                    yield element
                    element.clear()


@cache
def _column_number(letters: str) -> int:
    return sum((int(letter, 36) - 9) * 26**i for i, letter in enumerate(reversed(letters)))


def _text(item: Element) -> str:
    """Its runs, without the phonetic ones."""
    space = item.tag[: item.tag.find("}") + 1]
    runs = [item, *item.findall(f"{space}r")]
    return "".join(_unescaped(run.findtext(f"{space}t", "")) for run in runs)


def _unescaped(text: str) -> str:
    """From Excel's notation, where a carriage return is `_x000D_`."""
    if "_x" not in text:
        return text
    units = re.sub("_x([0-9A-Fa-f]{4})_", lambda found: chr(int(found[1], 16)), text)
    return units.encode("utf-16", "surrogatepass").decode("utf-16", "replace")  # joins pairs
