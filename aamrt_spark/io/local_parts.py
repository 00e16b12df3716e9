"""Local Parquet and ORC files as one table."""

import glob
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import duckdb
import pyarrow as pa
import pyarrow.csv
import pyarrow.dataset

from aamrt_spark.backends.dataset import read_dataset
from aamrt_spark.backends.duckdb_columns import plain_columns, quoted
from aamrt_spark.backends.local import LocalBackend
from aamrt_spark.backends.spool import keep_alive
from aamrt_spark.io.local_engine import connect
from aamrt_spark.io.location import Location

_SMALL_CELLS = 2_000_000


class Parts:
    def __init__(self, location: Location, format: str) -> None:
        self._format = format
        self._dataset = pa.dataset.dataset(
            [str(file) for file in location.files()],
            format=format,
            partitioning="hive",
            partition_base_dir=str(location.path),
        )
        self.schema = self._dataset.schema

    def __iter__(self) -> Iterator[pa.Table]:
        """The rows as they are stored, in at least one table."""
        return read_dataset(self._dataset)

    def table(self) -> Any:
        """What a backend reads fastest."""
        if self._dataset.count_rows() * len(self.schema) <= _SMALL_CELLS:
            return self._dataset.to_table()
        relation = as_relation(self._dataset) if self._format == "parquet" else None
        return self._dataset if relation is None else relation


def parquet_relation(files: Sequence[str], names: Sequence[str]) -> duckdb.DuckDBPyRelation:
    """With exactly these names, some of which DuckDB would change."""
    connection = connect()
    connection.execute("SET disable_parquet_prefetching = true")  # of whole row groups
    patterns = [glob.escape(str(Path(file).absolute())) for file in files]
    named = (f"#{i} AS {quoted(name)}" for i, name in enumerate(names, start=1))
    relation = connection.read_parquet(patterns, hive_partitioning=False).project(", ".join(named))
    keep_alive(connection, relation)
    return relation


def as_relation(dataset: pa.dataset.FileSystemDataset) -> duckdb.DuckDBPyRelation | None:
    """Parquet files, if DuckDB reads from them the very table that Arrow does."""
    schema = dataset.schema
    has_one_schema = all(part.physical_schema == schema for part in dataset.get_fragments())
    if not (has_one_schema and all(schema.names)) or any(map(_only_arrow_keeps, schema.types)):
        return None
    relation = parquet_relation(dataset.files, schema.names)
    in_arrow = LocalBackend(pa.Table.from_batches([], schema))
    is_alike = all(c.kind == in_arrow.type_of(c.name) for c in plain_columns(relation)[1])
    return relation if is_alike else None


def _only_arrow_keeps(kind: pa.DataType) -> bool:
    """The order of categories, and an instant's zone and nanoseconds."""
    if pa.types.is_timestamp(kind) and kind.tz:
        return kind.tz != "UTC" or kind.unit == "ns"
    return pa.types.is_dictionary(kind) and kind.ordered
