"""What users hold: the estimators, and the fitted `Model` and `Predictor`."""

import os
from typing import Any

from aamrt_spark.api.fitted import read_fit
from aamrt_spark.api.model import Model
from aamrt_spark.api.predictor import Predictor
from aamrt_spark.io.model_file import read_model_file
from aamrt_spark.io.writing.atomic import local_path
from aamrt_spark.model.fit import Fit

__all__ = ["Model", "Predictor", "load_model", "model_from_json", "model_of"]


def model_of(fit: Fit) -> Model | Predictor:
    return Model(fit) if fit.task == "clusters" else Predictor(fit)


def model_from_json(text: str | bytes) -> Model | Predictor:
    return model_of(read_fit(text))


def load_model(path: str | os.PathLike[str]) -> Any:
    """Read a saved `Model` or `Predictor`. Needs no Spark, and runs nothing in the file."""
    return model_from_json(read_model_file(local_path(path)))
