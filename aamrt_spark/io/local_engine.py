"""DuckDB in this process, and what its errors and Arrow's mean."""

from collections.abc import Iterator
from contextlib import contextmanager

import duckdb
import pyarrow as pa

from aamrt_spark.backends.spool import Scratch, keep_alive
from aamrt_spark.model.errors import AamrtError

_MB_A_THREAD = 256


def connect() -> duckdb.DuckDBPyConnection:
    scratch = Scratch()  # or it would spill into the working folder
    connection = duckdb.connect(config={"temp_directory": scratch.path})
    keep_alive(scratch, connection)
    connection.execute("SET TimeZone = 'UTC'")
    # In a notebook without ipywidgets the bar is off, and setting it either way is an error.
    if connection.execute("SELECT current_setting('enable_progress_bar')").fetchall() == [(True,)]:
        connection.execute("SET enable_progress_bar = false")
    return connection


def relation_of(table: pa.Table) -> duckdb.DuckDBPyRelation:
    connection = connect()
    relation = connection.from_arrow(table)
    keep_alive(connection, relation)
    return relation


def limit_memory(relation: duckdb.DuckDBPyRelation) -> None:
    """Of a connection that `connect` made. Beyond that, its groups go to disk."""
    ((threads,),) = duckdb.connect().execute("SELECT current_setting('threads')").fetchall()
    relation.query("limited", f"SET memory_limit = '{_MB_A_THREAD * max(2, threads)}MB'")


@contextmanager
def explain_errors(action: str, advice: str = "") -> Iterator[None]:
    try:
        yield
    except (pa.ArrowException, duckdb.Error, OSError) as error:
        cause = str(error).splitlines()[0]
        if advice and isinstance(error, duckdb.Error):
            cause = f"{advice}. {cause}"
        raise AamrtError(f"{action}: {cause}") from error
