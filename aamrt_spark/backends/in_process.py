"""The kinds of table that this process reads by itself.

A library is imported only for a table of its own, since it may not be installed.
"""

import sys
from collections.abc import Sequence
from typing import Any

import pyarrow as pa

from aamrt_spark.backends import streams
from aamrt_spark.backends.labelling import Labelling
from aamrt_spark.backends.local import IN_MEMORY, LocalBackend
from aamrt_spark.backends.streamed import StreamedBackend, spooled
from aamrt_spark.model.features import Feature


def backend_for(table: Any) -> LocalBackend | StreamedBackend:
    if isinstance(table, LocalBackend | StreamedBackend):
        return table
    if is_relation(table):
        from aamrt_spark.backends.duckdb import DuckDBBackend

        return DuckDBBackend(table)
    if _is_polars(table):
        from aamrt_spark.backends import polars

        return polars.backend_for(table)
    if _is_dataset(table):
        from aamrt_spark.backends.dataset import dataset_backend

        return dataset_backend(table)
    if is_only_a_stream(table):
        return spooled(streams.read_stream(table))
    return LocalBackend(table)


def columns_in_memory(table: Any, features: Sequence[Feature]) -> pa.Table:
    if _is_polars(table):
        from aamrt_spark.backends import polars

        return polars.columns_in_memory(table, features)
    if is_only_a_stream(table):
        batches = streams.read_stream(table)
        return pa.concat_tables(columns_in_memory(batch, features) for batch in batches)
    backend = backend_for(table)
    return backend.select(backend.names_of(features))


def labelled(table: Any, labelling: Labelling) -> Any:
    if is_relation(table):
        from aamrt_spark.backends import duckdb_labels

        return duckdb_labels.with_labels(table, labelling)
    if _is_polars(table):
        from aamrt_spark.backends import polars

        return polars.with_labels(table, labelling)
    if _is_dataset(table):
        from aamrt_spark.backends.dataset import read_dataset

        return streams.with_labels(read_dataset(table), labelling)
    if isinstance(table, StreamedBackend):
        return streams.with_labels(table.tables(table.names), labelling)
    if is_only_a_stream(table):
        return streams.with_labels(streams.read_stream(table), labelling)
    return (table if isinstance(table, LocalBackend) else LocalBackend(table)).labelled(labelling)


def with_types(table: Any) -> tuple[Any, LocalBackend | StreamedBackend]:
    """The table to use from here on, and a backend that knows its types. Reads no rows."""
    if _is_polars(table):
        from aamrt_spark.backends import polars

        return table, polars.empty_backend(table)
    if is_only_a_stream(table):
        reader = streams.opened(table)
        return reader, LocalBackend(pa.Table.from_batches([], reader.schema))
    backend = backend_for(table)
    return backend if isinstance(table, IN_MEMORY) else table, backend


def is_relation(table: Any) -> bool:
    return _is_instance(table, "duckdb", "DuckDBPyRelation")


def _is_polars(table: Any) -> bool:
    return _is_instance(table, "polars", "DataFrame") or _is_instance(table, "polars", "LazyFrame")


def _is_dataset(table: Any) -> bool:
    return _is_instance(table, "pyarrow.dataset", "Dataset")


def is_only_a_stream(table: Any) -> bool:
    is_more = isinstance(table, IN_MEMORY) or is_relation(table) or _is_dataset(table)
    return streams.is_stream(table) and not (is_more or _is_polars(table))


def _is_instance(table: Any, module: str, name: str) -> bool:
    return isinstance(table, getattr(sys.modules.get(module), name, ()))
