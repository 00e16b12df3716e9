"""The estimator and the model as users hold them."""

import re
import subprocess
import sys
from pathlib import Path

import pandas as pd
import pyarrow as pa
import pytest

from aamrt_spark import AAMRT, AamrtError
from tests.tables import GRADES, mixed, splits

pytestmark = pytest.mark.compat


@pytest.fixture(scope="module")
def table():
    return mixed(300)


@pytest.fixture(scope="module")
def model(table):
    return AAMRT(6, ordinal=GRADES).fit(table)


def test_tables_and_single_rows_get_the_same_labels(model, table):
    labels = model.predict(table).tolist()
    assert [model.predict_one(row) for row in table.to_dict("records")] == labels
    arrow = pa.Table.from_pandas(table)
    assert model.transform(arrow)["cluster"].to_pylist() == labels
    assert model.transform(arrow.to_batches()[0])["cluster"].to_pylist() == labels
    assert model.predict(table.iloc[:0]).tolist() == []


def test_transform_keeps_the_table_and_its_index(model, table):
    shuffled = table.sample(frac=1, random_state=0)
    labelled = model.with_names({1: "Savers"}).transform(shuffled, "segment", labels="names")
    pd.testing.assert_frame_equal(labelled.drop(columns="segment"), shuffled)
    assert list(labelled.segment.sort_index() == "Savers") == list(model.predict(table) == 1)
    assert "segment" not in shuffled


def test_column_order_case_and_extras_do_not_matter(model, table):
    other = table.iloc[:, ::-1].rename(columns=str.upper).assign(extra=[{}] * len(table))
    assert model.predict(other).tolist() == model.predict(table).tolist()


def test_mistakes_at_scoring_are_named(model, table):
    used = next(s.feature.name for s in splits(model).values() if s.feature.kind == "quantitative")
    with pytest.raises(AamrtError, match=f"no column '{used}'"):
        model.predict(table.drop(columns=used))
    with pytest.raises(AamrtError, match=f"'{used}' was"):
        model.predict(table.astype({used: bool}))
    with pytest.raises(AamrtError, match="already has a column 'Cluster'"):
        model.transform(table.assign(Cluster=1))
    for names in (["a"], {9: "a"}, {0: "a", 1: "a"}, {0: ""}):
        with pytest.raises(AamrtError):
            model.with_names(names)


def test_the_printed_tree():
    table = pd.DataFrame({"plan": list("aaabbbcc"), "age": [20, 21, None, 60, 61, 62, 61, 62]})
    model = AAMRT(3, weights={"plan": 0.5}).fit(table[["age", "plan"]]).with_names({0: "young"})
    lines = [re.sub(r" +[0-9.]+%", "", line) for line in str(model).splitlines()]
    assert lines[0].startswith("3 clusters of 8 rows")
    assert lines[4:9] == [
        "1) all rows                   8",
        "  2) age <= 50 or missing     3  * cluster 0: young",
        "  3) age > 50                 5",
        "    6) plan in ('a', 'b')     3  * cluster 1: plan: b",
        "    7) plan is 'c'            2  * cluster 2: plan: c",
    ]


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"n_cluster": 3}, "Did you mean 'n_clusters'"),
        ({"n_clusters": 0}, "from 1 to 4096"),
        ({"n_clusters": "silhuette"}, "Did you mean 'silhouette'"),
        ({"n_clusters": 5, "max_leaves": 4}, "too few"),
        ({"scale": {"x": "z"}}, "not known"),
        ({"weights": {"x": -1}}, "from 0"),
        ({"ordinal": {"x": ["a", "a"]}}, "twice"),
    ],
)
def test_wrong_settings_fail_before_any_data(settings, message):
    with pytest.raises(AamrtError, match=message):
        AAMRT(**settings)


def test_executors_and_scoring_import_no_more_than_they_need():
    program = (
        "import sys, aamrt_spark, aamrt_spark.numeric.scan;"
        "import aamrt_spark.numeric.cells;"
        "aamrt_spark.load_model(sys.argv[1]).to_sql();"
        "print([m for m in ('pyspark', 'sklearn', 'duckdb', 'click') if m in sys.modules])"
    )
    saved = Path(__file__).parents[1] / "fixtures/v1/clusters.json"
    assert subprocess.check_output([sys.executable, "-c", program, saved], text=True) == "[]\n"
