"""Where the rows live. An backend runs a pure function over Arrow batches and adds the results."""

from typing import Any

from aamrt_spark.backends.base import Backend
from aamrt_spark.backends.local import LocalBackend

__all__ = ["Backend", "LocalBackend", "backend_for", "is_spark"]


def is_spark(table: Any) -> bool:
    """True for classic and Connect DataFrames, without importing pyspark."""
    return any(kind.__module__.startswith("pyspark.sql") for kind in type(table).__mro__)


def backend_for(table: Any) -> Backend:
    if is_spark(table):
        from aamrt_spark.backends.spark.backend import SparkBackend

        return SparkBackend(table)
    return LocalBackend(table)
