"""A source's rows for a person to look at: a pandas frame, or Spark's own."""

from typing import Any

import pandas as pd
import pyarrow as pa

from aamrt_spark.backends import is_spark
from aamrt_spark.sources.rows import Parsers
from aamrt_spark.sources.rows.chunks import parsed
from aamrt_spark.sources.typed.needs import Needs
from aamrt_spark.sources.typed.origin import Origin, note_origin
from aamrt_spark.sources.typed.source import Source


def viewed(source: Source, needs: Needs) -> Any:
    parsers, written = source.for_viewing(needs)
    table = source.rows.whole(parsers)
    if is_spark(table):
        return table
    frame = in_pandas(table)
    origin = Origin(
        source.reading,
        source.options.decimal,
        source.options.date_order,
        [field.name for field in table.schema if pa.types.is_date(field.type)],
        sorted(needs.categories - needs.expected.keys()),
        list(parsers) if source.has_empty_rows else (),
        _spellings(written, parsers),
    )
    note_origin(frame, origin)
    return frame


def _spellings(written: dict[str, set[str]], parsers: Parsers) -> dict[str, pa.Table]:
    most = max(map(len, written.values()), default=0)
    padded = {name: [*texts, *[None] * (most - len(texts))] for name, texts in written.items()}
    texts = pa.table({name: pa.array(each, pa.string()) for name, each in padded.items()})
    values = parsed(texts, {name: parsers[name] for name in written})
    return {n: pa.table({"value": values[n], "text": texts[n]}).drop_null() for n in written}


def in_pandas(table: pa.Table) -> pd.DataFrame:
    return pd.DataFrame({name: _in_pandas(table[name]) for name in table.column_names})


def _in_pandas(column: pa.ChunkedArray) -> pd.Series:
    """Whole numbers and truth values stay so beside missing ones, and dates can be compared."""
    kind = column.type
    if column.null_count and (pa.types.is_integer(kind) or pa.types.is_boolean(kind)):
        name = "boolean" if pa.types.is_boolean(kind) else str(kind).title().replace("Ui", "UI")
        return column.to_pandas(types_mapper={kind: pd.api.types.pandas_dtype(name)}.get)
    try:
        return (column.cast(pa.timestamp("us")) if pa.types.is_date(kind) else column).to_pandas()
    except pa.ArrowInvalid:  # pandas 1 has only the years from 1677 to 2262
        return column.to_pandas(timestamp_as_object=True)
