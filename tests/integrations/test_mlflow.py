"""Logging to a real local MLflow store, and loading from it."""

import json
import os
import subprocess
import sys

import pandas as pd
import pytest

from aamrt_spark import AAMRT, CART, RandomForest
from aamrt_spark.datasets import synthetic_customers

os.environ["MLFLOW_DISABLE_TELEMETRY"] = "true"
mlflow = pytest.importorskip("mlflow")

from mlflow.utils.proto_json_utils import dataframe_from_parsed_json  # noqa: E402

from aamrt_spark.mlflow import _inputs, _Served, log_model  # noqa: E402

pytestmark = pytest.mark.slow

TABLE = synthetic_customers(600)


@pytest.fixture(scope="module", autouse=True)
def store(tmp_path_factory):
    folder = tmp_path_factory.mktemp("mlflow")
    mlflow.set_tracking_uri(f"sqlite:///{folder}/mlflow.db")
    mlflow.set_experiment(experiment_id=mlflow.create_experiment("tests", folder.as_uri()))


def test_one_call_logs_everything(tmp_path):
    model = AAMRT(12, search="greedy", weights={"joined": 5, "region": 9, "income": 5}).fit(TABLE)
    assert {"joined", "region", "income"} <= set(model.importance.query("removed > 0").index)
    info = log_model(model, TABLE, dialect="duckdb", registered_model_name="segments")
    run = mlflow.get_run(info.run_id)
    assert (run.info.status, run.data.params["search"]) == ("FINISHED", "greedy")
    assert run.data.metrics["error"] == pytest.approx(model.error)
    artifacts = f"runs:/{info.run_id}"
    assert mlflow.artifacts.load_text(f"{artifacts}/rules.sql") == model.to_sql("duckdb") + "\n"
    assert "churned" in mlflow.artifacts.load_text(f"{artifacts}/report.html")

    served = mlflow.pyfunc.load_model("models:/segments/1")
    assert served.metadata.flavors["python_function"]["loader_module"] == "aamrt_spark.mlflow"
    assert served.metadata.signature.outputs.input_names() == ["cluster", "cluster_name"]
    labelled = served.predict(TABLE)
    assert labelled.cluster.tolist() == model.predict(TABLE).tolist()
    assert labelled.cluster_name.tolist() == model.transform(TABLE, labels="names").cluster.tolist()

    # A new process gets the package from the model's own files, and needs nothing for fitting.
    TABLE.to_parquet(tmp_path / "t")
    script = f"""if True:
        import sys, mlflow, pandas
        sys.modules.update(dict.fromkeys(["sklearn", "duckdb", "matplotlib", "pyspark"]))
        served = mlflow.pyfunc.load_model({info.model_uri!r})
        print(sys.modules["aamrt_spark"].__file__)
        print(served.predict(pandas.read_parquet("t")).cluster.sum())
    """
    environment = os.environ | {"MLFLOW_TRACKING_URI": mlflow.get_tracking_uri()}
    source, total = subprocess.check_output(
        [sys.executable, "-c", script], cwd=tmp_path, env=environment, text=True
    ).split()
    assert "/code/" in source
    assert int(total) == labelled.cluster.sum()


def test_whatever_predict_accepts_is_served_and_a_run_holds_two_models():
    table = TABLE.assign(
        orders=TABLE.orders.astype("Int64").mask(TABLE.age < 25),
        member=TABLE.member.astype(object).mask(TABLE.age > 60, None),
        joined=pd.to_datetime(TABLE.joined).dt.tz_localize("Asia/Tokyo"),
    )
    features = ["orders", "member", "joined", "region", "income"]
    model = AAMRT(24, search="greedy", features=features, weights={"region": 4}).fit(table)
    assert set(model.importance.query("removed > 0").index) == set(features)
    with mlflow.start_run():
        log_model(model.prune(2), name="small")
        served = mlflow.pyfunc.load_model(log_model(model, name="large").model_uri)
    whole = table.dropna().iloc[::-1]
    for rows in (
        table,
        table.astype({"orders": float, "member": "boolean", "region": "category"}),
        whole.astype({"orders": "int64", "member": bool, "income": "int64"}),
        whole.assign(joined=whole.joined.dt.tz_convert("America/Lima")),
    ):
        assert served.predict(rows).cluster.equals(pd.Series(model.predict(rows), rows.index))

    sent = json.loads(table.to_json(orient="records", date_format="iso"))
    received = dataframe_from_parsed_json(sent, "records", served.metadata.get_input_schema())
    assert served.predict(received).cluster.tolist() == model.predict(table).tolist()
    assert served.predict(sent[0]).cluster.tolist() == model.predict(table[:1]).tolist()


@pytest.mark.parametrize("registry", ["databricks", "databricks-uc"])
def test_without_a_type_for_anything_only_unity_catalog_gets_inputs(registry, monkeypatch):
    monkeypatch.setattr(mlflow.types.schema, "AnyType", None, raising=False)
    monkeypatch.setattr(mlflow, "get_registry_uri", lambda: registry)
    model = CART("basket_value", features=["orders"], n_leaves=3).fit(TABLE)
    inputs = _inputs(model._fit)
    assert (inputs and inputs.input_names()) == (["orders"] if "-uc" in registry else None)
    unnamed = TABLE[["orders"]].set_axis(["0"], axis=1)  # as spark_udf then passes them
    assert _Served(model).predict(unnamed).prediction.tolist() == model.predict(TABLE).tolist()


def test_a_served_model_does_not_need_its_outcome():
    model = AAMRT(3, outcome="churned").fit(TABLE)
    served = mlflow.pyfunc.load_model(log_model(model, TABLE).model_uri)
    labelled = served.predict(TABLE.drop(columns="churned"))
    assert labelled.cluster.tolist() == model.predict(TABLE).tolist()


def test_a_predictor_joins_the_active_run():
    model = RandomForest(CART("churned", n_leaves=3), n_trees=3).fit(TABLE)
    with mlflow.start_run() as run:
        info = log_model(model)
        assert mlflow.active_run().info.run_id == info.run_id == run.info.run_id
    predicted = mlflow.pyfunc.load_model(info.model_uri).predict(TABLE).prediction
    assert predicted.tolist() == model.predict(TABLE).tolist()
