"""However a table is split into files, `label` returns its rows, or names the file and column."""

import json
import random
from datetime import date, datetime, timezone
from decimal import Decimal
from urllib.parse import quote

import pyarrow as pa
import pyarrow.orc
import pyarrow.parquet
import pytest
from pyspark.ml.functions import array_to_vector
from pyspark.sql import functions as F

from aamrt_spark import AAMRT
from aamrt_spark.backends import backend_for
from aamrt_spark.io.location import Location
from aamrt_spark.io.parts import local as local_parts
from aamrt_spark.model.errors import AamrtError
from aamrt_spark.settings import Settings

UTC = timezone.utc
FOLDER_VALUES = [
    ["02134", "10001"],
    ["1.10", "1.1"],
    ["1", "01", "a"],
    ["a b/c", "50%", "x+y=z", "é:[1]", None],
    [2023, -1, None],
    [date(2024, 1, 1), date(2024, 2, 29)],
]
# A column's type and values in the early parts, and in the late ones.
CHANGES = {
    "amount": ((pa.int64(), [1, 2**53]), (pa.float64(), [0.1, 2.5])),
    "count": ((pa.int32(), [1, None]), (pa.int64(), [2**62 + 1])),
    "note": ((pa.float64(), [None]), (pa.string(), ["007", ""])),
    "tags": ((pa.list_(pa.int32()), [[1], [], None]), (pa.list_(pa.float64()), [[0.5, None]])),
    "price": (
        (pa.decimal128(5, 1), [Decimal("9999.9")]),
        (pa.decimal128(4, 3), [Decimal("1.125")]),
    ),
}


@pytest.fixture(scope="module")
def model():
    return AAMRT(2).fit(pa.table({"spend": [1, 2, 3, 101, 102, 103] * 10}))


@pytest.fixture
def labelled(open_file, model):
    def rows(engine, name="t"):
        source = open_file(None, engine, name)
        table = source.labelled(model._fit.tree.features, model.transform)
        if engine == "local":
            found = pa.concat_tables(table).to_pylist()
        else:
            found = [row.asDict(recursive=True) for row in table.collect()]
        return sorted(({k.lower(): v for k, v in row.items()} for row in found), key=by_id)

    return rows


def by_id(row):
    return row["id"]


def write(path, table, **options):
    path.parent.mkdir(parents=True, exist_ok=True)
    if path.suffix == ".json":
        path.write_text("".join(json.dumps(row) + "\n" for row in table.to_pylist()))
    else:
        (pa.orc if path.suffix == ".orc" else pa.parquet).write_table(table, str(path), **options)


def two_parts(folder, first, second, format="parquet", **options):
    for i, values in enumerate((first, second)):
        table = pa.table({"id": [i], "spend": [1], "x": values})
        write(folder / "t" / f"part{i}.{format}", table, **options)


def scattered(folder, format, seed):
    """Writes a table in parts that differ at random. Returns its rows."""
    rng, rows = random.Random(seed), []
    changes = {n: c for n, c in CHANGES.items() if (n, format) != ("price", "json")}
    keys = dict(zip(("k", "_j"), rng.sample(FOLDER_VALUES, 2), strict=True))
    for part in range(5):
        size = rng.randint(1, 4)
        ids = list(range(len(rows), len(rows) + size))
        columns = {"id": ids, rng.choice(["spend", "Spend"]): rng.choices([1, 103], k=size)}
        for name in changes if part in (0, 4) else rng.sample(list(changes), 3):
            kind, values = changes[name][part > 1]
            columns[name] = pa.array(rng.choices(values, k=size), kind)
        table = pa.table(dict(rng.sample(list(columns.items()), len(columns))))
        depth = rng.choice([1, 2, 2]) if part > 2 else 2
        values = {key: keys[key][part % len(keys[key])] for key in list(keys)[:depth]}
        texts = {
            key: "__HIVE_DEFAULT_PARTITION__" if v is None else quote(str(v), " +é")
            for key, v in values.items()
        }
        place = folder.joinpath(*(f"{key}={text}" for key, text in texts.items()))
        write(place / f"{part} [a].{format}", table)
        if part == 2:
            write(place / f"empty.{format}", table[:0])
        blank = dict.fromkeys([*changes, *keys])
        rows += [blank | {k.lower(): v for k, v in r.items()} | values for r in table.to_pylist()]
    (folder / "_SUCCESS").touch()
    return rows


@pytest.mark.compat
@pytest.mark.parametrize("format", ["parquet", "orc", "json"])
@pytest.mark.slow
def test_a_scattered_table_comes_back_whole(format, engine, labelled, model, tmp_path):
    low, high = model.predict(pa.table({"spend": [1, 103]}))
    for seed in range(8) if engine == "local" else [len(format)]:
        rows = scattered(tmp_path / str(seed), format, f"{format}{seed}")
        expected = [row | {"cluster": low if row["spend"] == 1 else high} for row in rows]
        assert labelled(engine, f"{seed}/k=*" if seed % 2 else str(seed)) == expected


def test_a_large_scattered_table_is_fitted_as_a_small_one(open_file, monkeypatch, tmp_path):
    scattered(tmp_path / "t", "parquet", 0)

    def fitted():
        return AAMRT(2).fit(open_file(None, name="t").for_fit(Settings())).to_json()

    whole = fitted()
    monkeypatch.setattr(local_parts, "_SMALL_CELLS", 1)
    assert fitted() == whole


@pytest.mark.parametrize("format", ["parquet", "json"])
def test_inner_fields_are_added_and_matched_in_any_case(format, engine, labelled, tmp_path):
    first, second = {"a": 1, "in": [{"day": "2024-01-01T00:00:00Z"}]}, {"in": [{"n": 2}], "A": 0.5}
    two_parts(tmp_path, [first], [second], format)
    assert [row["x"] for row in labelled(engine)] == [
        {"a": 1, "in": [{"day": "2024-01-01T00:00:00Z", "n": None}]},
        {"a": 0.5, "in": [{"day": None, "n": 2}]},
    ]


def test_a_date_among_times_is_midnight(engine, labelled, tmp_path):
    two_parts(tmp_path, [date(2024, 3, 1)], [datetime(2024, 3, 2, 4, 5, 6, 7, UTC)])
    assert [row["x"].astimezone(UTC) for row in labelled(engine)] == [
        datetime(2024, 3, 1, tzinfo=UTC),
        datetime(2024, 3, 2, 4, 5, 6, 7, UTC),
    ]


@pytest.mark.parametrize(
    ("first", "second", "format"),
    [
        ([2**53 + 1], [0.5], "parquet"),
        ([[2**53 + 1]], [[0.5]], "json"),
        ([1], ["a"], "orc"),
        ([Decimal(10**37)], [Decimal("0.125")], "parquet"),
    ],
)
def test_what_no_type_holds_is_refused(first, second, format, engine, labelled, tmp_path):
    two_parts(tmp_path, first, second, format)
    with pytest.raises(Exception, match=rf"Column 'x' .*part0\.{format}"):
        labelled(engine)


def test_json_keeps_every_digit(engine, labelled, open_file):
    lines = [
        {"id": 0, "spend": 1, "long": -1, "longer": 10**30 + 1, "mixed": 1},
        {"id": 1, "spend": 1, "long": 2**63 - 1, "longer": 2, "mixed": "a"},
    ]
    open_file("\n".join(map(json.dumps, lines)), name="t.json")
    found = [[r["long"], r["longer"], r["mixed"]] for r in labelled(engine, "t.json")]
    assert found == [[-1, 10**30 + 1, "1"], [2**63 - 1, 2, "a"]]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('{"spend": 1}\n{"Spend": 2}', r"t\.json spells the name 'spend'"),
        (
            '{"spend": 0.5}\n{"spend": 9007199254740993}',
            r"'spend' of .*t\.json holds 9007199254740993",
        ),
    ],
)
def test_json_that_would_change_is_refused(text, message, engine, labelled, tmp_path):
    (tmp_path / "t.json").write_text(text)
    with pytest.raises(Exception, match=f"(?i){message}"):
        labelled(engine, "t.json")


def test_a_files_own_column_stands_before_its_folder(engine, labelled, tmp_path):
    write(tmp_path / "t/m=01/a.parquet", pa.table({"id": [0], "spend": [1], "m": [1]}))
    write(tmp_path / "t/m=02/a.parquet", pa.table({"id": [1], "spend": [1]}))
    write(tmp_path / "t/m=03/a.parquet", pa.table({"id": [2, 3], "spend": [1, 1], "m": [3, None]}))
    (tmp_path / "t/m=03/b.parquet").touch()
    assert [row["m"] for row in labelled(engine)] == [1, 2, 3, None]


def test_a_type_that_only_spark_has_is_kept(spark, open_file, tmp_path):
    vectors = spark.range(1).select(array_to_vector(F.array("id")).alias("v"), F.lit(1).alias("n"))
    vectors.write.parquet(str(tmp_path / "t"))
    write(tmp_path / "t/more.parquet", pa.table({"n": [0.5]}))
    assert dict(open_file(None, "spark", "t").stored.dtypes) == {"v": "vector", "n": "double"}


def test_partitions_have_one_type(engine, open_file, tmp_path):
    write(tmp_path / "t/day=2024-01-01/n=7/zip=02134/v=1.5/a.parquet", pa.table({"x": [1]}))
    backend = backend_for(open_file(None, engine, "t").for_fit(Settings()))
    kinds = list(map(backend.type_of, backend.names))
    assert kinds == ["integer", "date", "integer", "string", "float64"]


@pytest.mark.compat
@pytest.mark.parametrize("small_cells", [1, 100])
def test_int96_times_are_instants_of_any_year(small_cells, open_file, monkeypatch, tmp_path):
    times = [datetime(1, 1, 1, tzinfo=UTC), datetime(9999, 12, 31, 23, 59, 59, 999999, UTC)]
    two_parts(tmp_path, times[:1], times[1:], use_deprecated_int96_timestamps=True)
    monkeypatch.setattr(local_parts, "_SMALL_CELLS", small_cells)
    source = open_file(None, name="t")
    assert pa.concat_tables(source.stored)["x"].to_pylist() == times
    assert backend_for(source.for_fit(Settings())).select(["x"])["x"].to_pylist() == times


def test_int96_keeps_nanoseconds_beside_a_column_of_far_times(open_file, tmp_path):
    far = pa.array([datetime(9999, 12, 31, tzinfo=UTC)])
    inner = pa.StructArray.from_arrays([far], ["end"])
    table = pa.table({"fine": pa.array([1001], pa.timestamp("ns", "UTC")), "far": far, "in": inner})
    write(tmp_path / "t.parquet", table, use_deprecated_int96_timestamps=True, store_schema=False)
    assert pa.concat_tables(open_file(None, name="t.parquet").stored).equals(table)


def test_times_that_spark_wrote_are_labelled_alike_by_its_sql(spark, open_file, tmp_path):
    times = spark.range(24, numPartitions=1).selectExpr("id", "timestamp_seconds(id * 3600) AS t")
    times.write.parquet(str(tmp_path / "t"))
    table = open_file(None, name="t").for_fit(Settings())
    model = AAMRT(2, features=["t"]).fit(table)
    in_new_york = times.selectExpr(model.to_sql("spark")).collect()
    assert [row[0] for row in in_new_york] == list(model.predict(table))


MARKS = {
    "Delta": "_delta_log/0.json",
    "Hudi": ".hoodie/hoodie.properties",
    "Iceberg": "metadata/v1.metadata.json",
}


def versioned(folder, kind):
    write(folder / "lake/t/data/a.parquet", pa.table({"x": [1]}))
    mark = folder / "lake/t" / MARKS[kind]
    mark.parent.mkdir()
    mark.write_text("{}")
    return f"lake/t is an? {kind} table.* Give it as table:"


@pytest.mark.parametrize("kind", MARKS)
@pytest.mark.parametrize("name", ["", "t", "t/data", "t/*/*.parquet", "t/data/a.parquet"])
def test_the_files_of_a_versioned_table_are_refused(kind, name, open_file, tmp_path):
    with pytest.raises(AamrtError, match=versioned(tmp_path, kind)):
        open_file(None, name=f"lake/{name}")


@pytest.mark.parametrize("kind", MARKS)
def test_also_where_only_spark_can_see_them(kind, spark, open_file, monkeypatch, tmp_path):
    monkeypatch.setattr(Location, "matches", lambda _: [])
    with pytest.raises(AamrtError, match=versioned(tmp_path, kind)):
        open_file(None, "spark", "lake/t/data", format="parquet")
