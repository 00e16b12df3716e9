"""How a column's values are spread at a leaf, as far as a model alone can tell.

It knows the bounds of the leaf's rule exactly, and a few quantiles from its baseline.
"""

import math

import numpy as np
import pyarrow as pa

from aamrt_spark.model.baseline import Marks
from aamrt_spark.model.columns import Column
from aamrt_spark.model.features import FLOAT_TYPES, TIME_TYPES, Feature, Value
from aamrt_spark.model.fit import Fit
from aamrt_spark.model.rules import Between, Condition


def marks_of(fit: Fit, node: int, column: str) -> Marks | None:
    marks = fit.baseline.at(node, column)
    is_number = marks and not isinstance(marks.points[0], str)
    return marks.moved(fit.baseline.drift(column)) if marks and is_number else None


def quantiles(fit: Fit, node: int, column: str, levels: np.ndarray) -> np.ndarray:
    """NaNs where the node has no marks."""
    marks = marks_of(fit, node, column)
    return np.interp(levels, marks.shares, marks.points) if marks else levels * math.nan


def ends_of(test: Condition | None) -> tuple[float, float]:
    """As numbers, where the marks would have them."""
    if not isinstance(test, Between):
        return -math.inf, math.inf
    return (
        -math.inf if test.above is None else _point(test.feature, test.above),
        math.inf if test.at_most is None else _point(test.feature, test.at_most),
    )


def _point(feature: Feature, bound: Value) -> float:
    half = 0.0 if feature.type in (*FLOAT_TYPES, "decimal") else 0.5  # between two whole numbers
    if feature.type in TIME_TYPES:
        return float(Column(feature, pa.array([bound])).numbers[0]) + half
    return float(bound) + half  # type: ignore[arg-type]


def distribution(
    fit: Fit, leaf: int, column: str, test: Condition | None
) -> list[tuple[float, float]]:
    """Points from the lower bound of the leaf's `test` to the upper, with its share up to each."""
    (low, high), marks = ends_of(test), marks_of(fit, leaf, column)
    known = zip(marks.points, marks.shares, strict=True) if marks else ()
    return [(low, 0.0), *(mark for mark in known if low < mark[0] < high), (high, 1.0)]


def shares_up_to(points: np.ndarray, known: list[tuple[float, float]]) -> np.ndarray:
    """By a `distribution`. Half of what lies beyond its last point is taken to lie beyond each."""
    xs, ys = np.transpose([mark for mark in known if math.isfinite(mark[0])] or [(math.nan, 0.5)])
    shares = np.interp(points, xs, ys, ys[0] / 2, (1 + ys[-1]) / 2)
    return np.where(np.isinf(points), points > 0, np.nan_to_num(shares, nan=0.5))
