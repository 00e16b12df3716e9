"""The Spark engine. It uses the DataFrame API alone, so it also runs under Spark Connect.

A scan has two stages. Each task adds up its own batches, then the tasks' totals are shuffled by
key and added in the cluster, so the driver receives each total once. Results travel only as task
output, which Spark takes from one attempt alone: a retried task counts nothing twice.
"""

import math
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import partial
from typing import Any

import pyarrow as pa
from pyspark.errors import PySparkException
from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F
from pyspark.sql.types import DataType

from aamrt_spark.engines import spark_tasks
from aamrt_spark.engines.base import Gather
from aamrt_spark.model.features import ColumnType

_TYPES: dict[str, ColumnType] = {
    **dict.fromkeys(("byte", "short", "integer", "long"), "integer"),
    **dict.fromkeys(("string", "varchar", "char"), "string"),
    "float": "float32",
    "double": "float64",
    "void": "float64",
    "decimal": "decimal",
    "boolean": "boolean",
    "date": "date",
    "timestamp": "timestamp",
    "timestamp_ntz": "timestamp_ntz",
}
# A task's statistics weigh about as much as 50,000 rows, so small partitions are joined up.
_ROWS_PER_TASK = 250_000
_FEWEST_TASKS = 32
_TOTALS_PER_MERGE = 128
_PACKED_TYPES = ("double", "float", "long", "integer")
_MOST_COLUMNS_TO_PACK = 100  # beyond this Spark generates no code, and packing gains nothing


def spark_type(kind: DataType) -> ColumnType | None:
    return _TYPES.get(kind.typeName())


def column_named(name: str) -> Column:
    """The column with exactly this name, dots and backticks included."""
    return F.col("`" + name.replace("`", "``") + "`")


def _packed(table: DataFrame) -> tuple[DataFrame, list[list[int]]]:
    """Numbers of one type as one array column, which Spark hands to Python much faster.

    Also gives the positions of the columns that each new column holds.
    """
    fields = table.schema.fields
    packs: dict[str | int, list[int]] = {}
    for position, field in enumerate(fields):
        kind = field.dataType.typeName()
        packable = kind in _PACKED_TYPES and len(fields) <= _MOST_COLUMNS_TO_PACK
        packs.setdefault(kind if packable else position, []).append(position)
    names = [[fields[position].name for position in pack] for pack in packs.values()]
    columns = [F.array(*pack).alias(pack[0]) if len(pack) > 1 else F.col(pack[0]) for pack in names]
    return table.select(*columns), list(packs.values())


class SparkEngine:
    def __init__(self, table: DataFrame) -> None:
        self._table = table
        self._types = {field.name: field.dataType for field in table.schema.fields}
        self._count: int | None = None
        self.names = list(table.columns)

    def type_of(self, name: str) -> ColumnType | None:
        return spark_type(self._types[name])

    def count(self) -> int:
        if self._count is None:
            self._count = self._table.count()
        return self._count

    def sample(self, names: Sequence[str], size: int, seed: int) -> pa.Table:
        table = self._select(names)
        if self.count() > size:
            table = table.sample(fraction=size / self.count(), seed=seed)
        elif self.count() > 0:
            # Bounded even if the source has grown since it was counted.
            table = table.limit(size + 1)
        task = partial(spark_tasks.serialise_rows, names=list(names))
        rows = self._joined_up(table).mapInArrow(task, "rows binary").collect()
        tables = [pa.ipc.open_stream(bytes(row[0])).read_all() for row in rows]
        return pa.concat_tables(tables) if tables else pa.table({n: pa.nulls(0) for n in names})

    def scan(self, names: Sequence[str], gather: Gather, batch_rows: int) -> dict[Any, Any]:
        table, packs = _packed(self._select(names))
        named = [[names[position] for position in pack] for pack in packs]
        task = partial(spark_tasks.add_batches, packs=named, gather=gather, rows=batch_rows)
        pieces = self._joined_up(table).mapInArrow(task, spark_tasks.PIECES)
        n_totals = self._n_tasks
        while n_totals > 1:
            n_totals = math.ceil(n_totals / _TOTALS_PER_MERGE)
            pieces = (
                pieces.withColumn("merge", F.col("source") % n_totals)
                .repartition("key", "merge")
                .sortWithinPartitions("key", "merge", "source", "position")
                .mapInArrow(spark_tasks.add_totals, spark_tasks.PIECES)
            )
        return spark_tasks.read_totals(pieces.collect())

    @contextmanager
    def cached(self, names: Sequence[str]) -> Iterator[None]:
        whole = self._table
        needed = whole.select(*map(column_named, names))
        ours = False
        with suppress(PySparkException):  # serverless compute refuses to cache
            # A cache that the caller made is the caller's to release.
            if not any(t.storageLevel.useMemory or t.storageLevel.useDisk for t in (whole, needed)):
                self._table, ours = needed.persist(), True
        try:
            yield
        finally:
            self._table = whole
            if ours:
                needed.unpersist()

    @property
    def _n_tasks(self) -> int:
        return max(_FEWEST_TASKS, self.count() // _ROWS_PER_TASK)

    def _joined_up(self, table: DataFrame) -> DataFrame:
        return table.coalesce(self._n_tasks)

    def _select(self, names: Sequence[str]) -> DataFrame:
        """Under plain names, which `mapInArrow` cannot misread. Tasks restore the real ones."""
        columns = [column_named(name) for name in names]
        for position, name in enumerate(names):
            if self._types[name].typeName() == "void":
                columns[position] = columns[position].cast("double")
        return self._table.select(*(column.alias(f"c{i}") for i, column in enumerate(columns)))
