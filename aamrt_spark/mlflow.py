"""Logging a model to MLflow. Needs the `mlflow` extra.

Logged models name this module as their loader, so it keeps its name.
"""

import tempfile
from contextlib import nullcontext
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
from aamrt_spark.model.features import TIME_TYPES
from aamrt_spark.model.fit import Fit
from aamrt_spark.model.scoring import Scorer
from aamrt_spark.model.tree import ROOT, features_of
from aamrt_spark.report.text import explained

__all__ = ["log_model"]

_TYPES = {
    "integer": "long", "float32": "float", "float64": "double", "decimal": "double",
    "boolean": "boolean", "string": "string", **dict.fromkeys(TIME_TYPES, "datetime"),
}  # fmt: skip
_NAME = "model"
_NAME_COLUMN = "cluster_name"
_SCORING_NEEDS = ("numpy", "pandas", "pyarrow", "scipy", "PyYAML")
_LONGEST_PARAMETER = 500  # in some stores; the model's file has every setting whole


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
    # MLflow 3 renamed the argument.
    naming = "name" if "name" in signature(mlflow.pyfunc.log_model).parameters else "artifact_path"
    options: dict[str, Any] = {naming: name, "registered_model_name": registered_model_name}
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
            code_paths=[str(Path(__file__).parent)],  # the package is on no index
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


def _inputs(fit: Fit) -> Schema:
    """The input schema. MLflow's integers and booleans cannot be NULL, so nullable ones widen."""
    lenient = {
        "integer": "double",
        "boolean": getattr(mlflow.types.schema, "AnyType", lambda: "boolean")(),
    }
    missing = fit.missing_shares
    return Schema(
        [
            ColSpec(
                lenient[f.type] if f.type in lenient and missing[f.name] else _TYPES[f.type], f.name
            )
            for f in features_of(fit.trees) or fit.features[:1]
        ]
    )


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
        if isinstance(model, Model):
            labels = pd.Series(model.predict(table), table.index)
            return pd.DataFrame(
                {CLUSTER_COLUMN: labels, _NAME_COLUMN: labels.map(model._fit.named)}
            )
        return model.transform(table).iloc[:, len(table.columns) :]


def _load_pyfunc(path: str) -> _Served:
    return _Served(load_model(path))
