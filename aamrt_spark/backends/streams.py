"""Arrow streams, which can be read only once."""

from collections.abc import Iterator
from itertools import chain
from typing import Any

import pyarrow as pa

from aamrt_spark.backends.labelling import Labelling
from aamrt_spark.backends.local import LocalBackend, not_a_table
from aamrt_spark.backends.spool import tables_of
from aamrt_spark.backends.streamed import explaining
from aamrt_spark.model.errors import AamrtError


def is_stream(table: Any) -> bool:
    return isinstance(table, pa.RecordBatchReader) or hasattr(type(table), "__arrow_c_stream__")


def read_stream(stream: Any) -> Iterator[pa.Table]:
    """Its batches, after an empty table."""
    with explaining():
        tables = tables_of(opened(stream))
        empty, first = next(tables), next(tables, None)
        if first is None:
            raise AamrtError(
                "The stream has no rows, or has been read already. A stream can be read only "
                "once: open it again, or keep its rows with pyarrow.table(...)."
            )
        yield from chain([empty, first], tables)


def with_labels(tables: Iterator[pa.Table], labelling: Labelling) -> pa.RecordBatchReader:
    """`tables` start with an empty one. They are read only as the result is."""
    empty = LocalBackend(next(tables))
    empty.check_types(labelling.features)
    labelled = (LocalBackend(table).labelled(labelling) for table in tables)
    batches = (batch for table in labelled for batch in table.to_batches())
    return pa.RecordBatchReader.from_batches(empty.labelled(labelling).schema, batches)


def opened(stream: Any) -> pa.RecordBatchReader:
    if isinstance(stream, pa.RecordBatchReader):
        return stream
    try:
        # `from_stream`, which does the same, came only with pyarrow 15.
        return pa.RecordBatchReader._import_from_c_capsule(stream.__arrow_c_stream__())
    except pa.ArrowInvalid as error:
        if "non-struct" in str(error):  # a single column has the same interface
            raise not_a_table(stream) from None
        raise
