"""A DuckDB relation's columns, as SQL reads them."""

from typing import Any

import pyarrow as pa

from aamrt_spark.backends.sql.stored import StoredColumn

_INTEGERS = ("tinyint", "smallint", "integer", "bigint", "utinyint", "usmallint", "uinteger")
_TEXT = "CAST({0} AS VARCHAR)"
# Rounded up, as `model.columns` does; `//` rounds towards zero.
_ROUNDED = "epoch_ns({0}) // 1000 + CAST(epoch_ns({0}) % 1000 > 0 AS BIGINT)"
# The first and last times of pandas are infinite to DuckDB.
_MICROSECONDS = (
    f"make_timestamp(CASE WHEN NOT isinf({{0}}) THEN {_ROUNDED} WHEN {{0}} > TIMESTAMP_NS 'epoch' "
    f"THEN {2**63 // 1000 + 1} WHEN {{0}} IS NOT NULL THEN -{2**63 // 1000} END)"
)


def _finite(kind: str, last: str) -> str:
    """A time can be 'infinity', which is read as the last that Python has."""
    first = "0001-01-01" + " 00:00:00+00" * (kind == "TIMESTAMPTZ")
    ends = f"WHEN {{0}} > {kind} '{last}' THEN {kind} '{last}' WHEN {{0}} < {kind} '{first}'"
    return f"CASE {ends} THEN {kind} '{first}' ELSE {{0}} END"


_READINGS = {
    **dict.fromkeys(_INTEGERS, (pa.int64(), "{0}")),
    "ubigint": (pa.uint64(), "{0}"),
    **dict.fromkeys(("hugeint", "uhugeint"), (pa.decimal128(38), "CAST({0} AS DECIMAL(38, 0))")),
    "float": (pa.float32(), "{0}"),
    "double": (pa.float64(), "{0}"),
    "null": (pa.null(), "{0}"),
    "boolean": (pa.bool_(), "{0}"),
    **dict.fromkeys(("varchar", "enum", "uuid"), (pa.string(), _TEXT)),  # JSON is a varchar too
    "date": (pa.date32(), _finite("DATE", "9999-12-31")),
    "timestamp": (pa.timestamp("us"), _finite("TIMESTAMP", "9999-12-31 23:59:59.999999")),
    **dict.fromkeys(
        ("timestamp_s", "timestamp_ms"), (pa.timestamp("us"), "CAST({0} AS TIMESTAMP)")
    ),
    "timestamp_ns": (pa.timestamp("us"), _MICROSECONDS),
    "timestamptz_ns": (
        pa.timestamp("us", "UTC"),
        f"timezone('UTC', make_timestamp({_ROUNDED}))",
    ),
    "timestamp with time zone": (
        pa.timestamp("us", "UTC"),
        _finite("TIMESTAMPTZ", "9999-12-31 23:59:59.999999+00"),
    ),
}


def quoted(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'


def plain_columns(relation: Any) -> tuple[list[str], list[StoredColumn]]:
    """A projection to names that SQL cannot misread, and its columns.

    It takes columns by position, since a relation's names may repeat.
    """
    projection, columns = [], []
    for i, (name, kind) in enumerate(zip(relation.columns, relation.types, strict=True)):
        arrow, reading = _READINGS.get(kind.id, (None, "{0}"))
        if kind.id == "decimal":
            arrow = pa.decimal128(*(number for _, number in kind.children))
        projection.append(f"{reading.format(f'#{i + 1}')} AS c{i}")
        columns.append(StoredColumn(name, f"c{i}", arrow, str(kind)))
    return projection, columns
