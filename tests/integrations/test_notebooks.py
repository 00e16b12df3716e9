"""Both notebooks run from top to bottom."""

import runpy
from collections import Counter
from pathlib import Path
from types import SimpleNamespace

import pytest

from aamrt_spark import from_events, load_model
from aamrt_spark.datasets import synthetic_orders

NOTEBOOKS = Path(__file__).parents[2] / "notebooks"


def printed(notebook):
    outputs = (output for cell in notebook.cells for output in cell.get("outputs", ()))
    return "".join(output.get("text", "") for output in outputs)


@pytest.mark.slow
def test_the_jupyter_notebook_prints_what_it_has_saved(tmp_path):
    nbclient, nbformat = pytest.importorskip("nbclient"), pytest.importorskip("nbformat")
    notebook = nbformat.read(NOTEBOOKS / "customer_segmentation.ipynb", as_version=4)
    saved = printed(notebook)
    nbclient.execute(notebook, cwd=tmp_path)
    assert "CREATE OR REPLACE VIEW" in saved
    assert printed(notebook) == saved


@pytest.mark.slow
@pytest.mark.compat
@pytest.mark.compiled
def test_the_databricks_notebook_makes_a_view(spark, tmp_path, monkeypatch):
    """Databricks' own widgets and display functions are stood in for, and its log is smaller."""
    monkeypatch.setattr(
        "aamrt_spark.datasets.synthetic_orders", lambda _, **given: synthetic_orders(2000, **given)
    )
    widgets = {
        "table": "spark_catalog.default.shop_orders",
        "view": "spark_catalog.default.shopper_segments",
        "folder": str(tmp_path / "volume"),
        "demo": "yes",
    }

    def declare(name, default, *_):
        widgets.setdefault(name, default)

    shown = []
    provided = {
        "spark": spark,
        "dbutils": SimpleNamespace(
            widgets=SimpleNamespace(text=declare, dropdown=declare, get=widgets.__getitem__)
        ),
        "display": shown.append,
        "displayHTML": shown.append,
    }
    runpy.run_path(str(NOTEBOOKS / "databricks_segmentation.py"), provided)
    model, (report, counts) = load_model(tmp_path / "volume/model.json"), shown
    today = from_events(
        spark.table(widgets["table"]).toPandas(),
        entity="customer_id",
        time="ordered_at",
        amount=["quantity", "price"],
        order="order_id",
        as_of=spark.sql("SELECT current_date()").first()[0],
    )
    expected = Counter(model.cluster_names[cluster] for cluster in model.predict(today))
    assert dict(map(tuple, counts.collect())) == expected
    assert (len(expected), expected.total()) == (model.n_clusters, 2000)
    assert "held-out customers" in report
    assert report == (tmp_path / "volume/report.html").read_text(encoding="utf-8")
