"""From a sample to an encoding: bins, targets and, for a wide table, a projection."""

import math
from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa

from aamrt_spark.learn.bins import Bins, CategoryBins, ThresholdBins
from aamrt_spark.learn.blocks import Block, Encoding
from aamrt_spark.learn.criterion import SquaredError
from aamrt_spark.learn.edges import place_edges
from aamrt_spark.learn.geometry import principal_projection
from aamrt_spark.learn.scaling import calibrated, sampled_target
from aamrt_spark.learn.selection import FEWEST_SAMPLE_ROWS, SAMPLE_CELLS, Selection, infinity_error
from aamrt_spark.learn.survey import Survey, survey_of
from aamrt_spark.model.columns import Column
from aamrt_spark.model.errors import AamrtError

# A table is wide when one node's full histogram would have more cells than this.
WIDE_CELLS = 2_000_000
_PROJECTED_CELLS = 500_000
_DIRECTIONS = 16
_FEWEST_BINS = 16
MAX_CHANNELS = 10_000


@dataclass(frozen=True)
class Plan:
    """`criterion` suits the sample, which is `complete` if it holds every row."""

    sample: Block
    criterion: SquaredError
    complete: bool


def plan(selection: Selection, survey: Survey | None = None) -> Plan:
    """`survey`, from an earlier scan, adds what the sample missed."""
    settings, table, complete = selection.settings, selection.sample, selection.complete
    columns = [Column(feature, table.column(feature.name)) for feature in selection.features]
    weights = settings.weights or {}
    targets = tuple(
        sampled_target(
            c, settings.scale_of(c.feature.name), weights.get(c.feature.name, 1.0), complete
        )
        for c in columns
    )
    gappy = tuple(
        position
        for position, column in enumerate(columns)
        if column.missing.any() or (survey and survey.n_missing[position])
    )
    n_values = Encoding((), targets, gappy).n_values
    if n_values > MAX_CHANNELS:
        raise AamrtError(
            f"The columns and their categories come to {n_values:,} variables, and the limit is "
            f"{MAX_CHANNELS:,}. Use fewer features, or lower max_categories."
        )

    is_wide = len(columns) * settings.max_bins * n_values > WIDE_CELLS
    affordable = max(_FEWEST_BINS, _PROJECTED_CELLS // (len(columns) * (_DIRECTIONS + 1)))
    max_bins = min(settings.max_bins, affordable) if is_wide else settings.max_bins
    # A value too rare for the sample is worth another scan only if nothing may fall short.
    watch = settings.tolerance == 0 and not is_wide
    bins = tuple(_bins(column, max_bins, complete, survey, watch) for column in columns)
    encoding = Encoding(bins, targets, gappy)
    most_rows = max(FEWEST_SAMPLE_ROWS, 2 * SAMPLE_CELLS // n_values)
    if table.num_rows > most_rows:  # indicators of many categories take room
        rows = np.random.default_rng(settings.seed).choice(table.num_rows, most_rows, False)
        table, complete = table.take(pa.array(np.sort(rows))), False
    sample = encoding.encode(table)
    criterion = calibrated(checked(survey or survey_of(sample, 0), encoding), sample)
    if math.prod(encoding.histogram_shape) > WIDE_CELLS:
        projection = principal_projection(sample, criterion, _DIRECTIONS, settings.seed)
        encoding = replace(encoding, projection=projection)
        criterion = SquaredError(encoding, criterion.targets)
    return Plan(Block(encoding, sample.bins, sample.values), criterion, complete)


def _bins(
    column: Column, max_bins: int, complete: bool, survey: Survey | None, watch: bool
) -> Bins:
    if column.feature.kind != "quantitative":
        return CategoryBins(column.feature)
    values, counts = np.unique(column.keys[~column.missing], return_counts=True)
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
    if not set(np.flatnonzero(survey.n_missing)) <= set(encoding.gappy):
        return True
    edges = {b.feature.name: b.edges for b in encoding.bins if isinstance(b, ThresholdBins)}
    return any(
        keys is not None and len(np.unique(np.searchsorted(edges[name], keys))) < len(keys)
        for name, keys in survey.distinct.items()
    )
