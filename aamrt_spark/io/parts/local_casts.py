"""One file's rows in the schema of the whole table."""

from collections.abc import Sequence
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import types

from aamrt_spark.io.location import Location
from aamrt_spark.io.parts.folders import partition_values
from aamrt_spark.io.parts.types import Part, field_like, is_list, partition_value
from aamrt_spark.model.errors import AamrtError


def local_folders(file: Path, location: Location) -> dict[str, list[str | None]]:
    """The `folders` of a part that is one file."""
    assert location.path is not None
    return {name: [text] for name, text in partition_values(file, location.path).items()}


def conformed(rows: pa.Table, part: Part, schema: pa.Schema, names: Sequence[str]) -> pa.Table:
    """The columns `names` of `schema`, from the rows of a part that is one file."""
    folders = {name.casefold(): text for name, (text,) in part.folders.items()}

    def column(field: pa.Field) -> pa.Array | pa.ChunkedArray:
        own = part.spelling(field.name, schema)
        try:
            if own is not None:
                chunks = [cast(chunk, field.type) for chunk in rows.column(own).chunks]
                return pa.chunked_array(chunks, field.type)
            if (text := folders.get(field.name.casefold())) is None:
                return pa.nulls(len(rows), field.type)
            return partition_value(text, field.type).take(pa.repeat(0, len(rows)))
        except (pa.ArrowException, ValueError) as error:
            raise AamrtError(
                f"Column {field.name!r} of {part.name} does not fit {field.type}, the type that "
                f"other files need: {error}. Write the files with one type for it."
            ) from None

    fields = [schema.field(name) for name in names]
    return pa.table(list(map(column, fields)), schema=pa.schema(fields, schema.metadata))


def cast(array: pa.Array, kind: pa.DataType) -> pa.Array:
    """It fails rather than change a value. Arrow's own cast cannot match fields in any case."""
    if array.type == kind:
        return array
    if array.null_count == len(array):
        return pa.nulls(len(array), kind)
    if types.is_dictionary(array.type):
        return cast(array.dictionary_decode(), kind)
    if types.is_integer(array.type) and types.is_decimal(kind):
        array = array.cast(pa.decimal128(20))  # so that values are checked, rather than the type
    if not types.is_nested(kind):
        return array.cast(kind)
    if types.is_struct(kind):
        own = dict(zip((field.name for field in array.type), array.flatten(), strict=True))
        children = []
        for field in kind:
            found = field_like(field.name, array.type)
            is_held = found and field_like(found.name, kind) == field
            child = own[found.name] if found and is_held else pa.nulls(len(array))
            children.append(cast(child, field.type))
        return pa.StructArray.from_arrays(children, fields=list(kind), mask=array.is_null())
    if is_list(array.type) and not types.is_list(array.type):
        array = array.cast(pa.list_(array.type.value_type))
    # A null offset makes a null row. The values are those of the whole array that was sliced.
    is_null = pa.concat_arrays([array.is_null(), pa.array([False])])
    first, last = array.offsets[0], array.offsets[-1]
    offsets = pc.if_else(is_null, None, pc.subtract(array.offsets, first))
    values = array.values[first.as_py() : last.as_py()]
    if types.is_map(kind):
        keys, items = values.flatten()
        rebuilt = pa.MapArray.from_arrays(
            offsets, cast(keys, kind.key_type), cast(items, kind.item_type)
        )
    else:
        rebuilt = pa.ListArray.from_arrays(offsets, cast(values, kind.value_type))
    return rebuilt.cast(kind)
