"""Clustering whose result is a small decision tree, and so a SQL CASE."""

from typing import TYPE_CHECKING, Any

from aamrt_spark.api import Model, Predictor, load_model
from aamrt_spark.api.estimators import AAMRT, CART, MRT, GradientBoosting, RandomForest, Segmenter
from aamrt_spark.api.events import from_events
from aamrt_spark.api.fitting import evaluate_labels, explain_labels, select_variables
from aamrt_spark.api.reading import read_table
from aamrt_spark.events.table import EventTable
from aamrt_spark.model.errors import AamrtError, AamrtWarning

if TYPE_CHECKING:
    from aamrt_spark.backends.database import DatabaseTable, database_table
else:

    def __getattr__(name: str) -> Any:
        """Only those who use a database wait for its import."""
        if name not in ("DatabaseTable", "database_table"):
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        from aamrt_spark.backends import database

        return getattr(database, name)


__all__ = [
    "AAMRT",
    "CART",
    "MRT",
    "AamrtError",
    "AamrtWarning",
    "DatabaseTable",
    "EventTable",
    "GradientBoosting",
    "Model",
    "Predictor",
    "RandomForest",
    "Segmenter",
    "database_table",
    "evaluate_labels",
    "explain_labels",
    "from_events",
    "load_model",
    "read_table",
    "select_variables",
]
