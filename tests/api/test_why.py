"""`why`, against `predict_one` and against trying every row that a small table could hold."""

import itertools
import sqlite3
from contextlib import closing
from datetime import date
from decimal import Decimal

import duckdb
import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

from aamrt_spark import AAMRT, AamrtError, Model, Segmenter, database_table, from_events
from aamrt_spark.datasets import synthetic_orders
from aamrt_spark.model.features import Feature, Term
from aamrt_spark.model.scores import score_of
from aamrt_spark.model.tree import CategorySplit, ThresholdSplit
from tests.sql import samples
from tests.tables import GRADES, mixed

pytestmark = pytest.mark.compat
TABLE = mixed(300).assign(customer_id=np.arange(300) + 17800.0)


@pytest.fixture(scope="module")
def model():
    return AAMRT(4, max_leaves=9, ordinal=GRADES, exclude=["customer_id"]).fit(TABLE)


def model_with(splits):
    tree = samples.tree_of(splits)
    return samples.model_of(tree, [f"S{cluster}" for cluster in tree.cluster_ids])


def assert_moves(model, row):
    why = model.why(row)
    assert why.cluster == model.predict_one(row)
    moved = row | why.change.values
    assert model.predict_one(moved) == why.change.cluster != why.cluster
    for name in why.change.values:  # none is needless
        assert model.predict_one(moved | {name: row[name]}) == why.cluster
    return why, moved


def test_the_change_moves_rows_of_every_type_in_random_trees():
    every = list(samples.SAMPLES.values())
    table = samples.table_of(every)
    for tree in samples.random_trees(every, table):
        model = samples.model_of(tree, map(str, tree.cluster_ids))
        whys, moved = zip(*(assert_moves(model, r) for r in table[:15].to_pylist()), strict=True)
        stored = pa.Table.from_pylist(moved, table.schema)  # in 32 bits, or two decimals
        assert model.predict(stored).tolist() == [why.change.cluster for why in whys]


def test_a_fitted_model_with_segments_of_several_rules(model):
    assert model.n_leaves > model.n_clusters
    for row in TABLE[:40].to_dict("records"):
        why, moved = assert_moves(model, row)
        assert isinstance(moved["visits"], int)
        assert why.name == model.cluster_names[why.cluster]
        assert all(
            pd.Series([t.value]).equals(pd.Series([row[t.column]])) or t.value is None
            for t in why.tests
        )
        goal = (why.cluster + 1) % 4
        assert model.predict_one(row | model.why(row, to=goal).change.values) == goal


@pytest.mark.parametrize("scores", [False, {"ab": ["a", "b"], "bcd": ["b", "c", "d"]}])
def test_no_row_in_another_segment_is_nearer(scores):
    rng = np.random.default_rng(0)
    noisy = 2.5 + rng.normal(size=(400, 1)) + rng.normal(size=(400, 4)) * [0.5, 0.8, 1, 2]
    table = pd.DataFrame(noisy.round().clip(1, 4), columns=list("abcd"))  # whole, as floats
    allowed = scores and {"scores": scores, "split_on": [*scores, "a"]}
    model = AAMRT(5, max_leaves=8, **(allowed or {})).fit(table)
    assert len(model.scores) == len(scores or ())
    grid = pd.DataFrame(itertools.product([1.0, 2, 3, 4], repeat=4), columns=list("abcd"))
    labels, deviations = model.predict(grid), table.std(ddof=0).to_numpy()

    def costs(rows, row):
        steps = (np.array(rows) - list(row.values())) / deviations
        return zip((steps != 0).sum(axis=1), (steps**2).sum(axis=1), strict=True)

    for row in grid.sample(20, random_state=0).to_dict("records"):
        own = model.predict_one(row)
        for to in (None, (own + 2) % 5):
            moved = row | model.why(row, to=to).change.values
            assert set(moved.values()) <= {1, 2, 3, 4}
            others = grid[labels != own if to is None else labels == to]
            assert next(costs([list(moved.values())], row)) == pytest.approx(
                min(costs(others, row))
            )


def test_a_score_shows_its_points_and_the_answers_to_change():
    up, down = (
        Term(Feature(name, "integer"), (1, 2), points, 2)
        for name, points in [("q1", (1, 2, 3)), ("q2", (3, 2, 1))]
    )
    model = model_with({1: ThresholdSplit(score_of("calm", [up, down]), 4, True)})
    why = model.why({"q1": 1})
    (test,) = why.tests
    assert (test.column, test.value, test.points) == ("calm", 3, {"q1": 1, "q2": 2})
    assert (why.change.values, why.change.name) == ({"q1": 3}, "S1")
    assert all(part in repr(why) for part in ("1 for q1, 2 for q2", "q1 from 1 to 3", "3 to 5"))


@pytest.mark.parametrize(
    ("feature", "cut", "value", "expected"),
    [
        (Feature("x", "integer", placeholders=(99,)), 98, 5, 100),
        (Feature("x", "integer", placeholders=(-999,)), 7, -999, 8),
        (Feature("x", "float64"), 0.5, 0.0, 1.0),
        (Feature("x", "float64"), 250.0, "$12.75", 250.01),
        (Feature("x", "float64"), 0.0002, 0.0, 0.0003),
        (Feature("x", "decimal"), Decimal(20), Decimal("3.5"), Decimal("20.1")),
        (Feature("x", "date"), date(2024, 2, 29), "2023-01-01", date(2024, 3, 1)),
    ],
)
def test_the_new_value_is_one_that_the_column_could_hold(feature, cut, value, expected):
    why = model_with({1: ThresholdSplit(feature, cut, True)}).why({"x": value})
    assert why.change.values == {"x": expected}
    assert ("stands for a missing value" in repr(why)) == (value == -999)


@pytest.mark.parametrize("values", [(-1, 1), (19970731, 19970801)])
def test_a_flag_flips_and_digits_stay_a_date(values):
    days = pd.date_range("1997-07-20", "1997-08-12").strftime("%Y%m%d").astype(int).tolist()
    table = pd.DataFrame({"x": (values if values[0] < 0 else days) * 30})
    model = Segmenter(2).fit(table).move_cut(2, values[0] + 1, table)
    assert [model.why({"x": x}).change.values["x"] for x in values] == list(values[::-1])


def test_unseen_categories_and_one_segment_are_told():
    town = Feature("town", "string", "nominal", ("Rome", "Oslo"))
    why = model_with({1: CategorySplit(town, ("Rome",), False)}).why({"town": "Mars"})
    assert why.change.values == {"town": "Rome"}
    assert "'Mars', which is new or rare" in repr(why)
    alone = model_with({}).why(TABLE, key=17801)
    assert (alone.cluster, alone.tests, alone.change) == (0, [], None)


def test_every_form_of_a_row_and_of_a_table_gives_the_same(model, tmp_path):
    position = int(TABLE.x0.isna().idxmax())
    key, expected = 17800 + position, model.why(TABLE.to_dict("records")[position])
    one, arrow = TABLE.iloc[[position]], pa.Table.from_pandas(TABLE)
    for row in (TABLE.iloc[position], next(one.itertuples()), one, arrow.slice(position, 1)):
        assert model.why(row) == expected
    TABLE.to_csv(tmp_path / "t.csv", index=False)
    with closing(sqlite3.connect(tmp_path / "t.db")) as connection:
        connection.execute(
            "CREATE TABLE t (x0, x1, visits, region, member boolean, grade, customer_id)"
        )
        TABLE.to_sql("t", connection, index=False, if_exists="append")
    tables = [
        TABLE.set_index("customer_id"), arrow.to_reader(), duckdb.from_arrow(arrow),
        tmp_path / "t.csv", database_table(f"sqlite:///{tmp_path}/t.db", "t"),
    ]  # fmt: skip
    for table in tables:
        assert model.why(table, key=str(key)) == expected


def test_polars(model):
    frame = pytest.importorskip("polars").from_pandas(TABLE)
    expected = model.why(TABLE.iloc[7])
    assert model.why(frame.lazy(), key=17807) == model.why(frame[7]) == expected


def test_spark(spark, model):
    frame = spark.createDataFrame(TABLE[:20].replace({np.nan: None}))
    assert model.why(frame, key="17807") == model.why(frame.take(8)[7]) == model.why(TABLE.iloc[7])


def test_a_key_keeps_its_spelling_and_stays_text():
    model = model_with({1: ThresholdSplit(Feature("x", "integer"), 2, True)})
    ids = ["007", "7", "8.0", "x' OR '1'='1", "9", "9.0"]
    table = pd.DataFrame({"id": ids, "x": range(6)})
    keys = ["007", 7, "8", ids[3], 9.0, "9.0"]
    assert [model.why(table, key=key).row["x"] for key in keys] == list(range(6))
    with pytest.raises(AamrtError, match="No row has '07' in column 'id'"):
        model.why(table, key="07")


def test_in_a_log_the_key_is_the_entity():
    log = synthetic_orders(60)
    customers = from_events(log, entity="customer_id", time="ordered_at", amount="price")
    model = AAMRT(3).fit(customers)
    for given, rows in [(log, customers), *[[customers.at("2025-06-30")] * 2]]:
        row = rows.table.to_dict("records")[5]
        why = model.why(given, key=row["customer_id"])
        assert why == model.why(row)
        assert f"as of {rows.as_of}" in repr(why)


def test_a_customer_is_not_asked_to_change_the_past():
    customers = from_events(synthetic_orders(200), entity="customer_id", time="ordered_at")
    model = AAMRT(4, split_on=["recency_days", "tenure_days"]).fit(customers)
    assert {"recency_days", "tenure_days"} == {f.name for f in model._fit.tree.features}
    for row in customers.table.to_dict("records")[:40]:
        change = assert_moves(model, row)[0].change
        assert change.values.get("tenure_days", row["tenure_days"]) >= row["tenure_days"]


@pytest.mark.parametrize(
    ("table", "keywords", "message"),
    [
        (TABLE, {}, "more than one row. Say which, by its `key`"),
        (TABLE[:0], {}, "has no rows"),
        (TABLE, {"key": "abc"}, "No row has 'abc' in column 'customer_id'"),
        (TABLE, {"key": "n", "on": "Region"}, "More than one row has 'n' in column 'region'"),
        (TABLE, {"key": [1, 2]}, "Ask for each in turn"),
        (TABLE.assign(order_id=1), {"key": 1}, "`on='customer_id'`.*'order_id'"),
        (TABLE.rename(columns={"customer_id": "who"}), {"key": 1}, "No column.*`on='who'`"),
        ({"x0": 1}, {"key": 1}, "this is one row"),
        (17800, {}, "key=17800"),
    ],
)
def test_mistakes(model: Model, table, keywords, message):
    with pytest.raises(AamrtError, match=message):
        model.why(table, **keywords)
