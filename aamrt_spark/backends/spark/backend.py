"""The Spark backend. It needs only the DataFrame API, so it also runs under Spark Connect.

A scan has two stages. Each task adds up its own batches, then the tasks' totals are shuffled by
key and added in the cluster, so the driver receives each total once. Results travel only as task
output, which Spark takes from one attempt alone: a retried task counts nothing twice.
"""

import math
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import cached_property, partial
from typing import Any

import pyarrow as pa
from pyspark.errors import PySparkException
from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F
from pyspark.sql.types import DataType

from aamrt_spark.backends.base import BatchBackend
from aamrt_spark.backends.executor import spark_tasks
from aamrt_spark.backends.executor.scan import Gather, Pack
from aamrt_spark.model.features import ColumnType
from aamrt_spark.stats.requests import SampleRequest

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
# A task's statistics weigh about as much as 50,000 rows of 20 columns, so small partitions are
# coalesced, though never into fewer tasks than the cluster can run at once.
_ROWS_PER_TASK = 250_000
_VALUES_PER_TASK = 20 * _ROWS_PER_TASK
_MIN_TASKS = 32
_PROBE_ROWS = 1 << 16
_TOTALS_PER_MERGE = 128
_PACKED_TYPES = ("double", "float", "long", "integer")
_WIDE = 100  # columns. Past spark.sql.codegen.maxFields, Spark reads row by row, and slowly.
_MAX_CACHED_VALUES = 2_000_000_000  # 16 GB, so that a cache nobody asked for fills no disks


def spark_type(kind: DataType) -> ColumnType | None:
    return _TYPES.get(kind.typeName())


def column_named(name: str) -> Column:
    """The column with exactly this name, dots and backticks included."""
    return F.col("`" + name.replace("`", "``") + "`")


def _collect(table: DataFrame) -> Sequence[Sequence[Any]]:
    """`collect` recodes every byte as text, which is several times slower than Spark 4's Arrow."""
    if not hasattr(table, "toArrow"):
        return table.collect()
    return list(zip(*(column.to_pylist() for column in table.toArrow().columns), strict=True))


class SparkBackend(BatchBackend):
    def __init__(self, table: DataFrame, n_tasks: int | None = None) -> None:
        self._table, self._fixed_tasks = table, n_tasks
        self._types = {field.name: field.dataType for field in table.schema.fields}
        self._count: int | None = None
        self.names = list(table.columns)
        self._layout = [[name] for name in self.names]  # what each column of `_table` holds

    def type_of(self, name: str) -> ColumnType | None:
        return spark_type(self._types[name])

    def count(self) -> int:
        if self._count is None:
            self._count = self._table.count()
        return self._count

    def sample(self, request: SampleRequest) -> pa.Table:
        names, size = request.names, request.size
        packs = self._packs(names)
        table = self._select(packs)
        if self.count() > size:
            table = table.sample(fraction=size / self.count(), seed=request.seed)
        elif self.count() > 0:
            # Bounded even if the source has grown since it was counted.
            table = table.limit(size + 1)
        task = partial(spark_tasks.serialise_rows, packs=packs, names=list(names))
        rows = _collect(table.coalesce(self._n_tasks(names)).mapInArrow(task, "rows binary"))
        tables = [pa.ipc.open_stream(bytes(row[0])).read_all() for row in rows]
        return pa.concat_tables(tables) if tables else pa.table({n: pa.nulls(0) for n in names})

    def pays_to_cache(self, names: Sequence[str]) -> bool:
        return len(names) > _WIDE and len(names) * self.count() <= _MAX_CACHED_VALUES

    @contextmanager
    def cache_columns(self, names: Sequence[str]) -> Iterator[None]:
        whole, layout, packs = self._table, self._layout, self._packs(names)
        needed = self._select(packs)
        ours = False
        with suppress(PySparkException):  # serverless compute refuses to cache
            # A cache that the caller made is the caller's to release.
            if not any(t.storageLevel.useMemory or t.storageLevel.useDisk for t in (whole, needed)):
                self._table, self._layout, ours = needed.persist(), packs, True
        try:
            yield
        finally:
            self._table, self._layout = whole, layout
            if ours:
                needed.unpersist()

    def _add_up(self, names: Sequence[str], gather: Gather, rows: int) -> dict[Any, Any]:
        packs, n_totals = self._packs(names), self._n_tasks(names)
        task = partial(spark_tasks.add_batches, packs=packs, gather=gather, rows=rows)
        pieces = self._select(packs).coalesce(n_totals).mapInArrow(task, spark_tasks.PIECES)
        while n_totals > 1:
            n_totals = math.ceil(n_totals / _TOTALS_PER_MERGE)
            pieces = (
                pieces.withColumn("merge", F.col("source") % n_totals)
                .repartition("key", "merge")
                .sortWithinPartitions("key", "merge", "source", "position")
                .mapInArrow(spark_tasks.add_totals, spark_tasks.PIECES)
            )
        return spark_tasks.read_totals(_collect(pieces))

    @contextmanager
    def _cache_cells(
        self, names: Sequence[str], pack: Pack, rows: int
    ) -> Iterator["SparkBackend | None"]:
        packs, n_tasks = self._packs(names), self._n_tasks(names)
        task = partial(spark_tasks.pack_batches, packs=packs, pack=pack, rows=rows)
        cells = self._select(packs).coalesce(n_tasks).mapInArrow(task, "cells binary")
        backend = None
        with suppress(PySparkException):
            backend = SparkBackend(cells.persist(), n_tasks)
        try:
            yield backend
        finally:
            if backend:
                cells.unpersist()

    def _n_tasks(self, names: Sequence[str]) -> int:
        """The most that a pass over these columns uses. A table of fewer partitions keeps them."""
        if self._fixed_tasks:
            return self._fixed_tasks
        n_rows = self.count()
        by_size = max(n_rows // _ROWS_PER_TASK, n_rows * len(names) // _VALUES_PER_TASK)
        return max(_MIN_TASKS, by_size, self._parallelism)

    @cached_property
    def _parallelism(self) -> int:
        """How many tasks the cluster runs at once."""
        session = self._table.sparkSession
        with suppress(Exception):  # Spark Connect has no SparkContext, and some platforms bar it
            return session.sparkContext.defaultParallelism
        if self.count() <= _PROBE_ROWS:  # too few rows to be worth a job that asks
            return 1
        # A range is split into that many partitions, and its last row lies in the last one.
        last = session.range(_PROBE_ROWS).where(f"id = {_PROBE_ROWS - 1}")
        return last.selectExpr("spark_partition_id()").collect()[0][0] + 1

    def _packs(self, names: Sequence[str]) -> list[list[str]]:
        """Numbers of one type go as one array column, which Spark hands to Python much faster."""
        packs: dict[str | int, list[str]] = {}
        for position, name in enumerate(names):
            kind = self._types[name].typeName()
            packs.setdefault(kind if kind in _PACKED_TYPES else position, []).append(name)
        return list(packs.values())

    def _select(self, packs: Sequence[Sequence[str]]) -> DataFrame:
        """A column for each pack, under a plain name that neither SQL nor `mapInArrow` can misread.

        One `selectExpr` spares the many calls to the JVM that each Column object costs.
        """
        plain = [f"c{position}" for position in range(len(self._layout))]
        ready = {tuple(pack): column for pack, column in zip(self._layout, plain, strict=True)}
        place = {
            name: f"{column}[{offset}]" if len(pack) > 1 else column
            for pack, column in ready.items()
            for offset, name in enumerate(pack)
        }

        def expression(pack: Sequence[str]) -> str:
            if self._types[pack[0]].typeName() == "void":
                return f"double({place[pack[0]]})"
            values = ", ".join(place[name] for name in pack)
            return ready.get(tuple(pack)) or (f"array({values})" if len(pack) > 1 else values)

        columns = (f"{expression(pack)} AS p{position}" for position, pack in enumerate(packs))
        return self._table.toDF(*plain).selectExpr(*columns)
