"""What an earlier model has settled about a table's columns, for a refit or an edit of it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from aamrt_spark.model.columns import MICROSECONDS_A_DAY, Column
from aamrt_spark.model.errors import AamrtError, listing
from aamrt_spark.model.features import TIME_TYPES, Feature, Value
from aamrt_spark.model.outcome import Outcome
from aamrt_spark.model.targets import Target
from aamrt_spark.model.tree import CategorySplit, Split, ThresholdSplit
from aamrt_spark.prepare.kinds import assign_kind
from aamrt_spark.settings import Settings

_MOST_NEW_LABELS = 0.05  # of the rows


@dataclass(frozen=True)
class Known:
    """By the table's own names. `features` keep their kinds and placeholders, and `targets` their
    scales and weights. The bins must be able to express the `splits` of each tested column.

    If it `is_whole`, nothing is left to decide, and `decisions` are the earlier ones. A target
    with one of the `deviations` may still gain limits, if it now has far values.
    """

    features: Mapping[str, Feature] = field(default_factory=dict)
    splits: Mapping[str, Sequence[Split]] = field(default_factory=dict)
    targets: Mapping[str, Target] = field(default_factory=dict)
    is_whole: bool = False
    decisions: tuple[str, ...] = ()
    notes: tuple[str, ...] = ()
    deviations: Mapping[str, float] = field(default_factory=dict)
    outcome: Outcome | None = None
    scores: tuple[Feature, ...] = ()
    stale: tuple[Feature, ...] = ()  # those of the `scores` that are only there to be counted
    presences: Mapping[str, Target] = field(default_factory=dict)  # the targets `of_presence`

    @property
    def tested(self) -> list[str]:
        return list(self.splits)

    @property
    def scored(self) -> list[str]:
        return [term.feature.name for score in self.scores for term in score.terms]

    def thresholds(self, name: str) -> list[Value]:
        splits = (s for s in self.splits.get(name, ()) if isinstance(s, ThresholdSplit))
        return [split.threshold for split in splits if split.threshold is not None]

    def categories(self, name: str) -> list[Value]:
        splits = (s for s in self.splits.get(name, ()) if isinstance(s, CategorySplit))
        every = (term for score in self.scores for term in score.terms)
        terms = (term for term in every if term.feature.name.casefold() == name.casefold())
        return [*(c for s in splits for c in s.categories), *(c for t in terms for c in t.levels)]


NOTHING_KNOWN = Known()


def as_known(
    column: Column, known: Known, settings: Settings, weights: np.ndarray | None
) -> Column:
    """The column as the earlier model read it. A nominal one gains any new categories."""
    name = column.feature.name
    old = known.features[name]
    if column.missing.all():  # its type is a reader's guess
        return Column(replace(old, name=name), column.array)
    old.check_type(column.feature.type, column.feature.type)
    if old.type in TIME_TYPES:  # readers differ, and the rules must mean what they meant
        _refuse_lost_clock(column, old, known)
        column = Column(replace(column.feature, type=old.type), column.array)
    feature = replace(column.feature, placeholders=held(column, old.placeholders))
    column = Column(feature, column.array)
    if old.kind == "quantitative":
        return column
    categories = held(column, old.categories)
    if old.kind == "ordinal" and old.type == "string":
        _refuse_other_labels(column, categories)
    if old.kind == "nominal":
        own = assign_kind(column, replace(settings, nominal=[name]), (), weights).feature.categories
        categories = tuple(sorted({*own, *held(column, known.categories(name))}))
    return Column(replace(feature, kind=old.kind, categories=categories), column.array)


def _refuse_other_labels(column: Column, levels: Sequence[Value]) -> None:
    """A few would count as missing, but many would leave the rules with nothing to test."""
    is_new = (column.codes(levels) < 0) & ~column.missing
    if is_new.mean() > _MOST_NEW_LABELS:
        raise AamrtError(
            f"Column {column.feature.name!r} has labels that are not on the model's scale, such as "
            f"{column.array[int(is_new.argmax())].as_py()!r}, in {is_new.mean():.0%} of the rows. "
            f"Spell them as {listing(levels)}, or use refit='fresh'."
        )


def _refuse_lost_clock(column: Column, old: Feature, known: Known) -> None:
    name = column.feature.name
    if old.type == "date" != column.feature.type and name in known.splits:
        has_clock = ~column.missing & (column.keys % MICROSECONDS_A_DAY != 0)
        if has_clock.any():
            raise AamrtError(
                f"The rules test {name!r} as a date, but here it has times of day, such as "
                f"{column.array[int(has_clock.argmax())]}. Cast it to a date, or use refit='fresh'."
            )


def held(column: Column, values: Sequence[Value]) -> tuple[Value, ...]:
    """Those of the values that the column's type can hold, in that type."""
    is_text = column.feature.type in ("string", "boolean")
    return tuple(column.rounded_down(v) for v in values if is_text or column.holds(v))
