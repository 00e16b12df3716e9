"""Rules on the elements of an array."""

import pyarrow as pa
import pytest
import sqlglot
from sqlglot import exp

from aamrt_spark import AamrtWarning
from aamrt_spark.model.elements import Element
from aamrt_spark.model.tree import ThresholdSplit
from aamrt_spark.sql import render
from tests.sql import samples as s

FIRST, SECOND = (s.ordered(f"emb_{i}", pa.float64(), [0.1]).feature for i in range(2))
TREE = s.tree_of({1: ThresholdSplit(FIRST, 0.1, False), 3: ThresholdSplit(SECOND, 1.0, True)})
ELEMENTS = {f"emb_{i}": Element("emb", i) for i in range(2)}
# As a 32-bit float, 0.1 is above the threshold.
ARRAYS = [["0", "5"], ["5", "0"], ["5", "5"], ["0.1", "5"], [None, "5"], ["NaN", "NaN"], None]
FLAT = pa.table(
    {
        f"emb_{i}": pa.array([row and row[i] for row in ARRAYS]).cast(pa.float32()).cast("float64")
        for i in range(2)
    }
)
SPELLINGS = {
    "duckdb": ("[{}]", "CAST({} AS FLOAT)", "NULL"),
    "postgres": ("ARRAY[{}]", "CAST({} AS REAL)", "NULL"),
    "trino": ("ARRAY[{}]", "CAST({} AS REAL)", "NULL"),
    "clickhouse": ("[{}]", "CAST({} AS Nullable(Float32))", "[]"),
    "spark": ("array({})", "CAST({} AS FLOAT)", "NULL"),
}


@pytest.mark.compat
@pytest.mark.parametrize(
    "name", [pytest.param(n, marks=[pytest.mark.spark] * (n == "spark")) for n in SPELLINGS]
)
def test_elements_are_read_from_the_array_and_not_from_a_column_of_their_name(connect, name):
    array, number, absent = SPELLINGS[name]

    def written(row):
        return array.format(", ".join(number.format(repr(v) if v else "NULL") for v in row))

    rows = " UNION ALL ".join(
        f"SELECT {i} AS row_id, 9 AS emb_0, {written(row) if row else absent} AS stored"
        for i, row in enumerate(ARRAYS)
    )
    sql = render(TREE, name, elements=ELEMENTS, rename={"emb": "stored"}, qualifier="r")
    expected = s.model_of(TREE).predict(FLAT).tolist()
    assert len(set(expected)) == 3
    assert connect(name).columns([sql], f"({rows}) r") == [expected]


@pytest.mark.parametrize("dialect", ["databricks", "snowflake", "bigquery", "redshift"])
def test_these_count_from_zero(dialect):
    sql = render(TREE, dialect, elements=ELEMENTS, form="where", cluster=0)
    element = sqlglot.parse_one(sql, read=dialect).find(exp.Bracket)
    assert (element.this.name, element.expressions[0].name) == ("emb", "0")


def test_a_plain_column_stays_one_and_a_renamed_element_becomes_one():
    plain = render(TREE, "duckdb")
    assert "emb_0 <= 0.1" in plain
    assert render(TREE, "duckdb", elements=ELEMENTS, rename={n: n for n in ELEMENTS}) == plain
    assert render(TREE, "duckdb", elements=ELEMENTS, form="check") == render(
        TREE, "duckdb", form="check"
    )


@pytest.mark.parametrize("dialect", ["sqlite", "mysql", "sqlserver", "oracle"])
def test_an_engine_without_arrays_needs_columns(dialect):
    with pytest.warns(AamrtWarning, match="column 'emb'.* no arrays.*element 0.* as 'emb_0'"):
        assert render(TREE, dialect, elements=ELEMENTS) == render(TREE, dialect)


def test_only_spark_reads_vectors():
    vectors = {name: Element("emb", e.position, True) for name, e in ELEMENTS.items()}
    with pytest.warns(AamrtWarning, match="vector_to_array"):
        assert render(TREE, "trino", elements=vectors) == render(TREE, "trino", elements=ELEMENTS)
