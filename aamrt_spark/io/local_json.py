"""The rows of local JSON Lines files."""

from collections.abc import Iterator
from typing import Any

import pyarrow as pa
import pyarrow.csv
import pyarrow.dataset

from aamrt_spark.backends.duckdb import arrow_reader
from aamrt_spark.backends.spool import tables_of
from aamrt_spark.io.local_engine import connect
from aamrt_spark.io.location import Location


def read_json(location: Location) -> Iterator[pa.Table]:
    """Text stays text, to be typed as it is on Spark, rather than by DuckDB's guesses."""
    with connect() as connection:
        names: Any = [str(file) for file in location.files()]
        guessed = connection.read_json(
            names, format="newline_delimited", records="true", sample_size=-1, union_by_name=True
        )
        kept = ("bigint", "ubigint", "double", "boolean", "struct", "list", "map")
        types = {
            name: str(found) if found.id in kept else "VARCHAR"
            for name, found in zip(guessed.columns, guessed.types, strict=True)
        }
        for name in names:  # together, DuckDB 1.2 may return them in any order
            rows = connection.read_json(name, format="newline_delimited", columns=types)
            yield from tables_of(arrow_reader(rows))
