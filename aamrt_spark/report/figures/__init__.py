"""Plots, drawn without pyplot so that they need no screen and leave no global state."""

from aamrt_spark.report.figures.charts import heatmap, importance, size_curve, sizes
from aamrt_spark.report.figures.gains import gains
from aamrt_spark.report.figures.outline import tree
from aamrt_spark.report.figures.plane import plane

__all__ = ["gains", "heatmap", "importance", "plane", "size_curve", "sizes", "tree"]
