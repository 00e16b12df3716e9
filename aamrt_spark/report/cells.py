"""Text in a workbook's cells, which neither Excel nor openpyxl may take for anything else."""

import re
from typing import Any

LONGEST_CELL = 32_767
_WIDEST_COLUMN = 60
_UNWRITABLE = "\x00-\x08\x0b-\x1f\ufffe\uffff"  # XML refuses these, or changes them
_TO_ESCAPE = re.compile(f"[{_UNWRITABLE}]|_(?=x[0-9A-Fa-f]{{4}}[_{_UNWRITABLE}])")
_ESCAPE = re.compile("_x([0-9A-Fa-f]{4})_")


def escaped(text: str) -> str:
    """In Excel's notation, where a carriage return is `_x000D_`."""
    return _TO_ESCAPE.sub(lambda found: f"_x{ord(found[0]):04X}_", text)


def unescaped(text: str) -> str:
    if "_x" not in text:
        return text
    units = _ESCAPE.sub(lambda found: chr(int(found[1], 16)), text)
    return units.encode("utf-16", "surrogatepass").decode("utf-16", "replace")  # joins pairs


def put_text(cell: Any, text: str) -> None:
    """openpyxl cuts it at LONGEST_CELL."""
    cell.value = escaped(text)
    cell.data_type = "s"  # never a formula or an error


def column_width(n_characters: int) -> int:
    return 2 + min(max(n_characters, 8), _WIDEST_COLUMN)
