"""From a sample to an encoding: bins, targets and, for a wide table, a projection."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa

from aamrt_spark.binning.bins import Bins, CategoryBins, ThresholdBins
from aamrt_spark.binning.edges import place_edges
from aamrt_spark.model.columns import Column
from aamrt_spark.model.errors import AamrtError
from aamrt_spark.model.features import Feature, Value
from aamrt_spark.model.targets import Target
from aamrt_spark.numeric.answers import answer
from aamrt_spark.numeric.block import Block
from aamrt_spark.numeric.encoder import encode
from aamrt_spark.numeric.weights import weighted_rows
from aamrt_spark.prepare.overview import Overview, overflow_error
from aamrt_spark.prepare.quantiles import value_counts
from aamrt_spark.prepare.scaling import calibrate, outcome_target, sampled_target
from aamrt_spark.prepare.scores import given_scores
from aamrt_spark.prepare.selection import ColumnProfile, Selection
from aamrt_spark.sampling.draw import MIN_SAMPLE_ROWS, SAMPLE_CELLS
from aamrt_spark.stats.encoding import Encoding
from aamrt_spark.tree.criterion import SquaredError
from aamrt_spark.tree.geometry import principal_projection

# A table is wide when one node's full histogram would have more cells than this.
WIDE_CELLS = 2_000_000
_PROJECTED_CELLS = 500_000
_DIRECTIONS = 16
_MIN_BINS = 16
MAX_CHANNELS = 10_000


@dataclass(frozen=True)
class Plan:
    """The encoded sample and its criterion.

    The sample is `complete` if it holds every row. `criterion` is scaled on all rows if
    `is_calibrated`, or else on the sample. The `watched` features have few enough sampled values
    for a bin each, so the first scan checks for values that the sample missed.
    """

    sample: Block
    criterion: SquaredError
    complete: bool
    is_calibrated: bool
    watched: tuple[Feature, ...]


def plan(selection: Selection, overview: Overview | None = None) -> Plan:
    """`overview`, from an earlier scan, adds what the sample missed."""
    settings, roles, complete = selection.settings, selection.roles, selection.complete
    table, weights = weighted_rows(selection.sample, roles.row_weights)
    features = (*selection.features, *selection.targets)
    columns = {feature: Column(feature, table.column(feature.name)) for feature in features}
    targets = tuple(_targets([columns[f] for f in selection.targets], selection, weights))
    sampled = (i for i, t in enumerate(targets) if t.missing(columns[t.feature]).any())
    nullable = tuple(sampled)
    if selection.outcome:  # with a flag, which also marks the rows that are held out
        outcome = Column(selection.outcome.feature, table.column(selection.outcome.feature.name))
        targets, nullable = (*targets, outcome_target(outcome, weights)), (*nullable, len(targets))
    nullable = overview.encoding.nullable if overview else nullable
    n_values = Encoding((), targets, nullable).n_values
    if n_values > MAX_CHANNELS:
        raise AamrtError(
            f"The columns and their categories come to {n_values:,} variables, and the limit is "
            f"{MAX_CHANNELS:,}. Use fewer features, or lower max_categories."
        )

    scores = tuple(given_scores(selection, table))
    n_features = len(selection.features) + len(scores)
    # Impurity needs every class's own count.
    may_project = n_values > 1 + _DIRECTIONS and selection.task != "classification"
    is_wide = n_features * settings.max_bins * n_values > WIDE_CELLS
    cells = _PROJECTED_CELLS // (1 + _DIRECTIONS) if may_project else WIDE_CELLS // n_values
    affordable = max(_MIN_BINS, cells // n_features)
    max_bins = min(settings.max_bins, affordable) if is_wide else settings.max_bins
    binned = [
        _bins(columns[f], weights, max_bins, complete, overview, selection.known.thresholds(f.name))
        for f in selection.features
    ]
    # A value too rare for the sample is worth another scan only if splits must be exact.
    watch = settings.tolerance == 0 and not is_wide and not complete
    watched = tuple(bins.feature for bins, has_few_values in binned if watch and has_few_values)
    bins = (*(bins for bins, _ in binned), *scores)
    encoding = Encoding(bins, targets, nullable, None, roles.row_weights, roles.counts_rows)
    if settings.prepare and settings.clusters:  # only levels that were given are known to be all
        ordinals = (f.name for f in selection.features if f.kind == "ordinal")
        found = tuple(name for name in ordinals if name not in (settings.ordinal or ()))
        encoding = replace(encoding, open_scales=found)
    most_rows = max(MIN_SAMPLE_ROWS, 2 * SAMPLE_CELLS // n_values)
    if table.num_rows > most_rows:  # indicators of many categories take room
        rows = np.random.default_rng(settings.seed).choice(table.num_rows, most_rows, False)
        table, complete = table.take(pa.array(np.sort(rows))), False
    sample = encode(encoding, table)
    criterion = calibrate(
        overview or _overview_of(sample), sample, settings, bool(selection.known.targets)
    )
    if may_project and math.prod(encoding.histogram_shape) > WIDE_CELLS:
        projection = principal_projection(sample, criterion, _DIRECTIONS, settings.seed)
        encoding = replace(encoding, projection=projection)
        criterion = SquaredError(encoding, criterion.targets)
    block = Block(encoding, sample.bins, sample.values, sample.weights, table=table)
    return Plan(block, criterion, complete, overview is not None, watched)


def has_unbinned_values(overview: Overview) -> bool:
    """Whether two values share a bin, in a column that could have a bin for each."""
    edges = {
        b.feature.name: b.edges for b in overview.encoding.bins if isinstance(b, ThresholdBins)
    }
    return any(
        len(np.unique(np.searchsorted(edges[name], keys))) < len(keys)
        for name, keys in overview.distinct.items()
    )


def _overview_of(sample: Block) -> Overview:
    moments, summary = answer(Overview.requests(sample.encoding), sample)
    overview = Overview.of(sample.encoding, moments, summary, ())
    if overview.overflowed:
        raise overflow_error(overview.overflowed[0])
    return overview


def _targets(
    columns: list[Column], selection: Selection, row_weights: np.ndarray | None
) -> Iterator[Target]:
    settings = selection.settings
    knows_categories = selection.complete or settings.predicts
    for column in columns:
        name = column.feature.name
        if old := selection.known.targets.get(name):
            if presence := selection.known.presences.get(name):
                yield replace(presence, feature=column.feature)
            own = replace(old, feature=column.feature)
            if own.is_nominal:  # whose categories may be others now
                own = sampled_target(own, column, knows_categories, row_weights)
            yield own
            continue
        profile = selection.profiles.get(name, ColumnProfile())
        scale, weight = settings.scale_of(name), (settings.weights or {}).get(name, profile.weight)
        if selection.task == "classification":
            scale, weight = "none", 1.0
        if profile.presence:
            given = (settings.weights or {}).get(name, 1.0)
            yield Target(column.feature, scale, given * profile.presence, of_presence=True)
        target = profile.placed or Target(
            column.feature, easing=profile.easing if profile.is_eased else None
        )
        target = replace(target, scale=scale, weight=0.0 if profile.is_tick_box else weight)
        target = sampled_target(target, column, knows_categories, row_weights)
        if target.is_transformed and settings.predicts:  # a copy in its own units, to predict
            yield sampled_target(
                Target(column.feature, "none", 0.0), column, knows_categories, row_weights
            )
        yield target


def _bins(
    column: Column,
    weights: np.ndarray | None,
    max_bins: int,
    complete: bool,
    overview: Overview | None,
    thresholds: Sequence[Value],
) -> tuple[Bins, bool]:
    """The bins, and whether the column is quantitative with at most `max_bins` distinct values."""
    if column.feature.kind != "quantitative":
        return CategoryBins(column.feature), False
    present = ~column.missing
    values, counts = value_counts(
        column.keys[present], None if weights is None else weights[present]
    )
    if overview and column.feature.name in overview.distinct:
        values = overview.distinct[column.feature.name]
        counts, complete = np.ones(len(values), dtype=int), True
    edges = place_edges(column, values, counts, max_bins, complete)
    if thresholds:
        edges = np.union1d(edges, column.floor_keys(thresholds))
    bins = ThresholdBins(column.feature, edges, pa.nulls(0, column.array.type))
    return bins, len(values) <= max_bins
