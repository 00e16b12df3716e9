"""The files that Spark finds at a location, through the DataFrame API alone."""

import re
from collections.abc import Sequence
from pathlib import Path
from urllib.parse import unquote

from pyspark.sql import SparkSession

from aamrt_spark.io.location import Location
from aamrt_spark.io.parts.folders import TABLE_MARKS, versioned_table
from aamrt_spark.io.session import spark_failure

_HOST = re.compile(r"[A-Za-z][\w+.-]+:(//[^/]*)?")
# Spark hides the marks that are folders, but not the files that a pattern finds in them.
_INSIDE_MARKS = {"Delta": "/*.json", "Hudi": "/hoodie.properties"}


def spark_paths(spark: SparkSession, location: Location) -> list[str]:
    # A Connect server has a working directory of its own.
    return [escaped(str(_absolute(path))) for path in location.matches()] or [location.text]


def escaped(path: str) -> str:
    """Spark takes a name for a glob."""
    return re.sub(r"([][{}*?\\])", r"\\\1", path)


def root_of(location: Location) -> Path:
    """What `partition_values` takes, for the paths that `path_of` gives."""
    if location.path is not None and location.matches():
        return _absolute(location.path)
    return Path(_HOST.sub("", location.text, 1) if _HOST.match(location.text) else location.text)


def path_of(uri: str) -> Path:
    return Path(unquote(_HOST.sub("", uri, 1)))


def listed_files(spark: SparkSession, paths: Sequence[str]) -> list[str]:
    """As URIs."""
    reader = spark.read.option("recursiveFileLookup", "true")
    return sorted(reader.load(list(paths), "binaryFile").inputFiles())


def refuse_versioned_table(spark: SparkSession, file: str) -> None:
    """If this file, a URI, lies in one."""
    host = found[0] if (found := _HOST.match(file)) else ""
    for folder in path_of(file).parents:
        for kind, mark in TABLE_MARKS.items():
            pattern = (
                f"{host}{escaped(str(folder)).rstrip('/')}/{mark}{_INSIDE_MARKS.get(kind, '')}"
            )
            try:
                marks = listed_files(spark, [pattern])
            except Exception as error:
                if spark_failure(error) is None:
                    raise
                continue  # it is not there, or we may not look
            if marks:
                raise versioned_table(kind, f"{host}{folder}")


def _absolute(path: Path) -> Path:
    """A link keeps its name, which may be a partition's."""
    return path.resolve() if ".." in path.parts else path.absolute()
