"""A tree as SQL that labels rows exactly as the model does. Imports only `model`."""

from aamrt_spark.sql.clusters import render
from aamrt_spark.sql.dialects import DIALECTS
from aamrt_spark.sql.predictions import render_predictions

__all__ = ["DIALECTS", "render", "render_predictions"]
