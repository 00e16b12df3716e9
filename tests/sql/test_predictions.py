"""No engine's prediction differs from `model.predict`, in any bit."""

import warnings

import numpy as np
import pyarrow as pa
import pytest
import sqlglot

from aamrt_spark import CART, MRT, AamrtError, GradientBoosting, RandomForest
from aamrt_spark.sql import DIALECTS
from tests.sql import samples as s


@pytest.fixture(scope="module")
def table():
    rng, table = np.random.default_rng(0), s.table_of(s.pick("price", "born", "word"), 200)
    x = rng.normal(size=200)
    for name, values in {
        "x": np.where(rng.random(200) < 0.1, np.nan, x),
        "amount": 1e6 + 37.1 * x + rng.normal(size=200),
        "kind": np.array(["O'Brien", "a\\b", "{{ x }}"])[np.digitize(x, [-0.3, 0.4])],
        "code": np.digitize(x + rng.normal(size=200), [0]) - 1,
    }.items():
        table = table.append_column(name, pa.array(values))
    return table


@pytest.fixture(scope="module")
def forest(table):
    return RandomForest(CART("amount", features=["price", "x"], max_leaves=16)).fit(table)


@pytest.fixture(scope="module")
def models(table):
    given = {"features": ["price", "born", "word", "x"], "n_leaves": 5}
    amount, kind = CART("amount", **given), CART("kind", **given)
    estimators = [
        amount,
        kind,
        CART("amount", **given | {"n_leaves": 1}),
        GradientBoosting(amount, n_trees=7),
        RandomForest(amount, n_trees=6),
        RandomForest(kind, n_trees=4),
        RandomForest(CART("code", criterion="gini", **given), n_trees=4),
    ]
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        return [estimator.fit(table) for estimator in estimators]


def test_trees_and_ensembles(engine, models, table):
    for model, predicted in zip(models, engine.labels(models, table), strict=True):
        assert predicted == model.predict(table).tolist()


def test_their_check_queries_find_nothing(engine, models):
    for model in models[1::2]:
        assert engine.run(model.to_sql(engine.dialect, form="check")) == []


@pytest.mark.slow
def test_a_forest_of_the_default_size(database, forest, table):
    assert database.labels([forest], table) == [forest.predict(table).tolist()]


@pytest.mark.compat
def test_several_targets_and_probabilities(engine, table):
    model = MRT(["amount", "code"], nominal=["code"], features=["x"], n_leaves=3).fit(table)
    table = table.select(["row_id", "x"])
    engine.load("scored", table)
    query = model.to_sql(engine.dialect, form="select", table="scored", probabilities=True)
    expected = model.transform(table, probabilities=True)
    assert expected.column_names[2:] == [
        f"prediction_{name}" for name in ("amount", "code", "code_-1", "code_0")
    ]
    rows = [tuple(row.values())[2:] for row in expected.to_pylist()]
    assert [row[2:] for row in sorted(engine.run(query))] == rows


def test_the_rows_of_one_class(database, models, table):
    database.load("scored", table)
    condition = models[1].to_sql(database.dialect, form="where", cluster="O'Brien")
    found = sorted(row[0] for row in database.run(f"SELECT row_id FROM scored WHERE {condition}"))
    assert found == np.flatnonzero(models[1].predict(table) == "O'Brien").tolist()
    with pytest.raises(AamrtError, match="as_clusters"):
        models[0].to_sql(form="where", cluster=0)


@pytest.mark.parametrize("dialect", DIALECTS)
def test_every_dialect_parses(dialect, table):
    given = {"features": ["price", "x"], "n_leaves": 3}
    for target in ("amount", "code", "kind"):
        model = RandomForest(CART(target, **given), n_trees=3).fit(table)
        query = model.to_sql(dialect, form="select", table="t")
        assert sqlglot.parse_one(query, read={"sqlserver": "tsql"}.get(dialect, dialect)).selects


def test_spark_transform_and_single_rows(connect, spark, models, table):
    frame = connect("spark").frame(table)
    for model in models:
        expected = model.predict(table).tolist()
        rows = sorted(model.transform(frame).select("row_id", "prediction").collect())
        assert [row.prediction for row in rows] == expected
        assert [model.predict_one(row) for row in table.to_pylist()] == expected
