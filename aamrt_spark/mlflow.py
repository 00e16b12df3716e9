"""Logging a model to MLflow. Needs the `mlflow` extra.

Logged models name this module as their loader, so it keeps its name.
"""

import re
import tempfile
from contextlib import nullcontext, suppress
from decimal import Decimal
from importlib.metadata import version
from inspect import signature
from pathlib import Path
from typing import Any

import mlflow
import pandas as pd
from mlflow.models import ModelSignature
from mlflow.types import ColSpec, Schema

from aamrt_spark.api import Model, Predictor, load_model
from aamrt_spark.model.clusters import CLUSTER_COLUMN
from aamrt_spark.model.contributions import explained
from aamrt_spark.model.features import TIME_TYPES, Feature
from aamrt_spark.model.fit import Fit
from aamrt_spark.model.scoring import Scorer
from aamrt_spark.model.tree import ROOT, features_of

__all__ = ["log_model"]

_TYPES = {
    "integer": "long", "float32": "float", "float64": "double", "decimal": "double",
    "boolean": "boolean", "string": "string", **dict.fromkeys(TIME_TYPES, "datetime"),
}  # fmt: skip
_NAME = "model"
_NAME_COLUMN = "cluster_name"
_SCORING_NEEDS = ("duckdb", "numpy", "pandas", "pyarrow", "scipy", "PyYAML")
_LONGEST_PARAMETER = 500  # in some stores; the model's file has every setting whole
_KEEPS_INDEX = (3, 19)  # earlier releases may renumber the rows of a column of any type
_ISO_TIME = r"\d{4}-\d\d-\d\d([T ].*)?"


def log_model(
    model: Model | Predictor,
    table: Any = None,
    *,
    name: str = _NAME,
    dialect: str = "spark",
    registered_model_name: str | None = None,
) -> Any:
    """Log the settings, metrics, report, SQL and a pyfunc model, to the active run or a new one.

    A `table` adds its profile to a clustering's report. Returns MLflow's `ModelInfo`.
    """
    fit, rules = model._fit, model.to_sql(dialect)
    report = model.to_html(table) if isinstance(model, Model) else model.to_html()
    prefix = "" if name == _NAME else f"{name}."  # so that a run can hold several models
    known = signature(mlflow.pyfunc.log_model).parameters  # MLflow has renamed two of them
    options: dict[str, Any] = {
        "name" if "name" in known else "artifact_path": name,
        # The package is on no index.
        "code_paths" if "code_paths" in known else "code_path": [str(Path(__file__).parent)],
    }
    with (
        nullcontext() if mlflow.active_run() else mlflow.start_run(),
        tempfile.TemporaryDirectory() as folder,
    ):
        mlflow.log_params(
            {prefix + k: str(v)[:_LONGEST_PARAMETER] for k, v in fit.settings.items()}
        )
        mlflow.log_metrics({prefix + k: v for k, v in _metrics(model).items()})
        mlflow.log_text(report, prefix + "report.html")
        mlflow.log_text(rules + "\n", prefix + "rules.sql")
        model.save(path := Path(folder, "model.json"))
        return mlflow.pyfunc.log_model(
            loader_module=__name__,
            data_path=str(path),
            registered_model_name=registered_model_name,
            pip_requirements=[f"{need}=={version(need)}" for need in _SCORING_NEEDS],
            signature=ModelSignature(_inputs(fit), _outputs(fit)),
            **options,
        )


def _metrics(model: Model | Predictor) -> dict[str, float]:
    metrics = {
        "n_rows": model._fit.tree.nodes[ROOT].n_rows,
        "n_leaves": model.n_leaves,
        "error": model.error,
        "explained": explained(model._fit),
        "oob_error": model.oob_error,
        "scans": model.scans,
    }
    if isinstance(model, Model):
        metrics |= {"n_clusters": model.n_clusters, "has_structure": model.has_structure}
    return {name: float(value) for name, value in metrics.items() if value is not None}


def _needed(fit: Fit) -> list[Feature]:
    return list(features_of(fit.trees) or fit.features[:1])


def _inputs(fit: Fit) -> Schema | None:
    """No types if that can be helped: each of MLflow's refuses something that `predict` accepts."""
    any_type = getattr(mlflow.types.schema, "AnyType", None)
    release = tuple(map(int, re.findall(r"\d+", mlflow.__version__)[:2]))
    is_required = mlflow.get_registry_uri().startswith("databricks-uc")  # by Unity Catalog
    if any_type and (is_required or release >= _KEEPS_INDEX):
        return Schema([ColSpec(any_type(), feature.name) for feature in _needed(fit)])
    if not is_required:
        return None

    def declared(feature: Feature) -> str:
        has_gaps = feature.type == "integer" and fit.missing_shares[feature.name]
        return "double" if has_gaps else _TYPES[feature.type]  # its integers cannot be NULL

    return Schema([ColSpec(declared(feature), feature.name) for feature in _needed(fit)])


def _outputs(fit: Fit) -> Schema:
    if fit.task == "clusters":
        return Schema([ColSpec("long", CLUSTER_COLUMN), ColSpec("string", _NAME_COLUMN)])
    columns = Scorer(fit).columns().items()
    return Schema([ColSpec(_TYPES[o.type].replace("float", "double"), n) for n, o in columns])


class _Served:
    def __init__(self, model: Model | Predictor) -> None:
        self._model = model

    def predict(self, table: pd.DataFrame, params: Any = None) -> pd.DataFrame:
        model = self._model
        table = _as_sent(table, _needed(model._fit))
        if isinstance(model, Model):
            labels = pd.Series(model.predict(table), table.index)
            return pd.DataFrame(
                {CLUSTER_COLUMN: labels, _NAME_COLUMN: labels.map(model._fit.named)}
            )
        return model.transform(table).iloc[:, len(table.columns) :]


def _as_sent(rows: Any, features: list[Feature]) -> pd.DataFrame:
    """The rows with the names and types that they lost on the way."""
    is_one_row = isinstance(rows, dict) and all(map(pd.api.types.is_scalar, rows.values()))
    table = pd.DataFrame([rows] if is_one_row else rows).copy(deep=False)
    if list(map(str, table.columns)) == list(map(str, range(len(features)))):  # from spark_udf
        table.columns = [feature.name for feature in features]
    for feature in features:
        if list(table.columns).count(feature.name) == 1:
            table[feature.name] = _from_json(table[feature.name], feature)
    return table


def _from_json(column: pd.Series, feature: Feature) -> pd.Series:
    """JSON carries times and decimals as text. Any other text is left for the model to judge."""
    if feature.type not in (*TIME_TYPES, "decimal") or pd.api.types.infer_dtype(column) != "string":
        return column
    with suppress(ValueError, ArithmeticError):
        if feature.type == "decimal":
            return column.map(Decimal, na_action="ignore")
        if column.dropna().str.fullmatch(_ISO_TIME).all():
            return pd.to_datetime(column.map(pd.Timestamp, na_action="ignore"), utc=True)
    return column


def _load_pyfunc(path: str) -> _Served:
    return _Served(load_model(path))
