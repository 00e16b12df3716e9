"""Any table as one that SQL runs on, and what SQL made of it as the kind of table it was."""

from collections.abc import Sequence
from typing import Any

import pyarrow as pa

from aamrt_spark import sql
from aamrt_spark.backends import backend_for, in_process, is_database, is_spark
from aamrt_spark.backends.derived import SqlBackend
from aamrt_spark.backends.spool import keep_alive, tables_of
from aamrt_spark.backends.streamed import explaining
from aamrt_spark.model.errors import AamrtError
from aamrt_spark.model.fit import Fit
from aamrt_spark.sources.rows.chunks import columns_of, in_chunks
from aamrt_spark.sources.typed.frames import FrameSource
from aamrt_spark.sources.typed.source import Source
from aamrt_spark.sources.typed.viewing import in_pandas


def in_sql(table: Any, names: Sequence[str]) -> SqlBackend:
    """With at least these columns."""
    backend: Any = backend_for(table)
    if hasattr(backend, "derived"):
        return backend
    from aamrt_spark.io.local_engine import relation_of  # scoring needs no DuckDB
    from aamrt_spark.sources.rows.arrow import held

    rows = held(in_chunks(columns_of(backend, list(dict.fromkeys(names)))))
    return in_sql(relation_of(rows) if isinstance(rows, pa.Table) else rows, names)


def with_flat_memory(backend: SqlBackend) -> None:
    if (relation := getattr(backend, "_relation", None)) is not None:
        from aamrt_spark.io.local_engine import limit_memory

        limit_memory(relation)


def computed(*relations: Any) -> Any:
    """The rows of DuckDB's queries, which then need not run again."""
    import duckdb

    from aamrt_spark.backends.duckdb import arrow_reader
    from aamrt_spark.sources.rows.arrow import held

    with explaining(duckdb.Error):
        return held(in_chunks(t for each in relations for t in tables_of(arrow_reader(each))))


def stacked(first: Any, second: Any) -> SqlBackend:
    """The rows of two derived tables that have the same columns."""
    if is_spark(first) and is_spark(second):
        both = first.union(second)
    elif in_process.is_relation(first) and in_process.is_relation(second):
        both = computed(first, second)  # they may have a connection each
    elif is_database(first) and is_database(second) and first._is_beside(second):
        both = first._followed_by(second)
    else:
        raise AamrtError(
            "The two tables are in different places. Give two of Spark's, two of one database, or "
            "two files or frames."
        )
    return in_sql(both, backend_for(both).names)


def as_given(table: Any, given: Any) -> Any:
    """A path gives a pandas frame, and Arrow's other kinds a table."""
    if is_spark(table) or is_database(table):
        return table
    if in_process.is_relation(given) or (
        isinstance(given, Source) and not isinstance(given, FrameSource)
    ):
        return table
    backend = in_process.backend_for(table)
    rows = backend.select(backend.names)
    match type(given).__module__.partition(".")[0]:
        case "polars":
            import polars

            frame = polars.DataFrame(rows)
            return frame.lazy() if isinstance(given, polars.LazyFrame) else frame
        case "pyarrow":
            return rows
    return in_pandas(rows)


def in_order(table: Any, n_keys: int = 1) -> Any:
    """By its first columns, in this process: DuckDB's groups come in another order each time."""
    if not in_process.is_relation(table):
        return table
    ordered = table.order(", ".join(f"#{i + 1}" for i in range(n_keys)))
    keep_alive(table, ordered)
    return ordered


def cluster_sql(rows: SqlBackend, fit: Fit, labels: str = "ids") -> str:
    return sql.cluster_expressions(fit.tree, fit.names, labels, rows._conditions)[0]
