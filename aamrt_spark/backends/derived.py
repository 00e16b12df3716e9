"""Making one table from another where its rows live. Those of this process go through DuckDB."""

from collections.abc import Mapping, Sequence
from typing import Any, Protocol

import pyarrow as pa

from aamrt_spark.backends import backend_for
from aamrt_spark.backends.sql.conditions import TableConditions
from aamrt_spark.backends.sql.fetching import as_stored, fetched
from aamrt_spark.backends.sql.query import Columns, Query
from aamrt_spark.sql.steps import Step

Types = Mapping[str, pa.DataType | None]


class SqlBackend(Protocol):
    names: list[str]
    _conditions: TableConditions

    @property
    def has_loose_text(self) -> bool:
        """Whether GROUP BY may take different text for equal."""

    def derived(self, steps: Sequence[Step], types: Types) -> Any:
        """A table of the same engine, which has not run yet. `types` are the last step's."""

    def _run(self, queries: Sequence[Query]) -> list[Columns]: ...


def derived(backend: SqlBackend, steps: Sequence[Step], types: Types) -> SqlBackend:
    made: Any = backend_for(backend.derived(steps, types))
    return made


def collected(
    backend: SqlBackend, most_of: str | None = None, limit: int | None = None
) -> pa.Table:
    """The rows of a small table, or the first ones: those with the `most_of` a column, if given."""
    conditions = backend._conditions
    stored = [conditions.column_named(name) for name in backend.names]
    aliases = {c.name: f"{conditions.unused_prefix}{i}" for i, c in enumerate(stored)}
    outputs = [f"{fetched(c, conditions)} AS {aliases[c.name]}" for c in stored]
    order = most_of and aliases[conditions.column_named(most_of).name]
    query = Query(outputs, order=order, descending=True, limit=limit)
    (columns,) = backend._run([query])
    arrays = map(as_stored, stored, columns or [[] for _ in stored])
    return pa.table(dict(zip(backend.names, arrays, strict=True)))


def column_sql(rows: SqlBackend, name: str) -> str:
    return rows._conditions.column_named(name).sql


def totals(
    rows: SqlBackend,
    steps: Sequence[Step],
    groups: dict[str, pa.DataType],
    summed: Sequence[str] = (),
) -> list[Sequence[Any]]:
    """For each of the few groups of what `steps` make: its keys, its rows and its sums.

    A sum is rounded, so that it does not depend on the order of adding.
    """
    double = rows._conditions.functions.double.format
    sums = {"k_count": "COUNT(*)", **{f"sum_{name}": f"SUM({double(name)})" for name in summed}}
    types = groups | dict.fromkeys(sums, pa.float64()) | {"k_count": pa.int64()}
    last = [Step("totals", sums, groups=[*groups]), Step("result", {name: name for name in types})]
    found = collected(derived(rows, [*steps, *last], types))
    lines = zip(*(column.to_pylist() for column in found.columns), strict=True)
    n_kept = len(groups) + 1
    rounded = (
        [*line[:n_kept], *(float(f"{v or 0:.12g}") for v in line[n_kept:])] for line in lines
    )
    return sorted(rounded, key=lambda line: [(key is None, key) for key in line[: len(groups)]])
