"""The rows of a Spark DataFrame, parsed by Spark's own SQL."""

import uuid
from collections.abc import Callable, Iterable, Sequence
from typing import Any

from pyspark.sql import DataFrame

from aamrt_spark.backends.spark.columns import column_named, plainly_named
from aamrt_spark.io.rows import Parsers, Transform


class SparkRows:
    def __init__(self, frame: DataFrame) -> None:
        self._spark = frame.sparkSession
        self.names = frame.columns
        self._aliased, columns = plainly_named(frame)
        self._aliases = {column.name: column.sql for column in columns}
        self.types = {c.name: c.kind for c in columns}

    def labelled(self, read: Parsers, transform: Transform) -> DataFrame:
        kept = [f"_aamrt_stored_{i}" for i in range(len(self.names))]
        both = self._aliased.selectExpr(*self._expressions(read), "*").toDF(*read, *kept)
        labelled = transform(both)
        added = labelled.columns[len(both.columns) :]
        return labelled.select(*kept, *map(column_named, added)).toDF(*self.names, *added)

    def select(self, parsers: Parsers) -> DataFrame:
        return self._aliased.selectExpr(*self._expressions(parsers)).toDF(*parsers)

    def _expressions(self, parsers: Parsers) -> list[str]:
        aliases = self._aliases
        return [parser.sql(aliases[n]) if parser else aliases[n] for n, parser in parsers.items()]

    def query_cells(self, names: Sequence[str], sql: Callable[[str], str]) -> Iterable[Any]:
        aliases = ", ".join(self._aliases[name] for name in names)
        view = f"aamrt_cells_{uuid.uuid4().hex}"
        self._aliased.selectExpr(f"posexplode(array({aliases})) AS (i, v)").createTempView(view)
        try:
            return self._spark.sql(sql(view)).collect()
        finally:
            self._spark.catalog.dropTempView(view)
