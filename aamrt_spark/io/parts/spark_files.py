"""The files that Spark finds at a location, and the columns that their folders' names add.

Spark's own reading of partition folders changes values such as 02134, and overrides a file's
column of the same name. So they are taken from each row's path.
"""

import re
from collections.abc import Sequence
from pathlib import Path
from urllib.parse import unquote

from pyspark.sql import Column, SparkSession
from pyspark.sql import functions as F

from aamrt_spark.io.location import Location
from aamrt_spark.io.parts.folders import NO_VALUE, TABLE_MARKS, partition_values, versioned_table
from aamrt_spark.io.session import spark_failure
from aamrt_spark.model.errors import AamrtError

_HOST = re.compile(r"[A-Za-z][\w+.-]+:(//[^/]*)?")
# Spark hides the marks that are folders, but not the files that a pattern finds in them.
_INSIDE_MARKS = {"Delta": "/*.json", "Hudi": "/hoodie.properties"}

FolderLayout = tuple[tuple[str, int], ...]  # each partition's name, and its place from the end


class SparkFiles:
    """A file is given by its URI."""

    def __init__(self, spark: SparkSession, location: Location) -> None:
        # A Connect server has a working directory of its own.
        local = [_escaped(str(_absolute(path))) for path in location.matches()]
        self._paths, self.are_local = local or [location.text], bool(local)
        remote = Path(
            _HOST.sub("", location.text, 1) if _HOST.match(location.text) else location.text
        )
        self._root = _absolute(location.path) if local and location.path else remote
        self.uris = _listed(spark, self._paths)
        if not self.uris:
            raise AamrtError(f"There is no file with rows at {location}.")

    def paths(self, files: Sequence[str]) -> list[str]:
        """For a reader with `recursiveFileLookup`. Spark lists all files faster by their folder."""
        return (
            self._paths if len(files) == len(self.uris) else [_escaped(unquote(f)) for f in files]
        )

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


def path_of(uri: str) -> Path:
    return Path(unquote(_HOST.sub("", uri, 1)))


def refuse_versioned_table(spark: SparkSession, file: str) -> None:
    """If this file, a URI, lies in one."""
    host = found[0] if (found := _HOST.match(file)) else ""
    for folder in path_of(file).parents:
        for kind, mark in TABLE_MARKS.items():
            pattern = (
                f"{host}{_escaped(str(folder)).rstrip('/')}/{mark}{_INSIDE_MARKS.get(kind, '')}"
            )
            try:
                marks = _listed(spark, [pattern])
            except Exception as error:
                if spark_failure(error) is None:
                    raise
                continue  # it is not there, or we may not look
            if marks:
                raise versioned_table(kind, f"{host}{folder}")


def _absolute(path: Path) -> Path:
    """A link keeps its name, which may be a partition's."""
    return path.resolve() if ".." in path.parts else path.absolute()


def _escaped(path: str) -> str:
    """Spark takes a name for a glob."""
    return re.sub(r"([][{}*?\\])", r"\\\1", path)


def _listed(spark: SparkSession, paths: Sequence[str]) -> list[str]:
    """As URIs."""
    reader = spark.read.option("recursiveFileLookup", "true")
    return sorted(reader.load(list(paths), "binaryFile").inputFiles())
