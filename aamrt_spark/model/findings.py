"""What a fit found out, as records. `report/` puts them into words, and a model keeps those."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Literal

from aamrt_spark.model.features import Feature, Value

SAME_ROWS = 0.9  # two labellings that agree on this share of the rows have the same groups

# Why a column cannot be used, or describes nothing.
Flaw = Literal[
    "nested", "empty", "constant", "text_dates", "free_text", "id_name", "loading", "row_number",
    "upkeep", "code_name", "all_differ", "few_rows", "text_times",
]  # fmt: skip
# What preparing a column did to it.
Treatment = Literal[
    "placeholders", "nearly_empty", "dates", "serial", "scattered_code", "code", "copy", "skewed",
    "far_values", "infinite", "rare", "unrelated", "outcome", "other_outcome", "leak", "ordered",
    "clock", "date_digits", "tick_box", "dummies", "block", "calendar",
]  # fmt: skip
Caution = Literal[
    "numbers_as_text", "lookalikes", "target_as_classes", "target_as_number", "whole_weights",
    "rare_values", "rare_classes", "rare_parts", "kept_leak", "stray_answers", "repeated_id",
]  # fmt: skip


@dataclass(frozen=True)
class Finding:
    """A column with a flaw is left out, unless it `is_kept` with a warning.

    `values` are those that the finding is about, such as placeholders, or the column that a copy
    repeats. For text that is mostly numbers they are the other words, which may be none, with
    None for those that are too rare to name. For a repeated id they are the likely column of
    times, or None, and then those whose product is the amount.
    """

    column: str
    kind: Flaw | Treatment | Caution
    values: tuple[Value | None, ...] | None = None
    is_kept: bool = False


@dataclass(frozen=True)
class Outliers:
    """At most `row_share` of the rows hold `error_share` of the variation, most in `columns`."""

    columns: tuple[Feature, ...]
    row_share: float
    error_share: float


Basis = Literal[
    "groups",  # the number of natural groups
    "division",  # a useful one
    "steered",  # a division by an outcome too, of rows that form natural groups
    "given",
    "rule",  # a named one, or cross-validation
    "min_clusters",
    "max_clusters",
    "parts",  # those of `first_split`, each divided while that pays
    "limit",  # or until a limit was met
    "only_parts",  # which left none to divide
]


@dataclass(frozen=True)
class Sizing:
    """How a tree's size came about. `scores` has the `criterion` at each size that was examined.

    `stability` is the share of rows that keep their segment when only half of them are seen, and
    `agreement` the share that the tree puts with their group. `rivals` are sizes that are about as
    good. `too_large` is a limit on a segment's share of the rows that could not be kept.
    """

    size: int
    basis: Basis
    criterion: str
    scores: Mapping[int, float] = field(default_factory=dict)
    standard_errors: Mapping[int, float] = field(default_factory=dict)
    has_structure: bool | None = None
    is_guided: bool = False
    stability: float | None = None
    agreement: float | None = None
    rivals: tuple[int, ...] = ()
    too_large: float | None = None
    still_falling: bool = False
