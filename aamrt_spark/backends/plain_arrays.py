"""The many layouts of pandas and Arrow columns, as the few that the rest of the code reads."""

from contextlib import suppress
from datetime import date, datetime, time
from decimal import Decimal
from typing import Any
from uuid import UUID

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from aamrt_spark.model.features import column_type

CONVERSION_ERRORS = (pa.ArrowException, OverflowError, TypeError)


def plain(array: pa.Array | pa.ChunkedArray) -> pa.Array | pa.ChunkedArray:
    """The same values, in a layout whose rows Arrow can take, filter and sort."""
    kind = array.type
    if isinstance(array, pa.ChunkedArray):
        chunks = array.chunks or [pa.nulls(0, kind)]
        first = plain(chunks[0])
        return array if first.type == kind else pa.chunked_array([first, *map(plain, chunks[1:])])
    if pa.types.is_run_end_encoded(kind):
        ends = array.run_ends.to_numpy()
        runs = pa.RunEndEncodedArray.from_arrays(ends, np.arange(len(ends)))
        positions = pc.run_end_decode(runs.slice(array.offset, len(array)))
        return plain(array.values).take(positions)
    if pa.types.is_dictionary(kind):
        if pa.types.is_null(kind.value_type):
            return pa.nulls(len(array))
        if (values := plain(array.dictionary)).type != kind.value_type:
            return pa.DictionaryArray.from_arrays(array.indices, values, ordered=kind.ordered)
    if str(kind) == "string_view":
        return array.cast(pa.large_string())
    if pa.types.is_float16(kind):  # which old versions of Arrow cannot cast
        return pa.array(array.to_numpy(zero_copy_only=False).astype(np.float32), from_pandas=True)
    match getattr(kind, "extension_name", None):
        case "arrow.bool8":
            return pc.not_equal(array.storage, 0)
        case "arrow.json":
            return plain(array.storage)
        case "arrow.uuid":  # text, as in SQL
            return pa.array([v and str(UUID(bytes=v)) for v in array.storage.to_pylist()], "string")
    return array


def from_pandas(series: pd.Series) -> pa.Array | pa.ChunkedArray:
    """Raises one of `CONVERSION_ERRORS` for values of no one type."""
    kind = series.dtype
    if isinstance(kind, pd.SparseDtype):
        return from_pandas(series.sparse.to_dense())
    if isinstance(kind, pd.CategoricalDtype):
        codes = series.cat.codes.to_numpy()
        indices = pa.array(codes, mask=codes < 0)
        return pa.DictionaryArray.from_arrays(indices, _levels(kind), ordered=bool(kind.ordered))
    if isinstance(kind, np.dtype):
        if kind.kind == "O" and pd.api.types.infer_dtype(series) not in ("string", "boolean"):
            return _from_objects(series)
        if kind.kind == "f" and kind.itemsize > 8:
            series = series.astype(np.float64)
        elif not kind.isnative:
            series = series.astype(kind.newbyteorder())
    return pa.array(series, from_pandas=True)


def _levels(kind: pd.CategoricalDtype) -> pa.Array:
    """Those that are no plain values, such as the intervals of `pandas.cut`, count as text."""
    with suppress(*CONVERSION_ERRORS):
        levels = plain(from_pandas(pd.Series(kind.categories)))
        if column_type(levels.type) or not len(levels):
            return levels.combine_chunks() if isinstance(levels, pa.ChunkedArray) else levels
    return pa.array(list(map(str, kind.categories)))


def _from_objects(series: pd.Series) -> pa.Array | pa.ChunkedArray:
    """Arrow would go by the first value, and drop the hours of a time that follows a date."""
    pairs = zip(series.to_numpy(), series.isna().to_numpy(), strict=True)
    values = [None if is_missing else _in_python(value) for value, is_missing in pairs]
    kinds = set(map(type, values)) - {type(None)}
    if date in kinds and len(kinds) > 1:
        values = [datetime.combine(v, time()) if type(v) is date else v for v in values]
    elif str in kinds and kinds <= {str, int, float}:  # as pandas reads a column of mixed cells
        values = [value if value is None else _as_text(value) for value in values]
    elif float in kinds and kinds <= {int, float, Decimal}:
        values = [None if value is None else float(value) for value in values]
    elif kinds == {int} and any(value and not -(2**63) <= value < 2**63 for value in values):
        values = [None if value is None else Decimal(value) for value in values]
    return pa.array(values, from_pandas=True)


def _as_text(value: str | float) -> str:
    """A true fraction gets a fourth decimal, lest its point be read as one between thousands."""
    text = str(value)
    return text + "0" * (isinstance(value, float) and text[-4:-3] == ".")


def _in_python(value: Any) -> Any:
    if isinstance(value, np.generic) and not isinstance(value, np.timedelta64):
        is_fine = isinstance(value, np.datetime64) and isinstance(value.item(), int)
        return pd.Timestamp(value) if is_fine else value.item()
    return str(value) if isinstance(value, UUID) else value
