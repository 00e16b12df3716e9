"""A cheap look, through Spark, at what a URI holds."""

from typing import Any

from aamrt_spark.io.location import Location

_HEAD_LINES = 5


def remote_size(spark: Any, location: Location) -> int:
    """The bytes of the file, or of a folder's files; 0 if nothing is there."""
    from pyspark.errors import AnalysisException

    reader = spark.read.format("binaryFile").option("recursiveFileLookup", True)
    try:
        return reader.load(location.text).agg({"length": "sum"}).first()[0] or 0
    except AnalysisException as error:
        if "PATH_NOT_FOUND" not in str(error):
            raise
        return 0


def remote_head(spark: Any, location: Location, n_characters: int) -> str:
    lines = spark.read.option("recursiveFileLookup", True).text(location.text).limit(_HEAD_LINES)
    return "\n".join(row[0] for row in lines.selectExpr(f"left(value, {n_characters})").collect())
