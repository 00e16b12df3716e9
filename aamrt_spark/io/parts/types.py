"""The one schema of files whose own schemas differ. Both engines take it from here."""

from collections import Counter
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import date
from functools import cached_property, reduce
from typing import Any

import pyarrow as pa
from pyarrow import types

from aamrt_spark.model.errors import AamrtError
from aamrt_spark.model.features import column_type

EXACT_IN_A_FLOAT = 2**53
LONG_INTEGER = "-?[0-9]{16,}"  # any that may be beyond it
_PARTITION_TYPES: dict[pa.DataType, Callable[[str], Any]] = {
    pa.int32(): int,
    pa.int64(): int,
    pa.date32(): date.fromisoformat,
    pa.float64(): float,
}


@dataclass(frozen=True)
class Part:
    """A file, or files of one schema. `folders` has the values of each partition folder's name."""

    name: str
    schema: pa.Schema
    folders: Mapping[str, Collection[str | None]]
    has_values: Callable[[str], bool]

    @cached_property
    def _spellings(self) -> dict[str, str]:
        return {name.casefold(): name for name in self.schema.names}

    def spelling(self, name: str, table: pa.Schema) -> str | None:
        """Its own name for one of the table's columns, if it holds that column."""
        if self.schema.get_field_index(name) >= 0:
            return name
        own = self._spellings.get(name.casefold())
        return None if own is None or table.get_field_index(own) >= 0 else own


def common_schema(parts: Sequence[Part], or_text: bool = False) -> pa.Schema:
    """Every column, in the order they appear, and then the partition columns that no file holds.

    With `or_text`, a column whose types have no wider one is text, as is one with no type.
    """
    distinct = {part.schema.serialize().to_pybytes(): part for part in parts}.values()
    for part in distinct:
        if repeated := [name for name, n in Counter(part.schema.names).items() if n > 1]:
            raise AamrtError(f"{part.name} has two columns named {repeated[0]!r}. Rename one.")
    schema = parts[0].schema
    if not all(part.schema == schema for part in distinct):
        twins = set().union(*(alike_but_for_case(part.schema.names) for part in distinct))
        holders: dict[str, list[tuple[Part, pa.Field]]] = {}
        for part in parts:
            for field in part.schema:
                key = field.name if field.name in twins else field.name.casefold()
                holders.setdefault(key, []).append((part, field))
        schema = pa.schema((h[0][1].name, _common_type(h, or_text)) for h in holders.values())
    if or_text:
        schema = pa.schema(_without_null(pa.struct(schema)))
    held = {name.casefold() for name in schema.names}
    folders: dict[str, tuple[str, set[str | None]]] = {}
    for part in parts:
        for name, texts in part.folders.items():
            folders.setdefault(name.casefold(), (name, set()))[1].update(texts)
    added = (
        (name, partition_type(texts)) for key, (name, texts) in folders.items() if key not in held
    )
    return pa.schema([*schema, *added], schema.metadata)


def alike_but_for_case(names: Collection[str]) -> list[str]:
    counts = Counter(name.casefold() for name in names)
    return [name for name in names if counts[name.casefold()] > 1]


def keys_differ_in_case(file: str, key: str) -> AamrtError:
    return AamrtError(
        f"{file} spells the name {key!r} in more than one letter case. Give it one spelling, or "
        "another name if there are two columns."
    )


def inexact_number(column: str, file: str, value: str) -> str:
    return (
        f"Column {column!r} of {file} holds {value}, which would lose digits as a float, and no "
        "other type holds all its numbers. Write the column as text."
    )


def partition_type(texts: Iterable[str | None]) -> pa.DataType:
    """Text, unless another type writes every value back as it is: 02134 and 1.10 stay text."""
    present = [text for text in texts if text is not None]
    for kind, parse in _PARTITION_TYPES.items() if present else ():
        with suppress(ValueError, OverflowError):
            values = pa.array(map(parse, present), kind).to_pylist()
            if list(map(str, values)) == present and not any(map(str.isalpha, present)):  # nan
                return kind
    return pa.string()


def partition_value(text: str | None, kind: pa.DataType) -> pa.Array:
    """As an array of one row."""
    if text is not None and kind in _PARTITION_TYPES:
        return pa.array([_PARTITION_TYPES[kind](text)], kind)
    plain = kind.value_type if types.is_dictionary(kind) else kind
    value = pa.array([text], pa.string()).cast(plain)
    return value.dictionary_encode().cast(kind) if types.is_dictionary(kind) else value


def is_list(kind: pa.DataType) -> bool:
    return types.is_list(kind) or types.is_large_list(kind) or types.is_fixed_size_list(kind)


def field_like(name: str, struct: pa.StructType) -> pa.Field | None:
    if (position := struct.get_field_index(name)) >= 0:
        return struct[position]
    return next((field for field in struct if field.name.casefold() == name.casefold()), None)


def wider(a: pa.DataType, b: pa.DataType, or_text: bool = False) -> pa.DataType | None:
    """A type for the values of both. Where it holds only most, as a float does integers, the
    cast checks each value.
    """
    if a == b or types.is_null(b):
        return a
    if types.is_null(a):
        return b
    if types.is_dictionary(a) or types.is_dictionary(b):
        a, b = (kind.value_type if types.is_dictionary(kind) else kind for kind in (a, b))
        return wider(a, b, or_text)
    nested = types.is_nested(a) or types.is_nested(b)
    found = _wider_nested(a, b, or_text) if nested else _wider_plain(a, b)
    return pa.string() if found is None and or_text else found


def as_parsed(own: pa.DataType, common: pa.DataType) -> pa.DataType:
    """What to parse a JSON file's column as: its own type, with text where the table has text."""
    if types.is_struct(own) and types.is_struct(common):
        pairs = ((field, field_like(field.name, common) or field) for field in own)
        return pa.struct([(ours.name, as_parsed(ours.type, theirs.type)) for ours, theirs in pairs])
    if is_list(own) and is_list(common):
        return pa.list_(as_parsed(own.value_type, common.value_type))
    return common if types.is_string(common) or types.is_map(common) else own


def _common_type(holders: Sequence[tuple[Part, pa.Field]], or_text: bool) -> pa.DataType:
    if len({field.type for _, field in holders}) > 1:
        # A writer has to guess the type of a column with no values.
        holders = [(part, f) for part, f in holders if part.has_values(f.name)] or holders[:1]

    def widened(kind: pa.DataType, holder: tuple[Part, pa.Field]) -> pa.DataType:
        part, field = holder
        if (found := wider(kind, field.type, or_text)) is not None:
            return found
        other, its = next((h for h in holders if wider(h[1].type, field.type) is None), holders[0])
        raise AamrtError(
            f"Column {its.name!r} is {its.type} in {other.name}, but {field.type} in {part.name}, "
            "and no type holds both unchanged. Write those files with one type for it."
        )

    return reduce(widened, holders, pa.null())


def _without_null(kind: pa.DataType) -> pa.DataType:
    if types.is_struct(kind):
        return pa.struct([(field.name, _without_null(field.type)) for field in kind])
    if types.is_map(kind):
        return pa.map_(kind.key_type, _without_null(kind.item_type))
    if types.is_list(kind):
        return pa.list_(_without_null(kind.value_type))
    return pa.string() if types.is_null(kind) else kind


def _wider_nested(a: pa.DataType, b: pa.DataType, or_text: bool) -> pa.DataType | None:
    if is_list(a) and is_list(b):
        item = wider(a.value_type, b.value_type, or_text)
        return None if item is None else pa.list_(item)
    if types.is_map(a) and types.is_map(b):
        key, item = wider(a.key_type, b.key_type), wider(a.item_type, b.item_type, or_text)
        return None if key is None or item is None else pa.map_(key, item)
    if not (types.is_struct(a) and types.is_struct(b)):
        return None
    fields = {field.name: field.type for field in a}
    twins = alike_but_for_case([field.name for field in b])
    for field in b:
        name = field.name if field.name in twins else (field_like(field.name, a) or field).name
        fields[name] = wider(fields.get(name, pa.null()), field.type, or_text)
    return None if any(kind is None for kind in fields.values()) else pa.struct(fields)


def _wider_plain(a: pa.DataType, b: pa.DataType) -> pa.DataType | None:
    a, b = sorted((a, b), key=lambda kind: str(column_type(kind)))
    match column_type(a), column_type(b):
        case "string", "string":
            return pa.large_string()
        case "float32" | "float64", "float32" | "float64" | "integer":
            return pa.float64()
        case "integer", "integer" if pa.uint64() in (a, b):
            is_signed = types.is_signed_integer(a) or types.is_signed_integer(b)
            return pa.decimal128(20) if is_signed else pa.uint64()
        case "decimal", "decimal" | "integer":
            b = pa.decimal128(len(str(2**b.bit_width))) if types.is_integer(b) else b
            scale = max(a.scale, b.scale)
            digits = scale + max(a.precision - a.scale, b.precision - b.scale)
            if types.is_decimal256(a) or types.is_decimal256(b):
                return pa.decimal256(min(digits, 76), scale)
            return pa.decimal128(min(digits, 38), scale)
        case "date", "timestamp" | "timestamp_ntz":
            return b
        case "timestamp", "timestamp" if a.tz != b.tz:
            return wider(pa.timestamp(a.unit, "UTC"), pa.timestamp(b.unit, "UTC"))
        case one, other if one == other:
            with suppress(pa.ArrowException):
                both = [pa.schema({"": kind}) for kind in (a, b)]
                return pa.unify_schemas(both, promote_options="permissive").types[0]
    return None
