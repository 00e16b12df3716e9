"""What both engines promise."""

from collections.abc import Callable, Hashable, Iterable, Sequence
from contextlib import AbstractContextManager
from typing import Any, Protocol

import pyarrow as pa

from aamrt_spark.model.features import ColumnType

# Turns a batch into keyed results. Results with one key are added with `+`, in a fixed order.
Gather = Callable[[pa.Table], Iterable[tuple[Hashable, Any]]]
Pack = Callable[[pa.Table], pa.Array]  # turns a batch into binary cells


class Backend(Protocol):
    @property
    def names(self) -> list[str]:
        """The table's columns."""

    def type_of(self, name: str) -> ColumnType | None: ...

    def count(self) -> int: ...

    def sample(self, names: Sequence[str], size: int, seed: int) -> pa.Table:
        """All rows if there are at most `size`; otherwise about that many, drawn uniformly."""

    def scan(self, names: Sequence[str], gather: Gather, batch_rows: int) -> dict[Any, Any]:
        """The sum of `gather` over all rows, taken about `batch_rows` at a time."""

    def pays_to_cache(self, names: Sequence[str]) -> bool:
        """Whether a cache of these columns costs less than reading them a second time."""

    def cached(self, names: Sequence[str]) -> AbstractContextManager[None]:
        """Keep these columns at hand within the context, where the platform allows it."""

    def packed(
        self, names: Sequence[str], pack: Pack, batch_rows: int
    ) -> AbstractContextManager["Backend | None"]:
        """An backend over every batch's cells, cached and in order; None if caching is refused."""


def add_into(totals: dict[Any, Any], results: Iterable[tuple[Hashable, Any]]) -> None:
    for key, value in results:
        totals[key] = totals[key] + value if key in totals else value
