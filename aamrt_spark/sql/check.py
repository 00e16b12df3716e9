"""The check query: it labels inline boundary rows, and returns those that are mislabelled."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

from aamrt_spark.model.features import FLOAT_TYPES, Feature
from aamrt_spark.sql.boundaries import Row
from aamrt_spark.sql.conditions import loses_padding
from aamrt_spark.sql.dialect import Dialect
from aamrt_spark.sql.expressions import indented, wrapped
from aamrt_spark.sql.literals import float_text, literal
from aamrt_spark.sql.names import Names, unused_name

_NO_TABLE = "-- With no `table` (--table), this tests the leader node and not the compute nodes."


def check_lines(
    features: Sequence[Feature],
    cases: Sequence[tuple[Row, str]],
    case: Sequence[str],
    source_names: Mapping[str, str],
    names: Names,
    table: str | None,
) -> list[str]:
    """`case` reads the columns `source_names`, and should give each of `cases` its literal.

    With a `table`, each value depends on its count, so the rules run where its rows would.
    """
    dialect = names.dialect
    expected, actual, cell, typed = (
        unused_name(name, source_names.values())
        for name in ("expected", "actual", "cell", "boundary_rows")
    )
    cells = [f"{cell}{position}" for position in range(len(features))]
    rows = [
        [*(_cell(row[f.name], f, dialect) for f in features), output]
        for row, output in cases
        if all(_can_store(row[f.name], f, dialect) for f in features)
    ]
    value, source = "{}", "boundary_cells"
    if table:
        value = f"CASE WHEN {cell}s >= 0 THEN {{}} END"
        source += f" CROSS JOIN (SELECT COUNT(*) AS {cell}s FROM {names.path(table)}) counted"
    columns = [
        f"{_cast(value.format(name), f, dialect)} AS {names.identifier(source_names[f.name])},"
        for name, f in zip(cells, features, strict=True)
    ]
    return [
        *([_NO_TABLE] if dialect.check_needs_table and not table else []),
        *_table("boundary_cells", [*cells, expected], rows, dialect),
        f"{typed} AS (",
        *indented(["SELECT", *indented([*columns, expected])]),
        f"  FROM {source}{dialect.hide_constants}",
        "),",
        "labelled AS (",
        "  SELECT",
        *indented(indented([f"{typed}.*,", *wrapped("", case, f" AS {actual}")])),
        f"  FROM {typed}",
        ")",
        f"SELECT * FROM labelled WHERE {actual} <> {expected} OR {actual} IS NULL"
        + dialect.check_settings,
    ]


def _can_store(value: Any, feature: Feature, dialect: Dialect) -> bool:
    if isinstance(value, float) and not math.isfinite(value):
        return feature.type in dialect.nan_types
    if (
        isinstance(value, str)
        and value not in feature.categories
        and loses_padding(feature, dialect)
    ):
        return all(str(known).rstrip(" ") != value.rstrip(" ") for known in feature.categories)
    return not (dialect.empty_is_null and value == "")


def _cell(value: Any, feature: Feature, dialect: Dialect) -> str:
    """Floats are cast from text, so that a parsing fault in the rules' literals is not shared."""
    if value is None:
        return "NULL"
    if feature.type not in FLOAT_TYPES:
        return literal(value, feature.type, dialect)
    return f"'{float_text(float(value), dialect)}'"


def _cast(cell: str, feature: Feature, dialect: Dialect) -> str:
    if feature.type in FLOAT_TYPES:
        return dialect.float_from_text[feature.type == "float64"].format(cell)
    return dialect.text_column.format(cell) if feature.type == "string" else cell


def _table(
    name: str, columns: Sequence[str], rows: Sequence[Sequence[str]], dialect: Dialect
) -> list[str]:
    """The first part of a WITH clause, holding `rows`."""
    header, (first, *others) = ", ".join(columns), (", ".join(row) for row in rows)
    named = ", ".join(f"{cell} AS {column}" for cell, column in zip(rows[0], columns, strict=True))
    start, end, prefix = f"WITH {name} AS (", "),", ""
    match dialect.rows:
        case "union":
            selects = [f"SELECT {named}", *(f"UNION ALL SELECT {row}" for row in others)]
            return [start, *indented([select + dialect.no_table for select in selects]), end]
        case "cte":
            start = f"WITH {name} ({header}) AS (VALUES"
        case "structs":
            start, end, prefix, first = f"{start}SELECT * FROM UNNEST([", "])),", "STRUCT", named
        case "tuples":
            picks = ", ".join(f"r.{i} AS {column}" for i, column in enumerate(columns, 1))
            start, end, prefix = (
                f"{start}SELECT {picks} FROM (SELECT arrayJoin([",
                "]) AS r)),",
                "tuple",
            )
        case _:
            start, end = f"{start}SELECT * FROM (VALUES", f") AS v ({header})),"
            prefix = "ROW" if dialect.rows == "values_row" else ""
    return [start, ",\n".join(f"  {prefix}({row})" for row in [first, *others]), end]
