"""The cells of local CSV files, as text."""

import io
import shutil
import tempfile
from collections.abc import Callable, Iterator
from functools import reduce
from itertools import islice
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv
import pyarrow.dataset

from aamrt_spark.backends.spool import tables_of
from aamrt_spark.io.csv_layout import HEAD_LINES, CsvLayout


def read_csv(
    file: Path, encoding: str, find_layout: Callable[[list[str]], CsvLayout]
) -> Iterator[pa.Table]:
    with io.TextIOWrapper(pa.input_stream(file), encoding) as lines:
        layout = find_layout([line.rstrip("\n") for line in islice(lines, HEAD_LINES)])
    if encoding == "utf-8":
        yield from _read_utf8(file, layout)
        return
    # Arrow's own recoding calls Python from a thread that outlives an error, and aborts the exit.
    with tempfile.TemporaryDirectory(prefix="aamrt-") as folder:
        recoded = Path(folder, "recoded.csv")
        with (
            io.TextIOWrapper(pa.input_stream(file), encoding, newline="") as text,
            recoded.open("w", encoding="utf-8", newline="") as copy,
        ):
            shutil.copyfileobj(text, copy)
        yield from _read_utf8(recoded, layout)


def _read_utf8(file: Path, layout: CsvLayout) -> Iterator[pa.Table]:
    with pa.csv.open_csv(
        file,
        pa.csv.ReadOptions(
            column_names=layout.names, skip_rows=layout.lines_above_data, use_threads=False
        ),
        pa.csv.ParseOptions(
            delimiter=layout.delimiter,
            escape_char=layout.escape != '"' and layout.escape,
            newlines_in_values=True,
            invalid_row_handler=lambda row: "error" if row.text.strip() else "skip",
        ),
        pa.csv.ConvertOptions(
            column_types=dict.fromkeys(layout.names, pa.string()),
            null_values=[""],
            strings_can_be_null=True,
        ),
    ) as reader:
        for table in tables_of(reader):
            yield table.filter(reduce(pc.or_, (column.is_valid() for column in table.columns)))
