"""The files at a location, and the columns that their folders' names add, on Spark.

Spark's own reading of partition folders changes values such as 02134, and overrides a file's
column of the same name. So they are taken from each row's path.
"""

from collections.abc import Sequence
from pathlib import Path
from urllib.parse import unquote

from pyspark.sql import Column, SparkSession
from pyspark.sql import functions as F

from aamrt_spark.io.location import Location
from aamrt_spark.io.parts.folders import NO_VALUE, partition_values
from aamrt_spark.io.parts.spark_files import escaped, listed_files, path_of, root_of, spark_paths
from aamrt_spark.model.errors import AamrtError

FolderLayout = tuple[tuple[str, int], ...]  # each partition's name, and its place from the end


class SparkFiles:
    """A file is given by its URI."""

    def __init__(self, spark: SparkSession, location: Location) -> None:
        self._paths, self._root = spark_paths(spark, location), root_of(location)
        self.uris = listed_files(spark, self._paths)
        if not self.uris:
            raise AamrtError(f"There is no file with rows at {location}.")

    def paths(self, files: Sequence[str]) -> list[str]:
        """For a reader with `recursiveFileLookup`. Spark lists all files faster by their folder."""
        return self._paths if len(files) == len(self.uris) else [escaped(unquote(f)) for f in files]

    def values(self, file: str) -> dict[str, str | None]:
        return partition_values(path_of(file), self._root)

    def by_layout(self, files: Sequence[str]) -> dict[FolderLayout, list[str]]:
        layouts: dict[FolderLayout, list[str]] = {}
        for file in files:
            places: dict[str, int] = {}
            for place, folder in enumerate(reversed(path_of(file).parent.parts), start=2):
                for name in partition_values(Path(folder, "file"), Path()):
                    places.setdefault(name, place)
            layout = tuple((name, places[name]) for name in self.values(file))
            layouts.setdefault(layout, []).append(file)
        return layouts


def folder_value(name: str, layout: FolderLayout, files: Sequence[str], uri: Column) -> Column:
    """As text, from the `uri` of each row of these files. NULL if no folder has the name."""
    place = {each.casefold(): place for each, place in layout}.get(name.casefold())
    if place is None:
        return F.lit(None)
    folder = F.substring_index(F.substring_index(uri, "/", -place), "/", 1)
    text = folder.substr(F.instr(folder, "=") + 1, F.length(folder))
    for _ in range(2 * any("%" in file for file in files)):  # as a URI, and as a partition
        literal = F.regexp_replace(text, "%(?![0-9A-Fa-f]{2})", "%25")
        text = F.url_decode(F.regexp_replace(literal, r"\+", "%2B"))
    return F.when(text != NO_VALUE, text)


def shown(file: str) -> str:
    return str(path_of(file)) if file.startswith("file:") else unquote(file)
