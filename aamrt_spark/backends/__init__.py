"""Where the rows live. An engine runs a pure function over Arrow batches and adds the results."""

from typing import Any

from aamrt_spark.backends.base import Engine
from aamrt_spark.backends.local import LocalEngine

__all__ = ["Engine", "LocalEngine", "engine_for", "is_spark"]


def is_spark(table: Any) -> bool:
    """True for classic and Connect DataFrames, without importing pyspark."""
    return any(kind.__module__.startswith("pyspark.sql") for kind in type(table).__mro__)


def engine_for(table: Any) -> Engine:
    if is_spark(table):
        from aamrt_spark.backends.spark.backend import SparkEngine

        return SparkEngine(table)
    return LocalEngine(table)
