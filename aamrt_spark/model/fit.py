"""Everything that a fit produces, as plain values."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from aamrt_spark.model.features import Feature
from aamrt_spark.model.targets import Target
from aamrt_spark.model.tree import Tree


@dataclass(frozen=True)
class SizeChoice:
    """How the number of clusters was chosen. `has_structure` is None where it was not tested."""

    n_clusters: int
    criterion: str
    scores: Mapping[int, float]
    reason: str
    has_structure: bool | None = None
    standard_errors: Mapping[int, float] = field(default_factory=dict)


@dataclass(frozen=True)
class Effort:
    """`scans` counts passes over all rows after the sample was drawn.

    `shortfall` is the largest share by which a kept split's gain fell short of the best one's.
    """

    scans: int = 0
    shortfall: float = 0.0
    sample_rows: int = 0


@dataclass(frozen=True)
class Fit:
    """`larger_tree` extends `tree`, so that a size chosen by a rule can be revised upwards."""

    features: tuple[Feature, ...]
    targets: tuple[Target, ...]
    tree: Tree
    larger_tree: Tree | None = None
    names: tuple[str, ...] | None = None
    size_choice: SizeChoice | None = None
    effort: Effort = Effort()
    notes: tuple[str, ...] = ()
    settings: Mapping[str, Any] = field(default_factory=dict)
