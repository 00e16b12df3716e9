"""A look at a database's text, which is never parsed: few dialects have the functions."""

from collections.abc import Sequence
from typing import Any

from aamrt_spark.backends.sql.fetching import as_stored, fetched
from aamrt_spark.backends.sql.query import Query
from aamrt_spark.sources.rows import SAMPLE_ROWS


def first_values(backend: Any, names: Sequence[str]) -> dict[str, list[str]]:
    """Those in the first rows of these columns of a `DatabaseBackend`."""
    conditions = backend._conditions
    stored, prefix = [conditions.column_named(name) for name in names], conditions.unused_prefix
    outputs = [f"{fetched(c, conditions)} AS {prefix}{i}" for i, c in enumerate(stored)]
    (columns,) = backend._run([Query(outputs, limit=SAMPLE_ROWS)])
    pairs = zip(stored, columns, strict=False)  # no rows give no columns
    return {column.name: as_stored(column, own).drop_null().to_pylist() for column, own in pairs}
