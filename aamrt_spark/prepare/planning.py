"""From a sample to an encoding: bins, targets and, for a wide table, a projection."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa

from aamrt_spark.backends.executor.block import Block, Encoding
from aamrt_spark.backends.executor.survey import Survey, survey_of
from aamrt_spark.backends.executor.weights import value_counts, weighted_rows
from aamrt_spark.binning.bins import Bins, CategoryBins, ThresholdBins
from aamrt_spark.binning.edges import place_edges
from aamrt_spark.model.columns import Column
from aamrt_spark.model.errors import AamrtError
from aamrt_spark.model.targets import Target
from aamrt_spark.prepare.geometry import principal_projection
from aamrt_spark.prepare.kinds import infinity_error
from aamrt_spark.prepare.scaling import calibrate, sampled_target
from aamrt_spark.prepare.selection import MIN_SAMPLE_ROWS, SAMPLE_CELLS, Selection
from aamrt_spark.tree.criterion import SquaredError

# A table is wide when one node's full histogram would have more cells than this.
WIDE_CELLS = 2_000_000
_PROJECTED_CELLS = 500_000
_DIRECTIONS = 16
_MIN_BINS = 16
MAX_CHANNELS = 10_000


@dataclass(frozen=True)
class Plan:
    """`criterion` suits the sample, which is `complete` if it holds every row."""

    sample: Block
    criterion: SquaredError
    complete: bool
    weight: float  # of all rows


def plan(selection: Selection, survey: Survey | None = None) -> Plan:
    """`survey`, from an earlier scan, adds what the sample missed."""
    settings, roles, complete = selection.settings, selection.roles, selection.complete
    table, weights = weighted_rows(selection.sample, roles.row_weights)
    features = (*selection.features, *selection.targets)
    columns = {feature: Column(feature, table.column(feature.name)) for feature in features}
    targets = tuple(_targets([columns[f] for f in selection.targets], selection, weights))
    nullable = tuple(
        position
        for position, target in enumerate(targets)
        if columns[target.feature].missing.any() or (survey and survey.n_missing[position])
    )
    n_values = Encoding((), targets, nullable).n_values
    if n_values > MAX_CHANNELS:
        raise AamrtError(
            f"The columns and their categories come to {n_values:,} variables, and the limit is "
            f"{MAX_CHANNELS:,}. Use fewer features, or lower max_categories."
        )

    n_features = len(selection.features)
    # Impurity needs every class's own count.
    may_project = n_values > 1 + _DIRECTIONS and selection.task != "classification"
    is_wide = n_features * settings.max_bins * n_values > WIDE_CELLS
    cells = _PROJECTED_CELLS // (1 + _DIRECTIONS) if may_project else WIDE_CELLS // n_values
    affordable = max(_MIN_BINS, cells // n_features)
    max_bins = min(settings.max_bins, affordable) if is_wide else settings.max_bins
    # A value too rare for the sample is worth another scan only if nothing may fall short.
    watch = settings.tolerance == 0 and not is_wide
    bins = tuple(
        _bins(columns[f], weights, max_bins, complete, survey, watch) for f in selection.features
    )
    encoding = Encoding(bins, targets, nullable, None, roles.row_weights, roles.census.counts_rows)
    most_rows = max(MIN_SAMPLE_ROWS, 2 * SAMPLE_CELLS // n_values)
    if table.num_rows > most_rows:  # indicators of many categories take room
        rows = np.random.default_rng(settings.seed).choice(table.num_rows, most_rows, False)
        table, complete = table.take(pa.array(np.sort(rows))), False
    sample = encoding.encode(table)
    criterion = calibrate(checked(survey or survey_of(sample, 0), encoding), sample, settings)
    if may_project and math.prod(encoding.histogram_shape) > WIDE_CELLS:
        projection = principal_projection(sample, criterion, _DIRECTIONS, settings.seed)
        encoding = replace(encoding, projection=projection)
        criterion = SquaredError(encoding, criterion.targets)
    block = Block(encoding, sample.bins, sample.values, sample.weights)
    return Plan(block, criterion, complete, roles.census.weight)


def _targets(
    columns: list[Column], selection: Selection, row_weights: np.ndarray | None
) -> Iterator[Target]:
    settings = selection.settings
    knows_categories = selection.complete or settings.predicts
    for column in columns:
        name = column.feature.name
        scale, weight = settings.scale_of(name), (settings.weights or {}).get(name, 1.0)
        if selection.task == "classification":
            scale, weight = "none", 1.0
        target = sampled_target(column, scale, weight, knows_categories, row_weights)
        if target.is_transformed and settings.predicts:  # a copy in its own units, to predict
            yield sampled_target(column, "none", 0.0, knows_categories, row_weights)
        yield target


def _bins(
    column: Column,
    weights: np.ndarray | None,
    max_bins: int,
    complete: bool,
    survey: Survey | None,
    watch: bool,
) -> Bins:
    if column.feature.kind != "quantitative":
        return CategoryBins(column.feature)
    present = ~column.missing
    values, counts = value_counts(
        column.keys[present], None if weights is None else weights[present]
    )
    surveyed = survey.distinct.get(column.feature.name) if survey else None
    if surveyed is not None:
        values, counts, complete = surveyed, np.ones(len(surveyed), dtype=int), True
    edges = place_edges(column, values, counts, max_bins, complete)
    known = values if watch and len(values) <= max_bins and not complete else None
    return ThresholdBins(column.feature, edges, pa.nulls(0, column.array.type), known)


def checked(survey: Survey, encoding: Encoding) -> Survey:
    if survey.infinite:
        raise infinity_error(min(survey.infinite))
    overflowed = np.flatnonzero(~np.isfinite(survey.moments.squares[encoding.channels]))
    if len(overflowed):
        raise AamrtError(
            f"Column {encoding.targets[encoding.owners[overflowed[0]]].feature.name!r} has a value "
            "too far from the rest to be squared. Remove it, or use scale='log' for the column."
        )
    return survey


def missed_by_sample(survey: Survey, encoding: Encoding) -> bool:
    """Whether a column has gaps that the encoding ignores, or rare values that merit a bin."""
    if not set(np.flatnonzero(survey.n_missing)) <= set(encoding.nullable):
        return True
    edges = {b.feature.name: b.edges for b in encoding.bins if isinstance(b, ThresholdBins)}
    return any(
        keys is not None and len(np.unique(np.searchsorted(edges[name], keys))) < len(keys)
        for name, keys in survey.distinct.items()
    )
