"""Each feature's bins, and turning a set of bins back into a split.

Missing values go in the last bin, which has the same number for every feature.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import ClassVar

import numpy as np
import pyarrow as pa

from aamrt_spark.binning.rounding import n_digits, roundest
from aamrt_spark.model.columns import Column, value_of_key
from aamrt_spark.model.features import Feature
from aamrt_spark.model.scores import extent
from aamrt_spark.model.tree import CategorySplit, Split, ThresholdSplit


@dataclass(frozen=True, eq=False)
class ThresholdBins:
    """Bin i holds `edges[i - 1] < x <= edges[i]`. `template` is an empty column of the type.

    A cut on it must gain the share `margin` more than the best on any feature that has none.
    """

    feature: Feature
    edges: np.ndarray
    template: pa.Array
    margin: float = 0.0

    @property
    def n_bins(self) -> int:
        return len(self.edges) + 1

    def centre_cut(self, left: np.ndarray, occupied: np.ndarray) -> np.ndarray:
        """The same cut, moved to the middle of its empty bins, to leave a margin for new rows."""
        on_right = np.flatnonzero((occupied & ~left)[: self.n_bins])
        first = int(left[: self.n_bins].sum()) - 1
        last = on_right[0] - 1 if len(on_right) else len(left) - 2
        if len(on_right) and last > first:
            # The occupied bins' outer edges, since their inner ones may reach far into the gap.
            around = np.arange(first - 1, last + 2).clip(0, len(self.edges) - 1)
            low, *inner, high = self.column.unpack(self.edges[around])
            last = first + np.argmin([abs(edge / 2 - low / 4 - high / 4) for edge in inner])
        return np.append(np.arange(len(left) - 1) <= last, left[-1])

    def roundest_cut(self, left: np.ndarray, choices: np.ndarray) -> np.ndarray:
        """The cut after that one of the bins `choices` whose edge has the fewest digits."""
        edges = self.column.unpack(self.edges[choices])
        digits = np.array([n_digits(edge, self.feature.type) for edge in edges])
        shortest = choices[digits == digits.min()]
        last = shortest[np.abs(shortest - choices.mean()).argmin()]
        return np.append(np.arange(len(left) - 1) <= last, left[-1])

    def split(self, left: np.ndarray, occupied: np.ndarray, missing_goes_left: bool) -> Split:
        """The threshold goes in the middle of the empty bins between the two sides."""
        left, occupied = left[: self.n_bins], occupied[: self.n_bins]
        on_right = np.flatnonzero(occupied & ~left)
        if len(on_right) == 0:
            return ThresholdSplit(self.feature, None, False)
        column = self.column
        last_left = np.flatnonzero(occupied & left).max(initial=-1)
        if last_left < 0:  # only missing rows go left
            last_left = on_right[0] - 1
        low, high = column.unpack(self.edges[[last_left, on_right[0] - 1]])
        key = roundest(low, high if column.is_float else high + 1, self.feature.type)
        threshold = value_of_key(key, self.feature, column.scale)
        return ThresholdSplit(self.feature, threshold, missing_goes_left)

    @cached_property
    def column(self) -> Column:
        return Column(self.feature, self.template)


def score_bins(score: Feature, margin: float = 0.0) -> ThresholdBins:
    """A bin for each total, after an empty one for any threshold below them all."""
    least, most = extent(score)
    return ThresholdBins(score, np.arange(least - 1, most), pa.nulls(0, pa.int64()), margin)


@dataclass(frozen=True, eq=False)
class CategoryBins:
    """A bin per category or level. Pooled categories share the bin, and so the route, of NULL."""

    feature: Feature
    margin: ClassVar[float] = 0.0

    @property
    def n_bins(self) -> int:
        return len(self.feature.categories)

    def split(self, left: np.ndarray, occupied: np.ndarray, missing_goes_left: bool) -> Split:
        listed = left[: self.n_bins] != missing_goes_left
        if self.feature.kind == "nominal":
            listed &= occupied[: self.n_bins]
        categories = tuple(self.feature.categories[i] for i in np.flatnonzero(listed))
        return CategorySplit(self.feature, categories, missing_goes_left)


Bins = ThresholdBins | CategoryBins
