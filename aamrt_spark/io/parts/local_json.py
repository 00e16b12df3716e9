"""The rows of local JSON files. Text stays text, to be typed as it is on Spark."""

import glob
import json
from collections.abc import Callable, Iterator, Mapping
from functools import partial, reduce
from pathlib import Path
from typing import Any

import duckdb
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import types

from aamrt_spark.backends.duckdb import arrow_reader
from aamrt_spark.backends.duckdb_columns import quoted
from aamrt_spark.backends.spool import tables_of
from aamrt_spark.io.local_engine import connect, explain_errors
from aamrt_spark.io.location import Location
from aamrt_spark.io.parts.local_casts import conformed, local_folders
from aamrt_spark.io.parts.types import (
    EXACT_IN_A_FLOAT,
    LONG_INTEGER,
    Part,
    alike_but_for_case,
    as_parsed,
    common_schema,
    inexact_number,
    keys_differ_in_case,
    wider,
)
from aamrt_spark.model.errors import AamrtError

Keys = tuple[str, ...]  # the way to a value, from the top of its line

_ONE_OBJECT_A_ROW = (
    "each row must be one JSON object, on a line of its own or in one array, as pandas writes "
    "with orient='records'"
)
_MAX_FIELDS = 200  # the keys of an inner object with more are data
_NUMBERS = {**dict.fromkeys(("BIGINT", "UBIGINT", "HUGEINT"), pa.int64()), "DOUBLE": pa.float64()}
_OTHERS = {"NULL": pa.null(), "BOOLEAN": pa.bool_()}
_SQL_TYPES = {pa.int64(): "BIGINT", pa.float64(): "DOUBLE", pa.bool_(): "BOOLEAN"}
_OBJECTS = "FROM read_json_objects(?, format = ?, hive_partitioning = false)"
_SURVEY = rf"""
    SELECT json_group_structure(json), count(*), bool_and(starts_with(json, '{{')),
        bool_or(regexp_matches(json, '[:,\[]\s*{LONG_INTEGER}\s*[,\]}}]'))
    {_OBJECTS}"""


def read_json(location: Location) -> Iterator[pa.Table]:
    with connect() as connection:
        files = [_JsonFile(connection, path) for path in location.files()]
        if not any(file.schema.names for file in files):
            raise AamrtError(f"{location} is empty.")
        files = [file for file in files if file.n_rows]
        parts = [
            Part(str(file.path), file.schema, local_folders(file.path, location), file.has_values)
            for file in files
        ]
        schema = common_schema(parts, or_text=True)
        for file, part in zip(files, parts, strict=True):
            own = as_parsed(pa.struct(file.schema), pa.struct(schema))
            tables = file.read({field.name: field.type for field in own})
            for rows in file.as_written(tables, [f.name for f in own if types.is_string(f.type)]):
                yield conformed(rows, part, schema, schema.names)


class _JsonFile:
    def __init__(self, connection: duckdb.DuckDBPyConnection, path: Path) -> None:
        self._connection, self.path = connection, path
        self._pattern = glob.escape(str(path.absolute()))
        with explain_errors(f"Cannot read {path} as json", _ONE_OBJECT_A_ROW):
            with pa.input_stream(path) as stream:
                is_array = stream.read(100).lstrip().startswith(b"[")
            self._layout: Any = "array" if is_array else "newline_delimited"
            (survey,) = connection.execute(_SURVEY, [self._pattern, self._layout]).fetchall()
        structure, self.n_rows, has_only_objects, has_long_integers = survey
        if self.n_rows and not has_only_objects:
            raise AamrtError(f"Cannot read {path} as json: {_ONE_OBJECT_A_ROW}.")
        shape = json.loads(structure) if self.n_rows else {}
        self._shape: dict[str, Any] = shape if isinstance(shape, dict) else {}
        if self.n_rows == 1 and not is_array and _holds_columns(self._shape):
            raise AamrtError(f"{path} holds an object of columns, and {_ONE_OBJECT_A_ROW}.")
        if twins := alike_but_for_case(self._shape):
            raise keys_differ_in_case(str(path), twins[0])
        if "" in self._shape:
            raise AamrtError(f"{path} has an empty key. Give that column a name.")
        exact = self._exact_types() if has_long_integers else {}
        self.schema = pa.schema(self._types(lambda keys, name: exact.get(keys, _NUMBERS[name])))

    def has_values(self, name: str) -> bool:
        return self._shape[name] != "NULL"

    def read(self, columns: Mapping[str, pa.DataType]) -> Iterator[pa.Table]:
        sql: Any = {name: _sql_type(kind) for name, kind in columns.items()} or {"none": "VARCHAR"}
        with explain_errors(f"Cannot read {self.path} as json", _ONE_OBJECT_A_ROW):
            rows = self._connection.read_json(
                self._pattern, format=self._layout, columns=sql, hive_partitioning=False
            )
            yield from tables_of(arrow_reader(rows))

    def as_written(self, tables: Iterator[pa.Table], texts: list[str]) -> Iterator[pa.Table]:
        """DuckDB gives 1.10 as 1.1 even in a column of text."""
        mixed = [name for name in texts if self._shape[name] in ("DOUBLE", "JSON")]
        if not mixed:
            yield from tables
            return
        objects = self._connection.cursor().execute(
            f"SELECT json {_OBJECTS}", [self._pattern, self._layout]
        )
        for rows in tables:
            raw = objects.fetchmany(len(rows)) if len(rows) else []
            parsed = [json.loads(text, parse_float=str) for (text,) in raw]
            for name in mixed:
                own = [row.get(name) if type(row.get(name)) is str else None for row in parsed]
                column = pc.coalesce(pa.array(own, pa.string()), rows[name])
                rows = rows.set_column(rows.column_names.index(name), name, column)
            yield rows

    def _types(self, number: Callable[[Keys, str], pa.DataType]) -> dict[str, pa.DataType]:
        return {name: _type_of(shape, (name,), number) for name, shape in self._shape.items()}

    def _exact_types(self) -> dict[Keys, pa.DataType]:
        """For the numbers among which is an integer that a float would change."""
        long: dict[Keys, list[str]] = {}
        have_fractions = set()
        numbers: set[Keys] = set()

        def as_text(keys: Keys, _: str) -> pa.DataType:
            numbers.add(keys)
            return pa.string()

        for rows in self.read(self._types(as_text)):
            for name, column in zip(rows.column_names, rows.columns, strict=True):
                for keys, texts in _leaves(column.combine_chunks(), (name,)):
                    if keys not in numbers:
                        continue
                    if pc.any(pc.match_substring_regex(texts, r"[^-\d]")).as_py():
                        have_fractions.add(keys)
                    found = texts.filter(pc.match_substring_regex(texts, f"^{LONG_INTEGER}$"))
                    if found := [*long.get(keys, ()), *found.to_pylist()]:
                        long[keys] = [min(found, key=int), max(found, key=int)]
        exact = {}
        for keys, ends in long.items():
            low, high = map(int, ends)
            if abs(farthest := max(low, high, key=abs)) <= EXACT_IN_A_FLOAT:
                continue
            if keys in have_fractions or abs(farthest) >= 10**38:
                raise AamrtError(inexact_number(keys[0], str(self.path), str(farthest)))
            exact[keys] = pa.int64() if low >= -(2**63) and high < 2**63 else pa.decimal128(38)
        return exact


def _holds_columns(shape: Mapping[str, Any]) -> bool:
    """As pandas writes a table by default."""
    return bool(shape) and all(isinstance(inner, dict) and "0" in inner for inner in shape.values())


def _type_of(shape: Any, keys: Keys, number: Callable[[Keys, str], pa.DataType]) -> pa.DataType:
    """From DuckDB's structure of a value. What has several forms is text."""
    if isinstance(shape, list):
        return pa.list_(_type_of(shape[0], keys, number))
    if not isinstance(shape, dict):
        return number(keys, shape) if shape in _NUMBERS else _OTHERS.get(shape, pa.string())
    if len(shape) > _MAX_FIELDS or "" in shape or alike_but_for_case(shape):
        items = (_type_of(inner, keys, number) for inner in shape.values())
        return pa.map_(pa.string(), reduce(partial(wider, or_text=True), items))
    return pa.struct({key: _type_of(inner, (*keys, key), number) for key, inner in shape.items()})


def _leaves(array: pa.Array, keys: Keys) -> Iterator[tuple[Keys, pa.Array]]:
    if types.is_struct(array.type):
        for field, child in zip(array.type, array.flatten(), strict=True):
            yield from _leaves(child, (*keys, field.name))
    elif types.is_map(array.type):
        yield from _leaves(array.items, keys)
    elif types.is_list(array.type):
        yield from _leaves(array.flatten(), keys)
    else:
        yield keys, array


def _sql_type(kind: pa.DataType) -> str:
    if types.is_struct(kind):
        return f"STRUCT({', '.join(f'{quoted(f.name)} {_sql_type(f.type)}' for f in kind)})"
    if types.is_map(kind):
        return f"MAP(VARCHAR, {_sql_type(kind.item_type)})"
    if types.is_list(kind):
        return f"{_sql_type(kind.value_type)}[]"
    return "DECIMAL(38, 0)" if types.is_decimal(kind) else _SQL_TYPES.get(kind, "VARCHAR")
