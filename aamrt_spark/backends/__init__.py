"""Where the rows live. A backend answers the requests of `stats/` for one table.

`LocalBackend`, `SparkBackend` and `StreamedBackend` extend `BatchBackend`, which answers with
`numeric/`. Spark and `DuckDBBackend` can also answer by `sql/`, and a database only so. `transform`
takes the same ways, from one `Labelling`.
"""

from collections.abc import Sequence
from typing import Any

import pyarrow as pa

from aamrt_spark.backends import in_process
from aamrt_spark.backends.labelling import Labelling
from aamrt_spark.backends.local import LocalBackend
from aamrt_spark.model.errors import AamrtError
from aamrt_spark.model.features import Feature
from aamrt_spark.stats.backend import Backend

__all__ = ["LocalBackend", "backend_for", "columns_in_memory", "is_spark", "labelled"]


def is_spark(table: Any) -> bool:
    """True for classic and Connect DataFrames, without importing pyspark."""
    return any(kind.__module__.startswith("pyspark.sql") for kind in type(table).__mro__)


def is_database(table: Any) -> bool:
    return type(table).__module__.startswith("aamrt_spark.backends.database")


def is_backend(table: Any) -> bool:
    return hasattr(type(table), "pays_to_cache")


def backend_for(table: Any) -> Backend:
    if is_backend(table):
        return table
    if is_spark(table):
        from aamrt_spark.backends.spark.backend import SparkBackend

        return SparkBackend(table)
    if is_database(table):
        from aamrt_spark.backends.database.backend import DatabaseBackend

        return DatabaseBackend(table)
    return in_process.backend_for(table)


def columns_in_memory(table: Any, features: Sequence[Feature]) -> pa.Table:
    if is_spark(table) or is_database(table):
        kind = "a Spark DataFrame" if is_spark(table) else "a table in a database"
        raise AamrtError(f"predict returns a NumPy array. For {kind}, use transform.")
    return in_process.columns_in_memory(table, features)


def labelled(table: Any, labelling: Labelling) -> Any:
    """The same kind of table, with the new columns last."""
    if is_spark(table):
        from aamrt_spark.backends.spark.labels import with_labels

        return with_labels(table, labelling)
    if is_database(table):
        return table._labelled(labelling)
    return in_process.labelled(table, labelling)
