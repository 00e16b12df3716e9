"""Writing a local file a chunk at a time."""

import shutil
import tempfile
from collections.abc import Iterator
from itertools import chain
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet

from aamrt_spark.io.local_engine import connect


def write_chunks(chunks: Iterator[pa.Table], path: Path, format: str, delimiter: str) -> None:
    """There is at least one chunk."""
    if format == "parquet":
        write_parquet(chunks, str(path))
    elif format == "orc":
        from pyarrow import orc  # absent from some builds

        with orc.ORCWriter(str(path)) as writer:
            for chunk in chunks:
                writer.write(chunk)
    else:
        _write_text(chunks, path, format, delimiter)


def write_parquet(chunks: Iterator[pa.Table], path: str, **options: object) -> None:
    first = next(chunks)
    with pa.parquet.ParquetWriter(path, first.schema, **options) as writer:
        for chunk in chain([first], chunks):
            writer.write_table(chunk)


def _write_text(chunks: Iterator[pa.Table], path: Path, format: str, delimiter: str) -> None:
    """By DuckDB, since Arrow's own writer would quote every number of a CSV.

    It cannot append, so each chunk is a file first. Compressed ones can be joined as they are.
    """
    with tempfile.TemporaryDirectory(dir=path.parent) as folder, path.open("wb") as whole:
        part = Path(folder, path.name)
        quoted = str(part).replace("'", "''")
        for number, chunk in enumerate(chunks):
            layout = f", HEADER {number == 0}, DELIMITER '{delimiter}'" if format == "csv" else ""
            with connect() as connection:
                connection.register("chunk", chunk)
                connection.execute(f"COPY chunk TO '{quoted}' (FORMAT {format}{layout})")
            with part.open("rb") as written:
                shutil.copyfileobj(written, whole)
            part.unlink()
