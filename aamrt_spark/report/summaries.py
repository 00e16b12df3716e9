"""Summaries of a table that a report shows, beside the model's own statistics."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from aamrt_spark.report.traits import Trait


@dataclass(frozen=True, eq=False)
class Profile:
    """From all rows. `sizes` counts those in each cluster; `left_out` names unprofiled columns."""

    sizes: np.ndarray
    traits: list[Trait]
    left_out: list[str]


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

    `traits` are the profile's, with medians for skewed columns.
    """

    profile: Profile
    traits: list[Trait]
    plane: Plane | None
    silhouette: float
    n_paired: int
    examples: pd.DataFrame | None
