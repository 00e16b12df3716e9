import json
import os
import subprocess

import duckdb
import jinja2
import pytest

from aamrt_spark import Segmenter, from_events
from aamrt_spark.datasets import synthetic_orders
from aamrt_spark.model.errors import AamrtError
from aamrt_spark.model.tree import ThresholdSplit
from aamrt_spark.sql import DIALECTS
from tests.sql import samples as s
from tests.sql.engines import HOW_TO_RUN

WORD = s.renamed(s.SAMPLES["word"], "{{ word }} {% if {# \r\n")


@pytest.fixture(scope="module")
def model():
    """Awkward text as the column's name, its categories and the clusters' names."""
    return s.model_of(s.ladder(WORD, True), [f"<{text}" for text in [*s.AWKWARD_TEXT, "rest"]])


@pytest.mark.parametrize("dialect", DIALECTS)
def test_the_template_renders_to_the_select(dialect):
    sample = s.nominal(WORD.feature.name, WORD.arrow, [text for text in WORD.cuts if text])
    model = s.model_of(s.ladder(sample, True), s.AWKWARD_TEXT)
    template = jinja2.Template(model.to_sql(dialect, form="dbt", table="crm.people", comments=True))
    select = model.to_sql(dialect, form="select", table="crm.people", comments=True)
    assert template.render(source="{}.{}".format) == select


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"form": "dbt", "table": "a.b.c"}, "source_name.table_name, not 'a.b.c'"),
        ({"form": "dbt_schema", "view": "{{ x }}"}, "`view` is '{{ x }}'"),
        ({"form": "dbt_schema", "view": "v", "column": 'a"b'}, "Use only letters"),
    ],
)
def test_names_that_dbt_would_misread_are_refused(model, options, message):
    with pytest.raises(AamrtError, match=message):
        model.to_sql("duckdb", **options)


def test_dbt_build(model, tmp_path):
    dbt = os.environ.get("AAMRT_TEST_DBT") or pytest.skip(f"no dbt; {HOW_TO_RUN}")
    table, orders = s.table_of([WORD]), synthetic_orders(300)
    customers = from_events(orders, entity="customer_id", time="ordered_at", amount="price")
    of_log = Segmenter(n_clusters=3).fit(customers)
    with duckdb.connect(str(tmp_path / "shop.duckdb")) as connection:
        connection.from_arrow(table).create("people")
        connection.from_df(orders).create("orders")
    other = s.model_of(s.tree_of({1: ThresholdSplit(s.SAMPLES["whole"].feature, 0, False)}))
    exports = {
        "by_id": {"table": "shop.people", "comments": True},
        "by_name": {"table": "by_id", "labels": "names", "column": "the group"},
    }
    output = {"type": "duckdb", "path": "shop.duckdb"}
    source = {"name": "shop", "schema": "main", "tables": [{"name": "people"}, {"name": "orders"}]}
    files = {
        "dbt_project.yml": json.dumps({"name": "shop", "profile": "shop"}),
        "profiles.yml": json.dumps({"shop": {"target": "test", "outputs": {"test": output}}}),
        "models/sources.yml": json.dumps({"sources": [source]}),
        "models/of_log.sql": of_log.to_sql(
            "duckdb", form="dbt", table="shop.orders", as_of=customers.as_of
        ),
        "models/of_log.yml": of_log.to_sql("duckdb", form="dbt_schema", view="of_log"),
        # The tests of another model, which must fail.
        "models/stale.sql": model.to_sql("duckdb", form="dbt", table="shop.people"),
        "models/stale.yml": other.to_sql("duckdb", form="dbt_schema", view="stale"),
    }
    for name, options in exports.items():
        for suffix, form in [("sql", "dbt"), ("yml", "dbt_schema")]:
            files[f"models/{name}.{suffix}"] = model.to_sql(
                "duckdb", form=form, view=name, **options
            )
    (tmp_path / "models").mkdir()
    for name, text in files.items():
        (tmp_path / name).write_text(text, encoding="utf-8")

    settings = {"PATH": os.environ["PATH"], "HOME": str(tmp_path), "DO_NOT_TRACK": "1"}
    run = subprocess.run([dbt, "build"], cwd=tmp_path, env=settings, capture_output=True, text=True)
    assert "PASS=11 WARN=0 ERROR=1 SKIP=0" in run.stdout, run.stdout + run.stderr
    results = json.loads((tmp_path / "target/run_results.json").read_text())["results"]
    (failed,) = [result["unique_id"] for result in results if result["status"] == "fail"]
    assert "accepted_values_stale" in failed
    assert "Deprecat" not in run.stdout

    with duckdb.connect(str(tmp_path / "shop.duckdb")) as connection:
        rows = connection.sql('SELECT cluster, "the group" FROM by_name ORDER BY row_id').fetchall()
        found = connection.sql("SELECT customer_id, cluster FROM of_log").fetchall()
    expected = of_log.transform(orders)
    assert dict(found) == dict(zip(expected["customer_id"], expected["cluster"], strict=True))
    names = [*s.AWKWARD_TEXT, "rest"]
    assert rows == [(cluster, f"<{names[cluster]}") for cluster in model.predict(table)]
