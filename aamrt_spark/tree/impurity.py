"""The criteria of a classification tree. Runs on the driver.

As in CART, impurity chooses the splits, while pruning counts the rows that are misclassified.
"""

from collections.abc import Sequence

import numpy as np
from scipy.special import xlogy

from aamrt_spark.model.targets import Target
from aamrt_spark.stats.encoding import Encoding
from aamrt_spark.stats.results import Moments
from aamrt_spark.tree.criterion import SquaredError


class Impurity(SquaredError):
    """The encoding has one nominal target, so its channels' sums are the classes' weights."""

    def __init__(self, encoding: Encoding, targets: Sequence[Target], name: str) -> None:
        super().__init__(encoding, targets)
        self._impurity = {"gini": _gini, "entropy": _entropy}.get(name, _misclassified)

    def error(self, moments: Moments) -> float:
        return max(0.0, float(self._impurity(moments.sums[self.encoding.channels])))

    def risk(self, moments: Moments) -> float:
        return float(_misclassified(moments.sums[self.encoding.channels]))

    def held_out_risk(self, fitted: Moments, held_out: Moments) -> float:
        counts = held_out.sums[self.encoding.channels]
        return float(counts.sum() - counts[fitted.sums[self.encoding.channels].argmax()])

    def gains(self, left: np.ndarray, total: np.ndarray) -> np.ndarray:
        left, total = left[..., self.encoding.channels], total[self.encoding.channels]
        # Subtracting weighted sums can leave a rounding error below 0.
        sides = (self._impurity(side.clip(0)) for side in (left, total - left))
        return self._impurity(total.clip(0)) - sum(sides)


def _gini(counts: np.ndarray) -> np.ndarray:
    weight = np.einsum("...i->...", counts)
    squares = np.einsum("...i,...i->...", counts, counts)
    return (weight * weight - squares) / np.maximum(weight, np.finfo(float).tiny)


def _entropy(counts: np.ndarray) -> np.ndarray:
    weight = counts.sum(axis=-1)
    return xlogy(weight, weight) - xlogy(counts, counts).sum(axis=-1)


def _misclassified(counts: np.ndarray) -> np.ndarray:
    return counts.sum(axis=-1) - counts.max(axis=-1)
