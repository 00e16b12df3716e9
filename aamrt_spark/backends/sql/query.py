"""A query over the one table, in parts: Spark and DuckDB apply them, and a database reads text."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from aamrt_spark.sql.functions import Functions


@dataclass(frozen=True)
class Query:
    """`where` filters the table. Each of `layers` then selects from the one before.

    The result has the `groups` and the `outputs`, which aggregate unless `groups` is None.
    """

    outputs: Sequence[str]
    layers: Sequence[Sequence[str]] = ()
    where: str | None = None
    groups: Sequence[str] | None = None
    order: str | None = None  # one of the names in the result
    descending: bool = False
    limit: int | None = None

    def text(self, source: str, functions: Functions, alias: str = "t") -> str:
        """`source` follows FROM, with its own alias. `alias` is that of each layer."""
        rest = f"FROM {source}" + (f" WHERE {self.where}" if self.where else "")
        for depth, layer in enumerate(self.layers):
            select, fence = f"SELECT {', '.join(layer)}", functions.fence
            if functions.fences_by_union and not depth:
                fence = f" UNION ALL {select} FROM {source} WHERE FALSE"
            rest = f"FROM ({select} {rest}{fence}) {alias}"
        clauses = [f"SELECT {', '.join([*(self.groups or ()), *self.outputs])}", rest]
        if self.groups:
            clauses.append(f"GROUP BY {', '.join(self.groups)}")
        if self.order:
            clauses.append(f"ORDER BY {self.order}{' DESC' * self.descending}")
        elif self.limit is not None and functions.limit.startswith("OFFSET"):
            clauses.append("ORDER BY (SELECT NULL)")
        if self.limit is not None:
            clauses.append(functions.limit.format(self.limit))
        return " ".join(clauses)


Columns = Sequence[Sequence[Any]]  # of a query's result; none at all if it has no rows
Run = Callable[[Sequence[Query]], list[Columns]]
