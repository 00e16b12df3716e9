"""Parquet, ORC and JSON files as one Spark DataFrame."""

import re
from collections.abc import Iterator, Sequence
from functools import cache, reduce
from typing import Any

import pyarrow as pa
from pyspark.sql import Column, DataFrame, SparkSession
from pyspark.sql import functions as F
from pyspark.sql.types import StructType

from aamrt_spark.backends.spark.columns import column_named
from aamrt_spark.io.location import Location
from aamrt_spark.io.parts.spark_casts import cast, in_arrow, in_spark
from aamrt_spark.io.parts.spark_files import (
    FolderLayout,
    SparkFiles,
    folder_value,
    path_of,
    refuse_versioned_table,
    shown,
)
from aamrt_spark.io.parts.spark_json import lost_keys, with_floats_as_text, with_nulls_untyped
from aamrt_spark.io.parts.types import (
    Part,
    alike_but_for_case,
    as_parsed,
    common_schema,
    keys_differ_in_case,
)
from aamrt_spark.io.session import spark_failure
from aamrt_spark.model.errors import AamrtError

_OPTIONS = {
    "mode": "FAILFAST",
    "mergeSchema": "true",
    "recursiveFileLookup": "true",  # which finds no partitions
    # Spark 3 would refuse old dates in a file that Spark did not write.
    "datetimeRebaseMode": "CORRECTED",
    "int96RebaseMode": "CORRECTED",
}


def read_parts(spark: SparkSession, location: Location, format: str) -> DataFrame:
    return _Reader(spark, location, format).table()


class _Reader:
    """Files are URIs. A group of them has one schema and one layout."""

    def __init__(self, spark: SparkSession, location: Location, format: str) -> None:
        self._spark, self._location, self._format = spark, location, format
        self._files = SparkFiles(spark, location)
        if not location.files() and format != "json":  # which refuses a local one itself
            refuse_versioned_table(spark, self._files.uris[0])
        self._options = _OPTIONS | ({"multiLine": "true"} if self._is_one_json_array() else {})

    def table(self) -> DataFrame:
        groups: dict[tuple[FolderLayout, StructType], list[str]] = {}
        for layout, files in self._files.by_layout(self._files.uris).items():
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
        reader = self._spark.read.options(**self._options)
        return reader.load(self._files.paths(files), format or self._format, schema)

    def _is_one_json_array(self) -> bool:
        """Over many lines. Read as one document, a file of JSON Lines would lose all but one."""
        if self._format != "json" or len(self._files.uris) > 1:
            return False
        lines = self._spark.read.text(self._files.paths(self._files.uris), recursiveFileLookup=True)
        return any(
            first for (first,) in lines.select(F.col("value").rlike(r"^\s*\[(?!.*\]\s*$)")).take(1)
        )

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
                raise keys_differ_in_case(shown(files[0]), twins[0])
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
            return keys_differ_in_case(shown(file), twin[1])
        if "NANOS" in cause:
            cause += " Spark has no nanoseconds: write microseconds, or pass --engine local."
        return AamrtError(f"Cannot read {shown(file)} as {self._format}: {cause}")

    def _part(self, files: list[str], stored: StructType, is_uniform: bool) -> Part:
        folders: dict[str, set[str | None]] = {}
        for file in files:
            for name, text in self._files.values(file).items():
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

        name = shown(files[0]) + " or a file read with it" * (len(files) > 1)
        kind = in_arrow(stored)
        if self._format == "json" and not is_uniform:
            kind = with_nulls_untyped(self._load(files, stored), kind)
        return Part(name, pa.schema(kind), folders, has_values)

    def _conformed(
        self,
        files: list[str],
        layout: FolderLayout,
        stored: StructType,
        part: Part,
        schema: pa.Schema,
    ) -> DataFrame:
        own: Any = pa.struct(part.schema)
        if self._format == "json":
            own = with_floats_as_text(as_parsed(own, pa.struct(schema)))
            stored = StructType(list(in_spark(own)))  # type: ignore[call-overload]
        rows = self._load(files, stored)
        path = _file_of(rows)

        def column(field: pa.Field) -> Column:
            if (name := part.spelling(field.name, schema)) is not None:
                is_empty = part.schema.field(name).type != field.type and not part.has_values(name)
                kind = pa.null() if is_empty else own[name].type
                return cast(column_named(name), kind, field.type, field.name, path)
            return folder_value(field.name, layout, files, path).cast(in_spark(field.type))

        return rows.select(*map(column, schema)).toDF(*schema.names)


def _file_of(rows: DataFrame) -> Column:
    """Each row's URI. Some platforms refuse `input_file_name`."""
    is_shadowed = "_metadata" in map(str.casefold, rows.columns)
    return F.input_file_name() if is_shadowed else F.col("_metadata.file_path")
