"""What only Spark's native labelling meets. test_conformance.py covers the rest."""

import pyarrow as pa
import pytest
from chispa import assert_df_equality

from aamrt_spark.model.errors import AamrtError
from aamrt_spark.model.tree import CategorySplit, ThresholdSplit
from tests.sql import samples as s

pytestmark = pytest.mark.spark


def test_times_scored_as_another_kind_ignore_the_sessions_zone(connect):
    kinds = s.pick("born", "seen", "clock", "batch")
    trees, samples = [], []
    for fitted in kinds:
        for scored in kinds[:3]:
            name = f"x{len(samples)}"
            trees.append(s.ladder(s.renamed(fitted, name), False))
            samples.append(s.renamed(scored, name))
    models, table = [s.model_of(tree) for tree in trees], s.table_of(samples, 20)
    assert connect("transform").labels(models, table) == [m.predict(table).tolist() for m in models]


@pytest.mark.compat
def test_untyped_null_columns_are_missing_values(spark):
    frame = spark.sql("SELECT " + ", ".join(f"NULL AS {name}" for name in s.SAMPLES))
    tree = s.chain(s.SAMPLES.values(), most_cuts=1)
    label = s.model_of(tree).transform(frame).first().cluster
    assert label == s.model_of(tree).predict_one({})


def test_input_columns_stay_and_a_collation_is_ignored(spark):
    collation = "" if spark.version.startswith("3.") else "COLLATE UTF8_LCASE"
    frame = spark.sql(f"SELECT w {collation} AS WORD FROM VALUES ('gold'), ('Gold') AS t (w)")
    tree = s.tree_of({1: CategorySplit(s.SAMPLES["word"].feature, ("gold",), False)})
    labelled = s.model_of(tree).with_names(["it's", "${x}"]).transform(frame, "a.b", labels="names")
    assert [row["a.b"] for row in labelled.collect()] == ["it's", "${x}"]
    assert_df_equality(labelled.select("WORD"), frame)
    exact = s.model_of(tree).to_sql("spark", exact_text=True)
    assert [row[0] for row in frame.selectExpr(exact).collect()] == [0, 1]


@pytest.mark.compat
def test_a_column_of_the_wrong_type_is_named(spark):
    tree = s.tree_of({1: ThresholdSplit(s.ordered("age", pa.int64(), [1]).feature, 1, False)})
    with pytest.raises(AamrtError, match=r"'age' was integer .* here it is bool"):
        s.model_of(tree).transform(spark.sql("SELECT true AS age"))
