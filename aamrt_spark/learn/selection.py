"""Which columns a fit uses, and as what. Runs on the driver, on the sample."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from aamrt_spark.engines import Engine
from aamrt_spark.model.columns import Column, value_of_key
from aamrt_spark.model.errors import AamrtError, listing
from aamrt_spark.model.features import Feature, Value, find_columns
from aamrt_spark.settings import Settings

MAX_COLUMNS = 5000
SAMPLE_CELLS = 10_000_000
FEWEST_SAMPLE_ROWS = 5000  # however wide the table
_ID_NAME = re.compile(r"(?i:(^|[^a-z])id|^(index|idx|row_?num(ber)?|unnamed: \d+))$|[a-z]I[dD]$")
_KEY_NAME = re.compile(r"(?i)([^a]id|key|code|number|[^a-z]no)$")  # an id only if no value repeats
_FEWEST_ROWS_FOR_A_ROW_NUMBER = 20
_FEWEST_ROWS_FOR_FREE_TEXT = 10
_CONSTANT = "it has a single value"
_EMPTY = "it has no values"


@dataclass(frozen=True)
class Selection:
    """`settings` spells columns as the table does. A `complete` sample holds every row, sorted."""

    features: tuple[Feature, ...]
    settings: Settings
    sample: pa.Table
    complete: bool
    notes: tuple[str, ...]


def candidate_columns(engine: Engine, settings: Settings) -> list[str]:
    """The columns to consider, in the table's order. Reads no rows."""
    excluded = set(find_columns(settings.exclude, engine.names))
    asked = engine.names if settings.features is None else settings.features
    names = find_columns([name for name in asked if name not in excluded], engine.names)
    names = [name for name in dict.fromkeys(names) if name not in excluded]
    if not names:
        raise AamrtError("There are no columns to cluster on. Check features and exclude.")
    if len(names) > MAX_COLUMNS:
        raise AamrtError(
            f"The table has {len(names):,} columns, and the limit is {MAX_COLUMNS:,}. "
            "Name the ones to use in features."
        )
    return names


def select(engine: Engine, settings: Settings) -> Selection:
    settings = _respelt(settings, engine.names)
    insisted = {*(settings.features or ()), *settings.nominal, *(settings.ordinal or ())}
    types = {name: engine.type_of(name) for name in candidate_columns(engine, settings)}
    unusable = "its values are not all numbers, text, booleans, dates or timestamps"
    left_out = {name: unusable for name, kind in types.items() if kind is None}
    if wanted := [name for name in left_out if name in insisted]:
        raise AamrtError(f"Column {wanted[0]!r} cannot be used: {unusable}. Convert or exclude it.")
    usable = [Feature(name, kind) for name, kind in types.items() if kind]
    if not usable:
        raise _nothing_usable(left_out)

    size = min(settings.sample_size, max(FEWEST_SAMPLE_ROWS, SAMPLE_CELLS // len(usable)))
    sample = engine.sample([feature.name for feature in usable], size, settings.seed)
    if sample.num_rows == 0:
        raise AamrtError("The table has no rows. Check its path and filters.")
    complete = max(engine.count(), sample.num_rows) <= size

    columns, notes = [], []
    for feature in usable:
        array = sample.column(feature.name)
        column = _typed(Column(feature, array), settings, _declared_levels(array))
        columns.append(column)
        stray = "" if feature.name in settings.nominal else _numbers_as_text(column)
        if complete and (reason := _why_uninformative(column)):
            left_out[feature.name] = reason
        elif feature.name not in insisted and (reason := _why_identifying(column, engine.count())):
            left_out[feature.name] = reason + stray
        elif stray:
            notes.append(f"Column {feature.name!r} is treated as categories{stray}.")
    kept = [column for column in columns if column.feature.name not in left_out]
    if not kept:  # numbers that look like ids, or even constants, beat having nothing
        constants = [c for c in columns if left_out[c.feature.name] == _CONSTANT]
        ids = [c for c in columns if c.feature.kind == "quantitative" and not _why_uninformative(c)]
        if not (kept := ids or constants):
            raise _nothing_usable(left_out)
        for column in kept:
            del left_out[column.feature.name]

    sample = pa.table({column.feature.name: column.array for column in kept})
    if complete:  # so that neither the order of rows nor the partitioning can matter
        sample = sample.take(pc.sort_indices(_by_position(sample), _ascending(len(kept))))
    features = tuple(column.feature for column in kept)
    return Selection(features, settings, sample, complete, (*_omissions(left_out), *notes))


def _by_position(table: pa.Table) -> pa.Table:
    """Arrow reads a sort key with a leading dot as a path."""
    return table.rename_columns([str(i) for i in range(table.num_columns)])


def _ascending(n_columns: int) -> list[tuple[str, str]]:
    return [(str(i), "ascending") for i in range(n_columns)]


def _respelt(settings: Settings, available: Sequence[str]) -> Settings:
    changes: dict[str, Any] = {}
    for name in ("features", "exclude", "nominal", "ordinal", "weights", "scale"):
        value = getattr(settings, name)
        if isinstance(value, dict):
            changes[name] = dict(zip(find_columns(value, available), value.values(), strict=True))
        elif isinstance(value, tuple):
            changes[name] = find_columns(value, available)
    settings = replace(settings, **changes)
    if both := [name for name in settings.nominal if name in (settings.ordinal or ())]:
        raise AamrtError(f"Column {both[0]!r} is both nominal and ordinal. Choose one.")
    return settings


def _declared_levels(array: pa.ChunkedArray) -> list[Value]:
    """The levels of an ordered pandas Categorical."""
    if pa.types.is_dictionary(array.type) and array.type.ordered:
        return array.unify_dictionaries().chunk(0).dictionary.to_pylist()
    return []


def _typed(column: Column, settings: Settings, declared: Sequence[Value]) -> Column:
    """The column with its feature's kind and categories settled."""
    feature = column.feature
    levels = (settings.ordinal or {}).get(feature.name, declared)
    if levels and feature.name not in settings.nominal:
        feature = replace(feature, kind="ordinal", categories=_levels(column, levels))
    elif feature.type in ("string", "boolean") or feature.name in settings.nominal:
        categories = _commonest(column, settings.max_categories)
        feature = replace(feature, kind="nominal", categories=categories)
    column.feature = feature
    if column.is_float and np.isinf(column.keys).any():
        raise infinity_error(feature.name)
    return column


def infinity_error(name: str) -> AamrtError:
    return AamrtError(
        f"Column {name!r} holds an infinite value, which has no distance from the others. "
        "Replace it with NULL or a finite number, or exclude the column."
    )


def _values(column: Column) -> list[Value]:
    if column.feature.type in ("string", "boolean"):
        return column.array.to_pylist()
    return [value_of_key(key, column.feature, column.scale) for key in column.unpack(column.keys)]


def _levels(column: Column, levels: Sequence[Value]) -> tuple[Value, ...]:
    """Levels in the column's own type, since a flag or a YAML file may spell them as text."""
    kind = pa.float32() if column.feature.type == "float32" else column.array.type
    try:
        array = pa.array(levels).cast(kind)
    except (pa.ArrowException, TypeError, OverflowError):
        raise AamrtError(
            f"The ordinal levels {listing(levels)} are not all values of column "
            f"{column.feature.name!r}, which is {column.feature.type}. List its own values."
        ) from None
    return tuple(_values(Column(column.feature, array)))


def _commonest(column: Column, most: int) -> tuple[Value, ...]:
    """In their natural order. Of equally common ones, the first in that order are kept."""
    counted = pc.value_counts(column.array.filter(pa.array(~column.missing)))
    table = pa.table({"value": counted.field("values"), "count": counted.field("counts")})
    top = table.sort_by([("count", "descending"), ("value", "ascending")]).slice(0, most)
    return tuple(sorted(set(_values(Column(column.feature, top.column("value"))))))


def _why_uninformative(column: Column) -> str | None:
    if column.missing.all():
        return _EMPTY
    if column.feature.type in ("string", "boolean"):
        return _CONSTANT if pc.count_distinct(column.array).as_py() == 1 else None
    keys = column.keys[~column.missing]
    return _CONSTANT if (keys == keys[0]).all() else None


def _why_identifying(column: Column, n_rows: int) -> str | None:
    feature, n_present = column.feature, int((~column.missing).sum())
    if feature.kind == "nominal" and feature.type == "string":
        n_distinct = pc.count_distinct(column.array).as_py()
        mostly_unique = n_present >= _FEWEST_ROWS_FOR_FREE_TEXT and n_distinct > 0.75 * n_present
        mostly_pooled = 2 * (column.codes(feature.categories) >= 0).sum() < n_present
        return "it looks like an id or free text" if mostly_unique or mostly_pooled else None
    if feature.kind != "quantitative" or feature.type not in ("integer", "decimal", "float64"):
        return None
    numbers = column.numbers[~column.missing]
    if n_present == 0 or (numbers != np.floor(numbers)).any():
        return None
    is_unique = n_present >= _FEWEST_ROWS_FOR_A_ROW_NUMBER and len(np.unique(numbers)) == n_present
    if _ID_NAME.search(feature.name) or (is_unique and _KEY_NAME.search(feature.name)):
        return "it is named like an id"
    is_dense = numbers.max() < numbers.min() + 1.1 * n_rows
    return "it looks like a row number" if is_unique and is_dense else None


def _numbers_as_text(column: Column) -> str:
    """A clause for text that is mostly numbers, which is usually a misread."""
    if column.feature.type != "string" or column.feature.kind == "ordinal":
        return ""
    counted = pc.value_counts(column.array.drop_null())
    texts = counted.field("values").to_pandas()
    is_number = pd.to_numeric(texts, errors="coerce").notna().to_numpy()
    counts = counted.field("counts").to_numpy()
    if is_number.sum() < 3 or counts[is_number].sum() < 0.8 * counts.sum():
        return ""
    words = sorted(texts[~is_number])
    apart = f" apart from {listing(words, most=3)}" if words else " stored as text"
    return f", though it holds numbers{apart}; convert it to numbers, or list it in nominal"


def _omissions(left_out: dict[str, str]) -> list[str]:
    by_reason: dict[str, list[str]] = {}
    for name, reason in left_out.items():
        by_reason.setdefault(reason, []).append(name)
    return [
        f"Left out {listing(names)}: {reason}."
        + (" To use such a column, list it in features." if " like " in reason else "")
        for reason, names in by_reason.items()
    ]


def _nothing_usable(left_out: dict[str, str]) -> AamrtError:
    return AamrtError(" ".join(["No column can be clustered on.", *_omissions(left_out)]))
