"""Clustering whose result is a small decision tree, and so a SQL CASE."""

from aamrt_spark.estimator import AAMRT
from aamrt_spark.evaluate import evaluate_labels
from aamrt_spark.model.errors import AamrtError, AamrtWarning
from aamrt_spark.result import Model, load_model

__all__ = ["AAMRT", "AamrtError", "AamrtWarning", "Model", "evaluate_labels", "load_model"]
