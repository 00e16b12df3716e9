"""What giving text its types needs of an engine. No file need be behind the rows."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, Protocol

from aamrt_spark.io.text.spellings import Parser
from aamrt_spark.model.features import ColumnType

Transform = Callable[[Any], Any]
Parsers = Mapping[str, Parser | None]


class Rows(Protocol):
    names: list[str]
    types: dict[str, ColumnType | None]

    def query_cells(
        self, names: Sequence[str], sql: Callable[[str], str]
    ) -> Iterable[Sequence[Any]]:
        """The rows of `sql(cells)` for each chunk. `cells` has `i` and `v` of these columns."""

    def select(self, parsers: Parsers) -> Any:
        """A table of these columns. One with no parser is as it is stored."""

    def labelled(self, read: Parsers, transform: Transform) -> Any:
        """The rows as they are stored, and what `transform` adds to the columns in `read`."""
