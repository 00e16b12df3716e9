"""The rows of a table that a caller holds in this process, which is never changed."""

from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import pyarrow as pa

from aamrt_spark.backends.duckdb_columns import quoted
from aamrt_spark.backends.local import LocalBackend
from aamrt_spark.backends.streamed import StreamedBackend
from aamrt_spark.model.features import ColumnType
from aamrt_spark.sources.rows import Parsers, Transform
from aamrt_spark.sources.rows.chunks import ChunkedRows, columns_of, in_chunks, parsed
from aamrt_spark.sources.text.spellings import in_duckdb


class BackendRows(ChunkedRows):
    """`select` gives a backend with all of the columns. Those with no parser cost nothing."""

    def __init__(self, backend: LocalBackend | StreamedBackend) -> None:
        self.backend, self.names = backend, backend.names

    def type_of(self, name: str) -> ColumnType | None:
        return self.backend.type_of(name)

    def select(self, parsers: Parsers) -> Any:
        backend, own = self.backend, {name: parser for name, parser in parsers.items() if parser}
        if not own:
            return backend
        if isinstance(backend, LocalBackend):
            typed = parsed(backend.select(list(own)), own)
            return backend.with_arrays(dict(zip(own, typed.columns, strict=True)))

        def read(names: Sequence[str]) -> Iterator[pa.Table]:
            wanted = {name: own.get(name) for name in names}
            return (parsed(chunk, wanted) for chunk in in_chunks(backend.tables(names)))

        empty = parsed(backend.schema.empty_table(), own)
        fields = (empty.field(f.name) if f.name in own else f for f in backend.schema)
        return StreamedBackend(pa.schema(fields), backend.count, read)

    def labelled(self, read: Parsers, transform: Transform) -> Any:
        return transform(self.select(read))

    def whole(self, parsers: Parsers) -> pa.Table:
        return parsed(self.backend.select(list(parsers)), parsers)

    def _columns(self, names: Sequence[str]) -> Iterable[pa.Table]:
        return columns_of(self.backend, names)


class RelationRows(BackendRows):
    """A DuckDB relation is parsed by more SQL, which has not run yet."""

    def __init__(self, relation: Any, backend: LocalBackend | StreamedBackend) -> None:
        super().__init__(backend)
        self._relation = relation

    def select(self, parsers: Parsers) -> Any:
        if not any(parsers.values()):
            return self.backend
        columns = (self._parsed(i, parsers) for i in range(len(self.names)))
        return self._relation.project(", ".join(columns))

    def labelled(self, read: Parsers, transform: Transform) -> Any:
        shown = [self._parsed(self.names.index(name), read) for name in read]
        kept = [f"#{i + 1} AS _aamrt_stored_{i}" for i in range(len(self.names))]
        labelled = transform(self._relation.project(", ".join([*shown, *kept])))
        names = [*self.names, *labelled.columns[len(shown) + len(kept) :]]
        places = enumerate(names, start=len(shown) + 1)
        return labelled.project(", ".join(f"#{i} AS {quoted(name)}" for i, name in places))

    def _parsed(self, position: int, parsers: Parsers) -> str:
        name, cell = self.names[position], f"#{position + 1}"
        parser = parsers.get(name)
        return f"{in_duckdb(parser.sql(cell)) if parser else cell} AS {quoted(name)}"
