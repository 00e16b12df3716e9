"""The rows of a Spark DataFrame, parsed by Spark's own SQL."""

import uuid
from collections.abc import Callable, Iterable, Sequence
from typing import Any

import pyarrow as pa
from pyspark.sql import DataFrame

from aamrt_spark.backends.spark.columns import column_named, plainly_named
from aamrt_spark.model.errors import AamrtError, listing
from aamrt_spark.model.features import ColumnType
from aamrt_spark.sources.rows import SAMPLE_ROWS, Parsers, Transform


class SparkRows:
    def __init__(self, frame: DataFrame) -> None:
        self._frame = frame
        self.names = frame.columns
        self._aliased, columns = plainly_named(frame)
        self._aliases = {column.name: column.sql for column in columns}
        self._types = {c.name: c.kind for c in columns}

    def type_of(self, name: str) -> ColumnType | None:
        return self._types[name]

    def sample(self, names: Sequence[str]) -> pa.Table:
        rows = self._aliased.selectExpr(*map(self._aliases.__getitem__, names)).take(SAMPLE_ROWS)
        return pa.table({n: pa.array([r[i] for r in rows], "string") for i, n in enumerate(names)})

    def distinct(self, names: Sequence[str], most: int) -> dict[str, set[str]]:
        def first_values(cells: str) -> str:
            values = f"SELECT DISTINCT i, v FROM {cells} WHERE v IS NOT NULL"
            place = "row_number() OVER (PARTITION BY i ORDER BY v)"
            return (
                f"SELECT i, v FROM (SELECT *, {place} AS n FROM ({values})) WHERE n <= {most + 1}"
            )

        found: dict[str, set[str]] = {name: set() for name in names}
        for position, text in self.query_cells(names, first_values):
            found[names[position]].add(text)
        return {name: texts for name, texts in found.items() if len(texts) <= most}

    def labelled(self, read: Parsers, transform: Transform) -> DataFrame:
        kept = [f"_aamrt_stored_{i}" for i in range(len(self.names))]
        both = self._aliased.selectExpr(*self._expressions(read), "*").toDF(*read, *kept)
        labelled = transform(both)
        added = labelled.columns[len(both.columns) :]
        return labelled.select(*kept, *map(column_named, added)).toDF(*self.names, *added)

    def select(self, parsers: Parsers) -> DataFrame:
        if len(parsers) == len(self._aliases) < len(self.names):  # some share a name
            by_alias = {self._aliases[name]: parser for name, parser in parsers.items()}
            each = (p.sql(c) if (p := by_alias.get(c)) else c for c in self._aliased.columns)
            return self._aliased.selectExpr(*each).toDF(*self.names)
        if list(parsers) == self.names and not any(parsers.values()):
            return self._frame
        return self._aliased.selectExpr(*self._expressions(parsers)).toDF(*parsers)

    def whole(self, parsers: Parsers) -> DataFrame:
        return self.select(parsers)

    def _expressions(self, parsers: Parsers) -> list[str]:
        aliases = self._aliases
        return [parser.sql(aliases[n]) if parser else aliases[n] for n, parser in parsers.items()]

    def query_cells(self, names: Sequence[str], sql: Callable[[str], str]) -> Iterable[Any]:
        if self._frame.isStreaming:
            raise AamrtError(
                f"A stream holds {listing(names, 5)} as text, whose type cannot be found from all "
                "rows. Cast that first, or add the label with F.expr(model.to_sql())."
            )
        aliases = ", ".join(self._aliases[name] for name in names)
        view = f"aamrt_cells_{uuid.uuid4().hex}"
        self._aliased.selectExpr(f"posexplode(array({aliases})) AS (i, v)").createTempView(view)
        try:
            return self._frame.sparkSession.sql(sql(view)).collect()
        finally:
            self._frame.sparkSession.catalog.dropTempView(view)
