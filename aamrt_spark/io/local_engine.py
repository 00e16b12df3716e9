"""DuckDB in this process, and what its errors and Arrow's mean."""

from collections.abc import Iterator
from contextlib import contextmanager

import duckdb
import pyarrow as pa

from aamrt_spark.model.errors import AamrtError


def connect() -> duckdb.DuckDBPyConnection:
    connection = duckdb.connect()
    connection.execute("SET TimeZone = 'UTC'; SET enable_progress_bar = false")
    return connection


@contextmanager
def explain_errors(action: str, advice: str = "") -> Iterator[None]:
    try:
        yield
    except (pa.ArrowException, duckdb.Error, OSError) as error:
        cause = str(error).splitlines()[0]
        if advice and isinstance(error, duckdb.Error):
            cause = f"{advice}. {cause}"
        raise AamrtError(f"{action}: {cause}") from error
