"""What giving text its types needs of an engine. No file need be behind the rows."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, Protocol

import pyarrow as pa

from aamrt_spark.model.features import ColumnType
from aamrt_spark.sources.text.spellings import Parser

Transform = Callable[[Any], Any]
Parsers = Mapping[str, Parser | None]
SAMPLE_ROWS = 1000


class Rows(Protocol):
    names: list[str]

    def type_of(self, name: str) -> ColumnType | None: ...

    def sample(self, names: Sequence[str]) -> pa.Table:
        """At most SAMPLE_ROWS rows of these columns of text, with no pass over all."""

    def distinct(self, names: Sequence[str], most: int) -> dict[str, set[str]]:
        """The values of each of these columns of text that has at most so many."""

    def query_cells(
        self, names: Sequence[str], sql: Callable[[str], str]
    ) -> Iterable[Sequence[Any]]:
        """The rows of `sql(cells)` for each chunk. `cells` has `i` and `v` of these columns."""

    def select(self, parsers: Parsers) -> Any:
        """A table of these columns. One with no parser is as it is stored."""

    def whole(self, parsers: Parsers) -> Any:
        """The same as an Arrow table in memory, unless the rows are Spark's."""

    def labelled(self, read: Parsers, transform: Transform) -> Any:
        """The rows as they are stored, and what `transform` adds to the columns in `read`."""
