"""What Spark's inferred schema does not tell about JSON Lines files."""

import json
from collections.abc import Iterator
from contextlib import suppress

import pyarrow as pa
from pyarrow import types
from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F

from aamrt_spark.backends.spark.columns import column_named

_KEY = r'[{,]\s*+("[^"]*+")\s*+:'
Keys = tuple[str | None, ...]  # the way to a value. None stands for a list's items


def lost_keys(lines: DataFrame, inferred: pa.StructType) -> list[str]:
    """Of keys that differ only in case, Spark keeps one, and reads the others as NULL."""
    kept = {key for keys, _ in _leaves(inferred) for key in keys if key is not None}
    folded = {key.casefold() for key in kept}
    found = lines.select(F.explode(F.regexp_extract_all("value", F.lit(_KEY), 1))).distinct()
    keys = []
    for (text,) in found.collect():
        with suppress(ValueError):  # it was no key
            keys.append(json.loads(text))
    return sorted(key for key in keys if key not in kept and key.casefold() in folded)


def with_nulls_untyped(rows: DataFrame, inferred: pa.StructType) -> pa.StructType:
    """Spark takes for text what is null throughout, though other files may hold numbers there."""
    texts = [keys for keys, kind in _leaves(inferred) if types.is_string(kind)]
    if not texts:
        return inferred
    seen = [F.max(_is_present(column_named(str(keys[0])), keys[1:])) for keys in texts]
    empty = {keys for keys, has in zip(texts, rows.agg(*seen).collect()[0], strict=True) if not has}

    def retyped(kind: pa.DataType, keys: Keys) -> pa.DataType:
        if types.is_struct(kind):
            return pa.struct([(f.name, retyped(f.type, (*keys, f.name))) for f in kind])
        if types.is_list(kind):
            return pa.list_(retyped(kind.value_type, (*keys, None)))
        return pa.null() if keys in empty else kind

    return retyped(inferred, ())


def with_floats_as_text(kind: pa.DataType) -> pa.DataType:
    """Spark would round a long integer among them before it could be checked."""
    if types.is_struct(kind):
        return pa.struct([(field.name, with_floats_as_text(field.type)) for field in kind])
    if types.is_list(kind):
        return pa.list_(with_floats_as_text(kind.value_type))
    return pa.string() if types.is_floating(kind) else kind


def _leaves(kind: pa.DataType, keys: Keys = ()) -> Iterator[tuple[Keys, pa.DataType]]:
    if types.is_struct(kind):
        for field in kind:
            yield from _leaves(field.type, (*keys, field.name))
    elif types.is_list(kind):
        yield from _leaves(kind.value_type, (*keys, None))
    else:
        yield keys, kind


def _is_present(value: Column, keys: Keys) -> Column:
    if not keys:
        return value.isNotNull()
    if keys[0] is None:
        return F.exists(value, lambda item: _is_present(item, keys[1:]))
    return _is_present(value[keys[0]], keys[1:])
