"""DuckDB in this process, and what its errors and Arrow's mean."""

import csv
from collections.abc import Iterator
from contextlib import contextmanager

import duckdb
import pyarrow as pa
import pyarrow.csv
import pyarrow.dataset

from aamrt_spark.model.errors import AamrtError


def connect() -> duckdb.DuckDBPyConnection:
    connection = duckdb.connect()
    connection.execute("SET TimeZone = 'UTC'; SET enable_progress_bar = false")
    return connection


@contextmanager
def explain_errors(action: str) -> Iterator[None]:
    try:
        yield
    except (pa.ArrowException, duckdb.Error, csv.Error, OSError) as error:
        cause = str(error).splitlines()[0]
        if "invalid UTF8" in cause:
            cause += ". Pass --encoding; Windows programs often write cp1252"
        elif action.endswith("json") and isinstance(error, duckdb.Error):
            cause = f"each line must hold one JSON object. {cause}"
        raise AamrtError(f"{action}: {cause}") from error
