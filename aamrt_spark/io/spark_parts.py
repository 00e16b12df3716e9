"""Parquet, ORC and JSON Lines files as one Spark DataFrame."""

import re

from pyspark.sql import DataFrame, SparkSession

from aamrt_spark.io.location import Location


def spark_paths(spark: SparkSession, location: Location) -> list[str]:
    # A Connect server has a working directory of its own, and Spark takes a name for a glob.
    found = [re.sub(r"([][{}*?])", r"\\\1", str(p.resolve())) for p in location.matches()]
    return found or [location.text]


def read_parts(spark: SparkSession, location: Location, format: str) -> DataFrame:
    return spark.read.option("mode", "FAILFAST").load(spark_paths(spark, location), format)
