"""Where the rows live. A backend answers the requests of `stats/` for one table."""

from typing import Any

from aamrt_spark.backends.local import LocalBackend
from aamrt_spark.stats.backend import Backend

__all__ = ["LocalBackend", "backend_for", "is_spark"]


def is_spark(table: Any) -> bool:
    """True for classic and Connect DataFrames, without importing pyspark."""
    return any(kind.__module__.startswith("pyspark.sql") for kind in type(table).__mro__)


def backend_for(table: Any) -> Backend:
    if is_spark(table):
        from aamrt_spark.backends.spark.backend import SparkBackend

        return SparkBackend(table)
    return LocalBackend(table)
