"""Real SQL engines behind one interface. Data reaches them without our SQL literals."""

import json
import math
import os
import sqlite3
from datetime import date, datetime, timezone
from decimal import Decimal

import duckdb
import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from aamrt_spark import database_table
from aamrt_spark.model.features import column_type

HOW_TO_RUN = "run .ci/sql-engines to include it"


class Engine:
    """Sessions are set to a zone other than UTC, to expose literals that depend on it.

    `database_table(engine.url, name)` opens what `load` stored, where there is a `url`.
    """

    quote = '"'
    holds_wide_decimals = True

    def run(self, sql):
        """The rows of a query; none for any other statement."""
        cursor = self.connection.cursor()
        cursor.execute(sql)
        return [tuple(row) for row in cursor.fetchall()] if cursor.description else []

    def name(self, name):
        return self.quote + name.replace(self.quote, self.quote * 2) + self.quote

    def store(self, name, table):
        """As a table that a view can read and UPDATE can change. Returns its name."""
        self.load(name, table)
        return name

    def labels(self, models, table, **options):
        """Each model's labels, in the order of the table's `row_id`."""
        self.load("scored", table)
        return self.columns([model.to_sql(self.dialect, **options) for model in models], "scored")

    def columns(self, expressions, source):
        rows = sorted(self.run(f"SELECT row_id, {', '.join(expressions)} FROM {source}"))
        return [list(column) for column in zip(*rows, strict=True)][1:]


class DuckDB(Engine):
    dialect = "duckdb"

    def __init__(self):
        self.connection = duckdb.connect()
        self.connection.execute("SET GLOBAL TimeZone = 'America/New_York'")

    def load(self, name, table):
        self.connection.register("incoming", table)
        self.connection.execute(f"CREATE OR REPLACE TABLE {self.name(name)} AS FROM incoming")


class Spark(Engine):
    dialect, quote = "spark", "`"

    def __init__(self, spark, folder):
        self.spark, self.folder, self.n_files = spark, folder, 0

    def run(self, sql):
        return [tuple(row) for row in self.spark.sql(sql).collect()]

    def frame(self, table):
        self.n_files += 1
        path = self.folder / f"{self.n_files}.parquet"
        pq.write_table(numbered(table), path)
        types = {"float32": "float", "float64": "double", "integer": "bigint"}
        kinds = [types.get(column_type(kind), column_type(kind)) for kind in table.schema.types]
        schema = ", ".join(
            f"c{i} {with_size(kind, table.schema.types[i])}" for i, kind in enumerate(kinds)
        )
        return self.spark.read.schema(schema).parquet(str(path)).toDF(*table.column_names)

    def load(self, name, table):
        self.frame(table).createOrReplaceTempView(self.name(name))

    def store(self, name, table):
        self.frame(table).write.saveAsTable(name, mode="overwrite")
        return name


class SparkTransform(Spark):
    """Not SQL, but it must give the same labels."""

    def labels(self, models, table):
        frame = self.frame(table)
        names = [f"label_{i}" for i in range(len(models))]
        for model, name in zip(models, names, strict=True):
            frame = model.transform(frame).withColumnRenamed("cluster", name)
        rows = sorted(frame.select("row_id", *names).collect())
        return [[row[name] for row in rows] for name in names]


class ClickHouse(Engine):
    dialect = "clickhouse"

    def __init__(self, folder):
        session = pytest.importorskip("chdb.session", reason=f"no ClickHouse (chdb); {HOW_TO_RUN}")
        self.connection, self.folder = session.Session(str(folder / "chdb")), folder
        self.url = f"chdb:///{folder / 'chdb'}"
        self.run(
            "SET mutations_sync = 1, use_structure_from_insertion_table_in_table_functions = 0"
        )

    def run(self, sql):
        text = self.connection.query(sql, "JSONCompactEachRow").bytes().decode()
        return [tuple(json.loads(line)) for line in text.split("\n") if line]

    def name(self, name):
        return super().name(name.replace("\\", "\\\\"))

    def load(self, name, table):
        path = self.folder / "incoming.arrow"
        with pa.ipc.new_file(path, numbered(table).schema) as writer:
            writer.write_table(numbered(table))
        types = {
            "integer": "Int64", "float32": "Float32", "float64": "Float64", "decimal": "Decimal",
            "boolean": "Bool", "string": "String", "date": "Date32",
            "timestamp": "DateTime64(6, 'America/New_York')", "timestamp_ntz": "DateTime64(6)",
        }  # fmt: skip
        columns = ", ".join(
            f"{self.name(f.name)} Nullable({with_size(types[column_type(f.type)], f.type)})"
            for f in table.schema
        )
        self.run(f"CREATE OR REPLACE TABLE {self.name(name)} ({columns}) ENGINE = Memory")
        self.run(f"INSERT INTO {self.name(name)} SELECT * FROM file('{path}', Arrow)")


class RowStore(Engine):
    """An engine that is loaded by INSERT, with each value as a parameter of the driver."""

    marker = "%s"

    def create(self, name, table):
        columns = ", ".join(
            f"{self.name(field.name)} {self.type_of(field.type)}" for field in table.schema
        )
        self.run(f"DROP TABLE IF EXISTS {self.name(name)}")
        self.run(f"CREATE TABLE {self.name(name)} ({columns})")

    def type_of(self, kind):
        return with_size(self.types.get(column_type(kind), column_type(kind)), kind)

    def load(self, name, table):
        self.create(name, table)
        columns = [[self.stored(v, c.type) for v in c.to_pylist()] for c in table.columns]
        rows = list(zip(*columns, strict=True))
        row = f"({', '.join([self.marker] * table.num_columns)})"
        for start in range(0, len(rows), 200):
            part = rows[start : start + 200]
            self.connection.cursor().execute(
                f"INSERT INTO {self.name(name)} VALUES {', '.join([row] * len(part))}",
                [value for values in part for value in values],
            )

    def stored(self, value, kind):
        return value


class SQLite(RowStore):
    dialect, marker, holds_wide_decimals = "sqlite", "?", False

    def __init__(self, folder):
        self.connection = sqlite3.connect(folder / "test.db", isolation_level=None)
        self.url = f"sqlite:///{folder / 'test.db'}"
        self.run("PRAGMA synchronous = OFF")
        self.types = {"float32": "real", "float64": "real", "string": "text"}

    def stored(self, value, kind):
        if isinstance(value, datetime):
            return value.isoformat("T" if value.second % 2 else " ")  # both are in common use
        if isinstance(value, date):
            return value.isoformat()
        return float(value) if isinstance(value, Decimal) else value


class Postgres(RowStore):
    dialect = "postgres"

    def __init__(self):
        port = port_of("POSTGRES")
        import pg8000.dbapi

        self.connection = pg8000.dbapi.connect("postgres", host="127.0.0.1", port=port)
        self.connection.autocommit = True
        self.url = f"postgresql://postgres@127.0.0.1:{port}/postgres"
        self.run("SET TIME ZONE 'America/New_York'")
        self.types = {
            "integer": "bigint", "float32": "real", "float64": "float8", "string": "text",
            "timestamp": "timestamptz", "timestamp_ntz": "timestamp",
        }  # fmt: skip


class MySQL(RowStore):
    dialect, quote = "mysql", "`"

    def __init__(self):
        port = port_of("MYSQL")
        import pymysql

        self.connection = pymysql.connect(host="127.0.0.1", port=port, user="root", autocommit=True)
        self.url = f"mysql://root@127.0.0.1:{port}/test"
        for sql in ("CREATE DATABASE IF NOT EXISTS test", "USE test", "SET time_zone = '-05:00'"):
            self.run(sql)
        self.types = {
            "integer": "bigint", "float32": "float", "float64": "double",
            "string": "varchar(100) COLLATE utf8mb4_general_ci",  # blind to case, accents, spaces
            "timestamp": "timestamp(6)", "timestamp_ntz": "datetime(6)",
        }  # fmt: skip

    def stored(self, value, kind):
        if isinstance(value, float) and not math.isfinite(value):
            # MySQL has neither. NULL and the largest number are labelled in the same way.
            largest = float(np.finfo(kind.to_pandas_dtype()).max)
            return None if math.isnan(value) else math.copysign(largest, value)
        if isinstance(value, datetime) and value.tzinfo:
            return value.astimezone(timezone.utc).isoformat(" ")
        return value


class Trino(RowStore):
    dialect = "trino"

    def __init__(self):
        port = port_of("TRINO")
        import trino

        self.connection = trino.dbapi.connect(
            "127.0.0.1", port, "test", catalog="memory", schema="default",
            timezone="America/New_York",
        )  # fmt: skip
        self.url = f"trino://test@127.0.0.1:{port}/memory/default"
        self.types = {
            "integer": "bigint", "float32": "real", "float64": "double", "string": "varchar",
            "timestamp": "timestamp(6) with time zone", "timestamp_ntz": "timestamp(6)",
        }  # fmt: skip

    def run(self, sql):
        return [tuple(row) for row in self.connection.cursor().execute(sql).fetchall()]

    def store(self, name, table):
        self.run("CREATE SCHEMA IF NOT EXISTS iceberg.test")
        self.load(name, table)
        self.run(f"CREATE TABLE iceberg.test.{name} AS SELECT * FROM {name}")
        return f"iceberg.test.{name}"

    def load(self, name, table):
        # As one JSON text, because Trino plans a long VALUES list very slowly.
        self.create(name, table)
        spelling = {"nan": "NaN", "inf": "Infinity", "-inf": "-Infinity"}
        rows = [
            [v if v is None or isinstance(v, str) else spelling.get(str(v), str(v)) for v in row]
            for row in zip(*(column.to_pylist() for column in table.columns), strict=True)
        ]
        text = json.dumps(rows).replace("'", "''")
        cells = ", ".join(
            f"CAST(cells[{i}] AS {self.type_of(t)})" for i, t in enumerate(table.schema.types, 1)
        )
        self.run(
            f"INSERT INTO {self.name(name)} SELECT {cells} FROM "
            f"UNNEST(CAST(json_parse('{text}') AS array(array(varchar)))) AS t (cells)"
        )


def stored(engine, name, table):
    """As a user would give it to a fit."""
    if engine.dialect == "spark":
        return engine.frame(table)
    engine.load(name, table)
    return (
        engine.connection.table(name)
        if engine.dialect == "duckdb"
        else database_table(engine.url, name)
    )


def port_of(server):
    port = os.environ.get(f"AAMRT_TEST_{server}_PORT")
    if port is None:
        pytest.skip(f"no {server.lower()} server; {HOW_TO_RUN}")
    return int(port)


def numbered(table):
    return table.rename_columns([f"c{i}" for i in range(table.num_columns)])


def with_size(name, kind):
    return f"{name}({kind.precision}, {kind.scale})" if pa.types.is_decimal(kind) else name
