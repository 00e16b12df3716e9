"""Parquet, ORC and JSON Lines files as one Spark DataFrame.

Spark's own reading of partition folders changes values such as 02134, and overrides a file's
column of the same name. So they are taken from each row's path.
"""

import re
from collections.abc import Iterator, Sequence
from functools import cache, reduce
from pathlib import Path
from typing import Any
from urllib.parse import unquote

import pyarrow as pa
from pyspark.sql import Column, DataFrame, SparkSession
from pyspark.sql import functions as F
from pyspark.sql.types import StructType

from aamrt_spark.backends.spark.columns import column_named
from aamrt_spark.io.folders import NO_VALUE, partition_values
from aamrt_spark.io.location import Location
from aamrt_spark.io.part_types import (
    Part,
    alike_but_for_case,
    as_parsed,
    common_schema,
    keys_differ_in_case,
)
from aamrt_spark.io.session import spark_failure
from aamrt_spark.io.spark_casts import cast, in_arrow, in_spark
from aamrt_spark.io.spark_files import (
    escaped,
    listed_files,
    path_of,
    refuse_versioned_table,
    root_of,
    spark_paths,
)
from aamrt_spark.io.spark_json import lost_keys, with_floats_as_text, with_nulls_untyped
from aamrt_spark.model.errors import AamrtError

__all__ = ["read_parts", "spark_paths"]

_OPTIONS = {
    "mode": "FAILFAST",
    "mergeSchema": "true",
    "recursiveFileLookup": "true",  # which finds no partitions
    # Spark 3 would refuse old dates in a file that Spark did not write.
    "datetimeRebaseMode": "CORRECTED",
    "int96RebaseMode": "CORRECTED",
}
Layout = tuple[tuple[str, int], ...]  # each partition's name, and its place from the path's end


def read_parts(spark: SparkSession, location: Location, format: str) -> DataFrame:
    return _Reader(spark, location, format).table()


class _Reader:
    """Files are URIs. A group of them has one schema and one layout."""

    def __init__(self, spark: SparkSession, location: Location, format: str) -> None:
        self._spark, self._location, self._format = spark, location, format
        self._paths, self._root = spark_paths(spark, location), root_of(location)
        self._files = listed_files(spark, self._paths)
        if not self._files:
            raise AamrtError(f"There is no file with rows at {location}.")
        if not location.files() and format != "json":  # which refuses a local one itself
            refuse_versioned_table(spark, self._files[0])

    def table(self) -> DataFrame:
        layouts: dict[Layout, list[str]] = {}
        for file in self._files:
            layouts.setdefault(self._layout(file), []).append(file)
        groups: dict[tuple[Layout, StructType], list[str]] = {}
        for layout, files in layouts.items():
            for stored, alike in self._by_schema(files, {name.casefold() for name, _ in layout}):
                groups.setdefault((layout, stored), []).extend(alike)
        ordered = sorted(groups.items(), key=lambda group: min(group[1]))
        is_uniform = len({stored for _, stored in groups}) == 1
        parts = [self._part(files, stored, is_uniform) for (_, stored), files in ordered]
        if not any(part.schema.names for part in parts):
            raise AamrtError(f"{self._location} is empty.")
        schema = common_schema(parts, or_text=self._format == "json")
        frames = (
            self._conformed(files, layout, stored, part, schema)
            for ((layout, stored), files), part in zip(ordered, parts, strict=True)
        )
        return reduce(lambda a, b: a.union(b), frames)

    def _load(
        self, files: Sequence[str], schema: StructType | None = None, format: str | None = None
    ) -> DataFrame:
        is_all = len(files) == len(self._files)  # which Spark lists faster by their folder
        paths = self._paths if is_all else [escaped(unquote(file)) for file in files]
        return self._spark.read.options(**_OPTIONS).load(paths, format or self._format, schema)

    def _folders(self, file: str) -> dict[str, str | None]:
        return partition_values(path_of(file), self._root)

    def _layout(self, file: str) -> Layout:
        places: dict[str, int] = {}
        for place, folder in enumerate(reversed(path_of(file).parent.parts), start=2):
            for name in partition_values(Path(folder, "file"), Path()):
                places.setdefault(name, place)
        return tuple((name, places[name]) for name in self._folders(file))

    def _by_schema(
        self, files: list[str], keys: set[str]
    ) -> Iterator[tuple[StructType, list[str]]]:
        """Spark merges schemas that only add columns. Other files are halved until it can."""
        middle = len(files) // 2
        halves = [files[:middle], files[middle:]]
        try:
            rows = self._load(files)
            twins = alike_but_for_case(rows.columns)
            if self._format == "json":
                twins += lost_keys(self._load(files, format="text"), in_arrow(rows.schema))
            if twins:
                raise keys_differ_in_case(_shown(files[0]), twins[0])
        except Exception as error:
            if not (isinstance(error, AamrtError) or spark_failure(error)):
                raise
            if not middle and self._load(files, format="binaryFile").where("length > 0").isEmpty():
                return
            if not middle:
                raise self._unreadable(files[0], error) from None
        else:
            held = [column_named(name) for name in rows.columns if name.casefold() in keys]
            # Merged, a file that leaves a column to its folder would look like one with NULLs.
            unsure = self._without_values(rows, held, files) if held and middle else []
            if not unsure:
                yield rows.schema, files
                return
            if len(unsure) < len(files):
                halves = [unsure, sorted(set(files) - set(unsure))]
        for half in halves:
            yield from self._by_schema(half, keys)

    def _without_values(self, rows: DataFrame, held: list[Column], files: list[str]) -> list[str]:
        by_file = rows.groupBy(_file_of(rows)).agg(*map(F.count, held))
        full = {path_of(file) for file, *counts in by_file.collect() if all(counts)}
        return [file for file in files if path_of(file) not in full]

    def _unreadable(self, file: str, error: Exception) -> AamrtError:
        if isinstance(error, AamrtError):
            return error
        cause = str(spark_failure(error))
        if twin := re.search("COLUMN_ALREADY_EXISTS.*?`(.*?)`", cause):
            return keys_differ_in_case(_shown(file), twin[1])
        if "NANOS" in cause:
            cause += " Spark has no nanoseconds: write microseconds, or pass --engine local."
        return AamrtError(f"Cannot read {_shown(file)} as {self._format}: {cause}")

    def _part(self, files: list[str], stored: StructType, is_uniform: bool) -> Part:
        folders: dict[str, set[str | None]] = {}
        for file in files:
            for name, text in self._folders(file).items():
                folders.setdefault(name, set()).add(text)

        @cache
        def early_counts() -> dict[str, int]:
            """They save most columns a job of their own."""
            first = self._load(files, stored).limit(100)
            counts = first.agg(*(F.count(column_named(name)) for name in stored.names)).collect()
            return dict(zip(stored.names, counts[0], strict=True))

        @cache
        def has_values(name: str) -> bool:
            if early_counts()[name]:
                return True
            present = self._load(files, stored).where(column_named(name).isNotNull())
            return bool(present.select(F.lit(1)).take(1))

        name = _shown(files[0]) + " or a file read with it" * (len(files) > 1)
        kind = in_arrow(stored)
        if self._format == "json" and not is_uniform:
            kind = with_nulls_untyped(self._load(files, stored), kind)
        return Part(name, pa.schema(kind), folders, has_values)

    def _conformed(
        self, files: list[str], layout: Layout, stored: StructType, part: Part, schema: pa.Schema
    ) -> DataFrame:
        own: Any = pa.struct(part.schema)
        if self._format == "json":
            own = with_floats_as_text(as_parsed(own, pa.struct(schema)))
            stored = StructType(list(in_spark(own)))  # type: ignore[call-overload]
        rows = self._load(files, stored)
        path, places = _file_of(rows), {name.casefold(): place for name, place in layout}
        is_escaped = any("%" in file for file in files)

        def column(field: pa.Field) -> Column:
            if (name := part.spelling(field.name, schema)) is not None:
                is_empty = part.schema.field(name).type != field.type and not part.has_values(name)
                kind = pa.null() if is_empty else own[name].type
                return cast(column_named(name), kind, field.type, field.name, path)
            place = places.get(field.name.casefold())
            text = F.lit(None) if place is None else _folder_value(path, place, is_escaped)
            return text.cast(in_spark(field.type))

        return rows.select(*map(column, schema)).toDF(*schema.names)


def _shown(file: str) -> str:
    return str(path_of(file)) if file.startswith("file:") else unquote(file)


def _file_of(rows: DataFrame) -> Column:
    """Each row's URI. Some platforms refuse `input_file_name`."""
    is_shadowed = "_metadata" in map(str.casefold, rows.columns)
    return F.input_file_name() if is_shadowed else F.col("_metadata.file_path")


def _folder_value(uri: Column, place: int, is_escaped: bool) -> Column:
    folder = F.substring_index(F.substring_index(uri, "/", -place), "/", 1)
    text = folder.substr(F.instr(folder, "=") + 1, F.length(folder))
    for _ in range(2 * is_escaped):  # once as a URI, and once as a partition
        literal = F.regexp_replace(text, "%(?![0-9A-Fa-f]{2})", "%25")
        text = F.url_decode(F.regexp_replace(literal, r"\+", "%2B"))
    return F.when(text != NO_VALUE, text)
