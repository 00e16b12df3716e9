"""What users hold: the estimators, and the fitted `Model` and `Predictor`."""

import os
from typing import Any

from aamrt_spark.api.fitted import read_fit
from aamrt_spark.api.model import Model
from aamrt_spark.api.predictor import Predictor
from aamrt_spark.io.documents.local import read_model_file
from aamrt_spark.io.writing.atomic import local_path
from aamrt_spark.model.errors import AamrtError
from aamrt_spark.model.fit import Fit

__all__ = ["Model", "Predictor", "load_model", "model_from_json", "model_of"]


def model_of(fit: Fit) -> Model | Predictor:
    return Model(fit) if fit.task == "clusters" else Predictor(fit)


def model_from_json(text: str | bytes) -> Model | Predictor:
    return model_of(read_fit(text))


def load_model(path: str | os.PathLike[str]) -> Any:
    """Read a saved `Model` or `Predictor`, or that of a fit's folder. Runs nothing in the file."""
    from aamrt_spark.api.folder import MODEL_FILE  # which needs the models

    file = local_path(path)
    return model_from_json(read_model_file(file / MODEL_FILE if file.is_dir() else file))


def model_given(given: Any, keyword: str) -> Model | Predictor | None:
    """An argument that is a model, a model's path or None."""
    if isinstance(given, Model | Predictor | None):
        return given
    advice = f"{keyword} must be a Model, or the path of one"
    if not isinstance(given, str | os.PathLike):
        raise AamrtError(f"{advice}, not {type(given).__name__}.")
    try:
        return load_model(given)
    except FileNotFoundError as error:
        raise AamrtError(f"{advice}, and there is no file at {error.filename}.") from None
