"""Summaries of a table that a report shows, beside the model's own statistics."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from aamrt_spark.model.features import Feature
from aamrt_spark.model.fit import Fit
from aamrt_spark.report.traits import Trait, telling


@dataclass(frozen=True, eq=False)
class Total:
    """The sum of a value column in each cluster, masked where it rests on only a few rows."""

    feature: Feature
    values: np.ma.MaskedArray
    overall: float

    @property
    def shares(self) -> np.ndarray:
        """They mean something only if `overall` is above 0."""
        return self.values / (self.overall or np.inf)


@dataclass(frozen=True, eq=False)
class Profile:
    """From all rows, apart from a sampled median, and under the columns' display names.

    `sizes` counts the rows in each cluster, and `shares` weighs them. A skewed column has a median
    after its mean.
    """

    sizes: np.ndarray
    shares: np.ndarray
    traits: list[Trait]
    totals: list[Total]

    @property
    def telling(self) -> list[Trait]:
        return telling(self.traits)


@dataclass(frozen=True, eq=False)
class Axis:
    """Cells have equal widths, or with `linear_width` equal widths on an asinh scale."""

    label: str
    is_feature: bool
    edges: np.ndarray
    linear_width: float | None


@dataclass(frozen=True, eq=False)
class Plane:
    """Sampled rows counted on a grid: `counts` is (clusters, cells of x, cells of y)."""

    x: Axis
    y: Axis
    counts: np.ndarray


@dataclass(frozen=True, eq=False)
class ReportData:
    """`silhouette` is from `n_paired` sampled rows. Only `examples` holds rows of the table.

    Of another table than the fitted one, `recounted` is the model with that table's figures.
    """

    profile: Profile
    silhouette: float
    n_paired: int
    examples: pd.DataFrame | None
    recounted: Fit | None
