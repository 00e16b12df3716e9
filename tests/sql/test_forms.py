"""Every form, executed, gives the model's labels."""

import numpy as np
import pyarrow as pa
import pytest

from aamrt_spark.model.tree import CategorySplit, ThresholdSplit
from tests.sql import samples as s

NAMES = ["O'Brien's", "a\\", "${x} {{ y }}", "two\nlines -- é", "Plain"]


@pytest.fixture(scope="module")
def table():
    return s.table_of(s.pick("single", "whole", "word", "flag", "born", "price"))


@pytest.fixture(scope="module")
def model(table):
    samples = s.pick(*table.column_names[1:])
    return s.model_of(s.random_tree(samples, table, 24, seed=1, n_clusters=len(NAMES)), NAMES)


def names_of(model, table):
    return [NAMES[cluster] for cluster in model.predict(table)]


def test_select_keeps_the_columns_and_adds_the_label(engine, model, table):
    engine.load("customers", table)
    sql = model.to_sql(engine.dialect, form="select", table="customers", comments=True)
    rows = sorted(engine.run(sql), key=lambda row: row[0])
    assert {len(row) for row in rows} == {table.num_columns + 1}
    assert [row[-1] for row in rows] == model.predict(table).tolist()


def test_view_with_names(engine, model, table):
    source = engine.store("viewed", table)
    options = {"table": source, "view": "segments", "column": "order", "labels": "names"}
    engine.run(model.to_sql(engine.dialect, form="view", **options))
    assert engine.columns([engine.name("order")], "segments") == [names_of(model, table)]
    engine.run("DROP VIEW segments")


# Spark can update only tables in formats such as Delta, which it does not ship.
def test_update(database, model, table):
    target = database.store("updated", table.append_column("cluster", [[-1] * table.num_rows]))
    database.run(model.to_sql(database.dialect, form="update", table=target, comments=True))
    assert database.columns(["cluster"], target) == [model.predict(table).tolist()]


def test_where_picks_one_cluster_and_joins_with_and(engine, model, table):
    engine.load("customers", table)
    wanted = [0, 1, 2, *NAMES[3:]]
    queries = [
        f"SELECT row_id, {position} FROM customers WHERE row_id > 9 AND\n"
        + model.to_sql(engine.dialect, form="where", cluster=cluster, comments=True)
        for position, cluster in enumerate(wanted)
    ]
    rows = engine.run("\nUNION ALL ".join(queries))
    assert sorted(rows) == list(enumerate(model.predict(table)))[10:]


def test_where_on_random_trees(database):
    samples = s.samples_for(database)
    table = s.table_of(samples)
    database.load("customers", table)
    for model in map(s.model_of, s.random_trees(samples, table)):
        rows = database.run(
            "\nUNION ALL ".join(
                f"SELECT row_id, {cluster} FROM customers WHERE "
                + model.to_sql(database.dialect, form="where", cluster=cluster)
                for cluster in range(model.n_clusters)
            )
        )
        assert sorted(rows) == list(enumerate(model.predict(table)))


@pytest.mark.parametrize("n_leaves", [200, 512])
@pytest.mark.slow
def test_where_for_a_cluster_of_many_leaves(database, n_leaves):
    tree, table = s.large_tree(n_leaves, n_clusters=2)
    model = s.model_of(tree)
    database.load("customers", table)
    condition = model.to_sql(database.dialect, form="where", cluster=1)
    rows = database.run(f"SELECT row_id FROM customers WHERE {condition}")
    assert sorted(row_id for (row_id,) in rows) == np.flatnonzero(model.predict(table)).tolist()


def test_renamed_and_qualified_columns_in_a_join(engine, model, table):
    rename = {"word": "Home Town", "price": "${cost}"}
    engine.load("customers", table.rename_columns([rename.get(n, n) for n in table.column_names]))
    case = model.to_sql(engine.dialect, rename=rename, qualifier="c")
    join = "customers c JOIN customers d ON c.row_id = d.row_id"
    rows = engine.run(f"SELECT c.row_id, {case} FROM {join}")
    assert sorted(rows) == list(enumerate(model.predict(table)))


def test_exact_text_changes_no_label(engine):
    samples = s.pick("word")
    model, table = s.model_of(s.ladder(samples[0], True)), s.table_of(samples, 60)
    assert engine.labels([model], table, exact_text=True) == [model.predict(table).tolist()]


@pytest.mark.parametrize(
    ("name", "column_type"),
    [
        ("duckdb", "TEXT COLLATE NOCASE"),
        ("sqlite", "TEXT COLLATE NOCASE"),
        ("mysql", "VARCHAR(9) CHARACTER SET latin1"),
    ],
)
def test_exact_text_overrides_a_case_blind_column(connect, name, column_type):
    engine = connect(name)
    engine.run(f"CREATE TABLE blind (row_id INTEGER, word {column_type})")
    engine.run("INSERT INTO blind VALUES (0, 'gold'), (1, 'Gold')")
    model = s.model_of(s.tree_of({1: CategorySplit(s.SAMPLES["word"].feature, ("gold",), False)}))
    cases = [model.to_sql(name, exact_text=exact) for exact in (True, False)]
    assert engine.columns(cases, "blind") == [[0, 1], [0, 0]]
    engine.run("DROP TABLE blind")


def test_name_case_finds_a_column_that_postgres_folded(connect):
    engine, age = connect("postgres"), s.ordered("Age", pa.int64(), [40])
    model = s.model_of(s.tree_of({1: ThresholdSplit(age.feature, 40, False)}))
    table = pa.table({"row_id": [0, 1], "age": [40, 41]})
    assert engine.labels([model], table, name_case="lower") == [[0, 1]]
