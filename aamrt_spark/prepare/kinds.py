"""Infer a column's kind (quantitative, ordinal, nominal) or why to drop it. Runs on the driver."""

import re
import unicodedata
from collections.abc import Iterable, Sequence
from dataclasses import replace

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from aamrt_spark.model.columns import Column, value_of_key
from aamrt_spark.model.disclosure import may_be_named
from aamrt_spark.model.errors import AamrtError, listing
from aamrt_spark.model.features import FEW_VALUES, Feature, Value
from aamrt_spark.model.findings import Finding, Flaw
from aamrt_spark.prepare.identifiers import is_date_text, is_time_text, why_an_id
from aamrt_spark.report.columns import shortened
from aamrt_spark.settings import Settings

_MIN_ROWS_FOR_FREE_TEXT = 10
_MAX_CATEGORY_TEXT = 10_000_000


def declared_levels(array: pa.ChunkedArray) -> list[Value]:
    """The levels of an ordered pandas Categorical."""
    if pa.types.is_dictionary(array.type) and array.type.ordered:
        return array.unify_dictionaries().chunk(0).dictionary.to_pylist()
    return []


def assign_kind(
    column: Column, settings: Settings, declared: Sequence[Value], weights: np.ndarray | None
) -> Column:
    """The column with its feature's kind and categories settled."""
    feature = column.feature
    levels = (settings.ordinal or {}).get(feature.name, declared)
    if levels and feature.name not in settings.nominal:
        typed = in_own_type(column, levels, "ordinal levels")
        levels = tuple(level for level in typed if level not in feature.placeholders)
        feature = replace(feature, kind="ordinal", categories=levels)
    elif feature.type in ("string", "boolean") or feature.name in settings.nominal:
        categories = _most_common(column, weights, settings.max_categories)
        feature = replace(feature, kind="nominal", categories=categories)
    column.feature = feature
    return column


def refuse_long_categories(features: Iterable[Feature]) -> None:
    """The model, its SQL and its report each spell them out."""
    texts = [(c, f.name) for f in features if f.type == "string" for c in map(str, f.categories)]
    if sum(len(text) for text, _ in texts) > _MAX_CATEGORY_TEXT:
        text, name = max(texts, key=lambda pair: len(pair[0]))
        raise AamrtError(
            f"Column {name!r} has a value of {len(text):,} characters, {shortened(text)!r}, and a "
            f"model's categories hold at most {_MAX_CATEGORY_TEXT:,} in all. Shorten its values, "
            "or exclude the column."
        )


def values_of(column: Column) -> list[Value]:
    if column.feature.type in ("string", "boolean"):
        return column.array.to_pylist()
    return [value_of_key(key, column.feature, column.scale) for key in column.unpack(column.keys)]


def in_own_type(column: Column, values: Sequence[Value], noun: str) -> tuple[Value, ...]:
    """A setting's values in the column's type, since a flag or YAML may spell them as text."""
    kind = pa.float32() if column.feature.type == "float32" else column.array.type
    if pa.types.is_timestamp(kind):  # a time without a zone counts as UTC
        has_zone = any(re.search(r"(Z|[+-]\d\d:\d\d)$", str(value)) for value in values)
        kind = pa.timestamp("us", "UTC" if has_zone else None)
    try:
        array = pa.array(list(map(str, values)) if pa.types.is_decimal(kind) else values).cast(kind)
    except (pa.ArrowException, TypeError, OverflowError):
        raise AamrtError(
            f"The {noun} {listing(values)} are not all values of column "
            f"{column.feature.name!r}, which is {column.feature.type}. List its own values."
        ) from None
    return tuple(values_of(Column(column.feature, array)))


def _most_common(column: Column, weights: np.ndarray | None, most: int) -> tuple[Value, ...]:
    """Of the categories that may be named, the `most` commonest, sorted.

    Ties in frequency go to the first in sort order.
    """
    present = ~column.missing
    coded = column.array.filter(pa.array(present)).dictionary_encode()
    codes = coded.indices.to_numpy()
    counts = np.bincount(codes, None if weights is None else weights[present])
    table = pa.table({"value": coded.dictionary, "count": counts})
    table = table.filter(may_be_named(coded.dictionary, np.bincount(codes), len(present)))
    top = table.sort_by([("count", "descending"), ("value", "ascending")]).slice(0, most)
    return tuple(sorted(set(values_of(Column(column.feature, top.column("value"))))))


def why_uninformative(column: Column) -> Flaw | None:
    if column.missing.all():
        return "empty"
    if column.feature.type in ("string", "boolean"):
        return "constant" if pc.count_distinct(column.array).as_py() == 1 else None
    keys = column.keys[~column.missing]
    return "constant" if (keys == keys[0]).all() else None


def why_identifying(column: Column, n_rows: int) -> Flaw | None:
    return why_scattered(column) or why_an_id(column, n_rows)


def why_scattered(column: Column) -> Flaw | None:
    """Text with too many values to serve as categories."""
    feature, n_present = column.feature, int((~column.missing).sum())
    if feature.kind != "nominal" or feature.type != "string":
        return None
    n_distinct = pc.count_distinct(column.array).as_py()
    mostly_unique = n_present >= _MIN_ROWS_FOR_FREE_TEXT and n_distinct > 0.75 * n_present
    if not (mostly_unique or is_mostly_pooled(column)):
        return None
    if is_time_text(column):
        return "text_times"
    return "text_dates" if holds_dates(column) else "free_text"


def is_mostly_pooled(column: Column) -> bool:
    """Whether the categories that are kept cover under half of the values."""
    return bool(2 * (column.codes(column.feature.categories) >= 0).sum() < (~column.missing).sum())


def holds_dates(column: Column) -> bool:
    """As categories, dates would give rules that list single days."""
    if column.feature.type != "string":
        return False
    return pc.count_distinct(column.array).as_py() > FEW_VALUES and is_date_text(column)


def words_among_numbers(column: Column) -> tuple[str | None, ...] | None:
    """Of text that is mostly numbers, the other values, then None if some are too rare to name.

    None for any other column.
    """
    if column.feature.type != "string" or column.feature.kind == "ordinal":
        return None
    counted = pc.value_counts(column.array.drop_null())
    texts = counted.field("values").to_pandas()
    is_number = pd.to_numeric(texts, errors="coerce").notna().to_numpy()
    counts = counted.field("counts").to_numpy()
    if is_number.sum() < 3 or counts[is_number].sum() < 0.8 * counts.sum():
        return None
    is_named = may_be_named(counted.field("values"), counts, len(column.array))
    words = sorted(texts[~is_number & is_named])
    return tuple(words) if (is_number | is_named).all() else (*words, None)


def mostly_rare(column: Column, settings: Settings) -> Finding | None:
    """A column that is used, though most of its values are too rare to be categories."""
    feature = column.feature
    has_room = feature.kind == "nominal" and len(feature.categories) < settings.max_categories
    return Finding(feature.name, "rare_values") if has_room and is_mostly_pooled(column) else None


def lookalikes(feature: Feature) -> Finding | None:
    """Two categories that are probably one, typed in two ways."""
    seen: dict[str, str] = {}
    for category in feature.categories if feature.kind == "nominal" else ():
        if isinstance(category, str):
            plain = " ".join(unicodedata.normalize("NFKC", category).casefold().split()).rstrip(".")
            if (other := seen.setdefault(plain, category)) != category:
                return Finding(feature.name, "lookalikes", (other, category))
    return None
