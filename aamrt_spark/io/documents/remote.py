"""A document at a URI, read and written through Spark."""

from typing import Any

from aamrt_spark.io.location import Location
from aamrt_spark.model.errors import AamrtError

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


def read_remote(spark: Any, location: Location) -> str:
    """A file, or the folder that `write_remote` made of one."""
    parts = spark.read.text(location.text, wholetext=True).limit(2).collect()
    if len(parts) != 1:
        raise AamrtError(f"{location} must be one file that is not empty.")
    return parts[0][0]


def write_remote(spark: Any, location: Location, text: str) -> None:
    """Spark writes only folders, so the document is the one part in a folder of its name."""
    document = spark.createDataFrame([(text.removesuffix("\n"),)], "value STRING").coalesce(1)
    document.write.mode("overwrite").text(location.text, compression="none")
