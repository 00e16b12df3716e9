"""The columns that a fit reads but does not split on: targets and row weights."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import pyarrow as pa

from aamrt_spark.model.columns import Column
from aamrt_spark.model.errors import AamrtError
from aamrt_spark.model.features import NUMBER_TYPES, Feature, Value
from aamrt_spark.model.findings import Finding
from aamrt_spark.prepare.infinities import has_infinity, infinity_error
from aamrt_spark.prepare.kinds import words_among_numbers
from aamrt_spark.prepare.rare import rare_values
from aamrt_spark.report.columns import numbers_clause
from aamrt_spark.settings import CLASS_CRITERIA, MAX_CATEGORIES, Settings
from aamrt_spark.stats.backend import Backend
from aamrt_spark.stats.encoding import Encoding
from aamrt_spark.stats.requests import Distinct, SummaryRequest
from aamrt_spark.stats.scheduler import Scheduler

_CLASS_TYPES = ("string", "boolean", "integer", "float32", "float64", "date")
_FEW_CODES = 10
_MANY_COPIES = 1.25


@dataclass(frozen=True)
class Roles:
    """`targets` is empty in clustering. A nominal one lists every class that any row has, but has
    those that are too rare to keep as its placeholders, which must not reach the model.

    `n_weighted_rows` counts the rows whose weight is not 0. `counts_rows` says that every weight
    is a whole number.
    """

    targets: tuple[Feature, ...]
    row_weights: Feature | None
    n_weighted_rows: int
    weight: float
    counts_rows: bool
    scans: int = 0
    findings: tuple[Finding, ...] = ()

    @property
    def n_rows(self) -> float:
        """The rows that `min_leaf_size` counts."""
        return self.weight if self.counts_rows else self.n_weighted_rows


def columns_set_aside(backend: Backend, settings: Settings) -> dict[str, Feature]:
    """The target, outcome and row weight columns, with their types. Reads no rows."""
    features = {}
    for name in settings.set_aside:
        kind = backend.type_of(name)
        is_listed = name in (settings.features or ()) and name != settings.outcome
        if name == settings.outcome and kind is None:
            raise AamrtError(f"The outcome {name!r} is nested or mixes types. Convert it to text.")
        if name in features or is_listed:
            raise AamrtError(
                f"Column {name!r} has two roles. Make it a feature, a target or the row weights."
            )
        if kind is None or (name == settings.row_weights and kind not in NUMBER_TYPES):
            raise AamrtError(f"Column {name!r} does not hold plain numbers. Convert it first.")
        features[name] = Feature(name, kind)
    return features


def check_value_columns(backend: Backend, names: Sequence[str]) -> None:
    for name in names:
        if backend.type_of(name) not in NUMBER_TYPES:
            raise AamrtError(
                f"values has {name!r}, which is not numbers, and so has no total. Convert it, or "
                "leave it out."
            )


def check_profiled_columns(backend: Backend, names: Sequence[str]) -> None:
    if unusable := [name for name in names if backend.type_of(name) is None]:
        raise AamrtError(f"Column {unusable[0]!r} is not numbers, text or times. Leave it out.")


def assign_roles(backend: Backend, sample: pa.Table, settings: Settings) -> Roles:
    """`backend` holds all rows, and is scanned only for weights and classes."""
    aside = columns_set_aside(backend, settings)
    targets = [_target(aside[name], sample.column(name), settings) for name in settings.predicted]
    nominal = [target for target in targets if target.kind == "nominal"]
    row_weights = aside[settings.row_weights] if settings.row_weights else None
    most = settings.max_categories
    n_rows, weight, counts_rows, classes = backend.count(), float(backend.count()), True, {}
    if scans := int(bool(nominal or row_weights)):
        request = SummaryRequest(
            distinct=[Distinct(target, MAX_CATEGORIES + 1) for target in nominal]
        )
        (summary,) = Scheduler(backend, Encoding(row_weights=row_weights)).answer([request])
        n_rows, weight, counts_rows = summary.n_rows, summary.weight, summary.whole_weights
        found = (set(distinct.values.to_pylist()) for distinct in summary.distinct)
        classes = dict(zip(nominal, found, strict=True))
    findings: list[Finding] = []
    for position, target in enumerate(targets):
        column = Column(target, sample.column(target.name))
        if has_infinity(column):
            raise infinity_error(target.name)
        if not (classes[target] if target in classes else (~column.missing).any()):
            raise AamrtError(f"The target {target.name!r} has no values. Choose another column.")
        if target in classes:
            _check_classes(column, len(classes[target]), most)
            every, rare = sorted(classes[target]), list[Value]()
            if not _keeps_every_class(target, settings):
                rare, n_scans = rare_values(backend, column, every, row_weights)
                scans += n_scans
            if not (kept := tuple(value for value in every if value not in rare)):
                raise AamrtError(
                    f"Every class of the target {target.name!r} is in too few rows to learn or "
                    "keep. Group its values, or list them all in ordinal."
                )
            targets[position] = replace(target, categories=kept, placeholders=tuple(rare))
            findings += [Finding(target.name, "rare_classes")] if rare else []
        findings += _target_findings(column, settings)
    if counts_rows and weight > _MANY_COPIES * n_rows and _chooses_size_statistically(settings):
        findings.append(Finding(str(settings.row_weights), "whole_weights"))
    return Roles(tuple(targets), row_weights, n_rows, weight, counts_rows, scans, tuple(findings))


def _keeps_every_class(target: Feature, settings: Settings) -> bool:
    """Levels that the user lists and the numbers of clusters are nobody's values."""
    are_ids = target.name == settings.explain and target.type in NUMBER_TYPES
    return are_ids or target.name in (settings.ordinal or ())


def _chooses_size_statistically(settings: Settings) -> bool:
    if settings.clusters:
        return isinstance(settings.n_clusters, str) or bool(settings.outcome)
    return settings.is_cross_validated


def _target(feature: Feature, array: pa.ChunkedArray, settings: Settings) -> Feature:
    name = feature.name
    has_classes = (
        feature.type in ("string", "boolean")
        or name in (*settings.nominal, *(settings.ordinal or ()), settings.explain)
        or settings.criterion in CLASS_CRITERIA
        or (pa.types.is_dictionary(array.type) and settings.criterion is None)
    )
    if has_classes and (settings.criterion == "squared_error" or settings.is_boosted):
        user = "Boosting" if settings.is_boosted else "criterion='squared_error'"
        raise AamrtError(
            f"{user} needs numbers, and the target {name!r} holds classes. Convert it to numbers, "
            "or fit a classification tree or forest."
        )
    if feature.type not in (_CLASS_TYPES if has_classes else NUMBER_TYPES):
        remedy = "text" if has_classes else "a number, such as the days since some date"
        raise AamrtError(f"The target {name!r} is {feature.type}. Convert it to {remedy}.")
    return replace(feature, kind="nominal") if has_classes else feature


def _check_classes(column: Column, count: int, most: int) -> None:
    if count <= most:
        return
    remedy = f"Group its values, or raise max_categories to {count}."
    if count > MAX_CATEGORIES:
        most, remedy = MAX_CATEGORIES, "No setting allows more: group its values."
    raise AamrtError(
        f"The target {column.feature.name!r} has more than {most:,} classes"
        f"{numbers_clause(words_among_numbers(column))}. {remedy}"
    )


def _target_findings(column: Column, settings: Settings) -> list[Finding]:
    name = column.feature.name
    if name not in settings.nominal and (strays := words_among_numbers(column)) is not None:
        return [Finding(name, "target_as_classes", strays)]
    may_be_codes = column.feature.type == "integer" and column.feature.kind == "quantitative"
    is_open = name == settings.target and not settings.criterion and not settings.is_boosted
    if may_be_codes and is_open and len(column.array.unique()) <= _FEW_CODES:
        return [Finding(name, "target_as_number")]
    return []
