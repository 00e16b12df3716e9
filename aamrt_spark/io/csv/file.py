"""The rows of a local CSV file as they were written, each checked to be whole.

Arrow and Spark both let an open quote swallow the rows after it. Python's reader does not.
"""

import csv
import io
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import cached_property, partial
from itertools import chain, islice, repeat
from pathlib import Path
from typing import Any, TextIO

import pyarrow as pa

from aamrt_spark.io.csv.layout import (
    MAX_ROW_CHARACTERS,
    CsvLayout,
    find_layout,
    not_in_encoding,
    too_long,
)
from aamrt_spark.io.header import HEAD_ROWS, Hints
from aamrt_spark.io.location import Location
from aamrt_spark.model.errors import AamrtError

OPEN_QUOTE = (
    "a quote opens a value, and none closes it at the value's end. Pass --no-quotes if quotes are "
    "ordinary text in this file, or mend this row"
)
_BLOCK_CHARACTERS = 4 << 20


class CsvFile:
    """`name` is for messages."""

    def __init__(self, path: Path, name: str, hints: Hints) -> None:
        self.path, self.name, self._hints = path, name, hints

    @cached_property
    def layout(self) -> CsvLayout:
        return find_layout(self.name, list(self.head(HEAD_ROWS)), self._hints)

    def head(self, n_lines: int) -> Iterator[str]:
        """With their line ends."""
        size = 0
        with self._open() as text:
            for number, line in enumerate(islice(_lines(text), n_lines), 1):
                if len(line) > MAX_ROW_CHARACTERS:
                    raise too_long(self.name, number)
                yield line
                if (size := size + len(line)) > MAX_ROW_CHARACTERS:
                    break

    def blocks(self) -> Iterator[list[str]]:
        """The rows below the header, with their line ends."""
        n_read, dialect = self.layout.lines_above_data, self.layout.dialect
        with self._open() as text:
            for _ in range(n_read):
                text.readline()
            while block := text.read(_BLOCK_CHARACTERS) + next(_lines(text), ""):
                block = block if n_read else block.removeprefix("\ufeff")
                lines = io.StringIO(block, newline="").readlines()
                if len(lines[-1]) > MAX_ROW_CHARACTERS:
                    raise too_long(self.name, n_read + len(lines))
                counts = set(map(str.count, lines, repeat(dialect.delimiter)))
                are_cells_unclear = dialect.is_aligned or (dialect.escape and '"' in block)
                if are_cells_unclear or counts != {len(self.layout.names) - 1}:
                    yield list(self._checked(lines, text, n_read))
                else:
                    yield lines
                n_read += len(lines)

    def _checked(self, lines: list[str], text: TextIO, n_before: int) -> Iterator[str]:
        """`lines` grows by what its last row needs of `text`."""

        def further() -> Iterator[str]:
            for line in _lines(text):
                lines.append(line)
                yield line

        def fault(cause: str) -> AamrtError:
            return AamrtError(
                f"Cannot read {self.name} as csv at line {n_before + start + 1}: {cause}: "
                f"{lines[start].rstrip():.200}"
            )

        rows = self.layout.dialect.reader(chain(lines[:], further()), strict=True)
        start, width = 0, len(self.layout.names)
        try:
            for cells in rows:
                end = rows.line_num
                if (len(cells) or 1) == width:  # so in one column, a blank line is a row
                    yield lines[start] if end == start + 1 else "".join(lines[start:end])
                elif "".join(cells).strip():
                    raise fault(
                        f"expected {width} columns, not {len(cells)}. Mend or remove this row"
                    )
                if (start := end) >= len(lines):
                    return
        except csv.Error as error:
            is_long = "limit" in str(error)
            raise (
                too_long(self.name, n_before + start + 1) if is_long else fault(OPEN_QUOTE)
            ) from None

    @contextmanager
    def _open(self) -> Iterator[TextIO]:
        with ExitStack() as stack:
            try:
                is_zip = self.path.suffix.lower() == ".zip"
                stream = self._only_member(stack) if is_zip else pa.input_stream(self.path)
                codec = self._hints.options.codec
                yield stack.enter_context(io.TextIOWrapper(stream, codec, newline=""))
            except UnicodeError:
                raise not_in_encoding(self.name, self._hints) from None
            except (OSError, EOFError, zipfile.BadZipFile, zlib.error) as error:
                raise AamrtError(f"Cannot read {self.name} as csv: {error}") from error

    def _only_member(self, stack: ExitStack) -> Any:
        archive = stack.enter_context(zipfile.ZipFile(self.path))
        files = [
            f for f in archive.infolist() if not (f.is_dir() or Path(f.filename).name[0] == ".")
        ]
        named = [f for f in files if Path(f.filename).suffix.lower() in (".csv", ".tsv")] or files
        if len(named) != 1 or Location(named[0].filename).named_format() not in ("csv", None):
            raise AamrtError(f"{self.name} does not hold exactly one CSV file. Unzip it first.")
        if named[0].flag_bits & 1:
            raise AamrtError(f"{self.name} needs a password. Unzip it first.")
        return archive.open(named[0])


def _lines(text: TextIO) -> Iterator[str]:
    return iter(partial(text.readline, MAX_ROW_CHARACTERS + 1), "")
