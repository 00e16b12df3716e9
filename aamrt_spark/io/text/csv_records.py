"""The rows of a local CSV file as they were written, each checked to be whole.

Arrow and Spark both let an open quote swallow the rows after it. Python's reader does not.
"""

import csv
import io
import re
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import partial
from itertools import chain, islice, repeat
from pathlib import Path
from typing import Any, TextIO

import pyarrow as pa

from aamrt_spark.io.location import Location, ReadOptions
from aamrt_spark.io.text.csv_layout import (
    HEAD_LINES,
    MAX_ROW_CHARACTERS,
    CsvLayout,
    not_in_encoding,
    reader,
    too_long,
)
from aamrt_spark.model.errors import AamrtError

OPEN_QUOTE = (
    "a quote opens a value, and none closes it at the value's end. Pass --no-quotes if quotes are "
    "ordinary text in this file, or mend this row"
)
_BLOCK_CHARACTERS = 4 << 20


class CsvFile:
    """`n_empty` is known once its blocks have been read."""

    def __init__(self, path: Path, options: ReadOptions) -> None:
        self.path, self.location, self._options = path, Location(str(path)), options
        self.n_empty = 0

    def head(self, n_lines: int = HEAD_LINES) -> list[str]:
        """With their line ends."""
        lines: list[str] = []
        size = 0
        with self._open() as text:
            for line in islice(_lines(text), n_lines):
                if len(line) > MAX_ROW_CHARACTERS:
                    raise too_long(self.location, len(lines) + 1)
                lines.append(line)
                if (size := size + len(line)) > MAX_ROW_CHARACTERS:
                    break
        return lines

    def blocks(self, layout: CsvLayout) -> Iterator[list[str]]:
        """The rows below the header that are not empty, with their line ends."""
        n_read, self.n_empty = layout.lines_above_data, 0
        with self._open() as text:
            for _ in range(n_read):
                text.readline()
            while block := text.read(_BLOCK_CHARACTERS) + next(_lines(text), ""):
                block = block if n_read else block.removeprefix("\ufeff")
                lines = io.StringIO(block, newline="").readlines()
                if len(lines[-1]) > MAX_ROW_CHARACTERS:
                    raise too_long(self.location, n_read + len(lines))
                if (layout.escape and '"' in block) or not _are_full(lines, layout):
                    yield list(self._checked(lines, text, layout, n_read))
                else:
                    yield lines
                n_read += len(lines)

    def _checked(
        self, lines: list[str], text: TextIO, layout: CsvLayout, n_before: int
    ) -> Iterator[str]:
        """`lines` grows by what its last row needs of `text`."""

        def further() -> Iterator[str]:
            for line in _lines(text):
                lines.append(line)
                yield line

        every: Iterator[str] = chain(lines[:], further())
        if any(map(str.__contains__, lines, repeat('" '))):
            every = map(partial(padded_quote(layout).sub, '"'), every)
        rows = reader(every, layout.delimiter, layout.escape, strict=True)
        start, width = 0, len(layout.names)
        try:
            for cells in rows:
                end = rows.line_num
                if not any(cells) or (len(cells) == 1 and cells[0].isspace()):
                    self.n_empty += max(1, len(cells)) == width
                elif len(cells) == width:
                    yield lines[start] if end == start + 1 else "".join(lines[start:end])
                else:
                    raise self._fault(
                        n_before + start + 1,
                        f"expected {width} columns, not {len(cells)}. Mend or remove this row",
                        lines[start],
                    )
                if (start := end) >= len(lines):
                    return
        except csv.Error as error:
            if "limit" in str(error):
                raise too_long(self.location, n_before + start + 1) from None
            raise self._fault(n_before + start + 1, OPEN_QUOTE, lines[start]) from None

    def _fault(self, number: int, cause: str, line: str) -> AamrtError:
        return AamrtError(
            f"Cannot read {self.location} as csv at line {number}: {cause}: {line.rstrip():.200}"
        )

    @contextmanager
    def _open(self) -> Iterator[TextIO]:
        with ExitStack() as stack:
            try:
                is_zip = self.path.suffix.lower() == ".zip"
                stream = _only_member(self.path, stack) if is_zip else pa.input_stream(self.path)
                yield stack.enter_context(io.TextIOWrapper(stream, self._options.codec, newline=""))
            except UnicodeDecodeError:
                raise not_in_encoding(self.location, self._options) from None
            except (OSError, EOFError, zipfile.BadZipFile, zlib.error) as error:
                raise AamrtError(f"Cannot read {self.location} as csv: {error}") from error


def padded_quote(layout: CsvLayout) -> re.Pattern[str]:
    """A quote, and spaces that are all that stands between it and its cell's end."""
    return re.compile(
        rf'" +(?![^{re.escape(layout.delimiter)}\r\n])' if layout.delimiter != " " else "(?!)"
    )


def _lines(text: TextIO) -> Iterator[str]:
    return iter(partial(text.readline, MAX_ROW_CHARACTERS + 1), "")


def _are_full(lines: list[str], layout: CsvLayout) -> bool:
    """Whether lines without quotes all have a cell for each column, and one that is not blank."""
    counts = set(map(str.count, lines, repeat(layout.delimiter)))
    blanks = repeat(f"{layout.delimiter} \t\r\n")
    return counts == {len(layout.names) - 1} and all(map(str.strip, lines, blanks))


def _only_member(path: Path, stack: ExitStack) -> Any:
    archive = stack.enter_context(zipfile.ZipFile(path))
    files = [f for f in archive.infolist() if not (f.is_dir() or Path(f.filename).name[0] == ".")]
    named = [f for f in files if Path(f.filename).suffix.lower() in (".csv", ".tsv")] or files
    if len(named) != 1 or Location(named[0].filename).named_format() not in ("csv", None):
        raise AamrtError(f"{path} does not hold exactly one CSV file. Unzip it first.")
    if named[0].flag_bits & 1:
        raise AamrtError(f"{path} needs a password. Unzip it first.")
    return archive.open(named[0])
