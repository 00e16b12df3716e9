"""The rows of a file that this process reads, as Arrow tables."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cached_property
from itertools import chain, islice
from typing import Any

import pyarrow as pa

from aamrt_spark.backends import in_process
from aamrt_spark.backends.spool import Scratch, keep_alive
from aamrt_spark.io.parts.local import parquet_relation
from aamrt_spark.io.writing.local import write_parquet
from aamrt_spark.model.features import ColumnType, column_type
from aamrt_spark.sources.rows import Parsers, Transform
from aamrt_spark.sources.rows.chunks import ChunkedRows, columns_of, in_chunks, parsed


class ArrowRows(ChunkedRows):
    """`tables` reads all rows anew, in at least one table. `whole` gives them with no copy."""

    def __init__(
        self,
        schema: pa.Schema,
        tables: Callable[[], Iterable[pa.Table]],
        whole: Callable[[], Any] | None = None,
    ) -> None:
        self._tables, self._whole = tables, whole
        self.names: list[str] = schema.names
        self._types = {field.name: column_type(field.type) for field in schema}

    def type_of(self, name: str) -> ColumnType | None:
        return self._types[name]

    def labelled(self, read: Parsers, transform: Transform) -> Iterator[pa.Table]:
        def extended(chunk: pa.Table) -> pa.Table:
            labelled = transform(parsed(chunk, read))
            added = list(labelled.schema)[len(read) :]
            columns = [*chunk.columns, *labelled.columns[len(read) :]]
            return pa.table(columns, schema=pa.schema([*chunk.schema, *added]))

        chunks = map(extended, self._chunks())
        return chain([next(chunks)], chunks)  # so that a wrong model fails before any writing

    def select(self, parsers: Parsers) -> Any:
        if self._whole and not any(parsers.values()):
            return self._stored
        return held(parsed(chunk, parsers) for chunk in self._chunks())

    def whole(self, parsers: Parsers) -> pa.Table:
        return pa.concat_tables(parsed(chunk, parsers) for chunk in self._chunks())

    def _columns(self, names: Sequence[str]) -> Iterable[pa.Table]:
        if self._whole is None:
            return self._tables()
        return columns_of(in_process.backend_for(self._stored), names)

    @cached_property
    def _stored(self) -> Any:
        return self._whole and self._whole()

    def _chunks(self) -> Iterator[pa.Table]:
        return in_chunks(self._tables())


def held(chunks: Iterator[pa.Table]) -> Any:
    """The only chunk, or else a DuckDB relation over a temporary copy of them all."""
    first = list(islice(chunks, 2))
    if len(first) == 1:
        return first[0]
    scratch = Scratch()
    with scratch.writing() as path:
        write_parquet(chain(first, chunks), path, use_dictionary=False, compression="none")
    relation = parquet_relation([path], first[0].column_names)
    keep_alive(scratch, relation)
    return relation
