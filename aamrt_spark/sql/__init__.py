"""A tree as SQL that labels rows exactly as the model does. Imports only `model`."""

from aamrt_spark.sql.dialects import DIALECTS
from aamrt_spark.sql.forms import render

__all__ = ["DIALECTS", "render"]
