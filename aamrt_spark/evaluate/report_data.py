"""Gather the statistics that a report needs, from one sample and one or two scans."""

import math
from collections.abc import Sequence
from numbers import Integral

import numpy as np
import pandas as pd
import pyarrow as pa

from aamrt_spark.backends import LocalBackend
from aamrt_spark.evaluate.lifting import with_outcome_of
from aamrt_spark.evaluate.pairs import distances_between, pair_indices
from aamrt_spark.evaluate.partition import has_outcome, label_sample, labelling_columns
from aamrt_spark.evaluate.plane import without_tiny_clusters
from aamrt_spark.evaluate.profiles import own_columns, profile_of, sample_for_profile
from aamrt_spark.evaluate.recounting import recounted
from aamrt_spark.evaluate.riding import Rider
from aamrt_spark.evaluate.sample import PAIRED_ROWS
from aamrt_spark.evaluate.space import Space
from aamrt_spark.model.clusters import cluster_nodes
from aamrt_spark.model.columns import Column, value_of_key
from aamrt_spark.model.errors import AamrtError
from aamrt_spark.model.features import TIME_TYPES, Feature, Value, column_type
from aamrt_spark.model.fit import Fit
from aamrt_spark.model.lift import lift_of
from aamrt_spark.model.tree import ROOT
from aamrt_spark.report.summaries import Profile, ReportData
from aamrt_spark.stats.backend import Backend

MAX_EXAMPLES = 100


def gather_report_data(
    backend: Backend,
    fit: Fit,
    n_examples: int = 0,
    values: Sequence[str] = (),
    rider: Rider | None = None,
) -> ReportData:
    """With the `rider` of the fit that made the model from this table, it mostly reads no rows."""
    if not isinstance(n_examples, Integral) or not 0 <= n_examples <= MAX_EXAMPLES:
        raise AamrtError(f"examples={n_examples!r} is not a whole number from 0 to {MAX_EXAMPLES}.")
    # A report is shared, so it shows only the columns that were asked for. Examples are whole rows.
    columns = list(dict.fromkeys([*own_columns(backend, fit), *values]))
    outcome = [name for name in backend.names if has_outcome([name], fit)]
    sampled, gathered = backend, None
    needed = {*columns, *outcome, *labelling_columns(backend, fit)}
    if rider and rider.rows and not n_examples and needed <= {*rider.rows.column_names}:
        sampled = LocalBackend(rider.rows)
        backend = sampled if rider.has_all_rows else backend
    if rider and not rider.has_all_rows:
        gathered = rider.sums_for(fit)
    sample = sample_for_profile(sampled, fit, None if n_examples else columns, columns + outcome)
    profile = profile_of(backend, fit, sample, columns, values, gathered)
    is_whole = sample.num_rows == backend.count()
    sample, clusters = label_sample(backend, fit, sample)
    is_fitted = _has_fitted_sizes(profile, fit) and not (
        outcome and _has_other_outcomes(sample, is_whole, fit)
    )
    other = None if is_fitted else recounted(backend, fit, sample)
    silhouette, paired = math.nan, clusters[:PAIRED_ROWS]
    if len(np.unique(paired)) > 1:
        space = Space(fit.targets, sample.schema.names)
        distances = distances_between(space.points(sample.slice(0, PAIRED_ROWS)))
        silhouette = pair_indices(distances, paired)[0]["silhouette"]
    examples = (
        _examples(fit, *without_tiny_clusters(sample, clusters), n_examples) if n_examples else None
    )
    return ReportData(profile, silhouette, len(paired), examples, other)


def _has_fitted_sizes(profile: Profile, fit: Fit) -> bool:
    nodes = cluster_nodes(fit.tree, fit.targets)
    shares = np.array([node.size for node in nodes]) / fit.tree.nodes[ROOT].size
    has_rows = profile.sizes.tolist() == [node.n_rows for node in nodes]
    return has_rows and np.allclose(profile.shares, shares)


def _has_other_outcomes(sample: pa.Table, is_whole: bool, fit: Fit) -> bool:
    """The fitted rows may come back with a later outcome. Sampling alone rarely looks like one."""
    try:
        own, found = lift_of(fit), lift_of(with_outcome_of(LocalBackend(sample), fit))
    except AamrtError:  # a sample may lack a rare class
        return False
    if not (own and found):
        return found is not None
    if is_whole and own.n_rows != found.n_rows:
        return True
    is_exact = is_whole and own.n_judged == own.n_rows
    pairs = zip(*(sorted(each.rows, key=lambda r: r.cluster) for each in (own, found)), strict=True)
    return any(
        abs(a.rate - b.rate)
        > math.hypot(a.high - a.low, b.high - b.low) * (1e-6 if is_exact else 1)
        and not math.isclose(a.rate, b.rate)
        for a, b in pairs
    )


def _examples(fit: Fit, sample: pa.Table, clusters: np.ndarray, count: int) -> pd.DataFrame:
    positions = range(fit.tree.n_clusters)
    rows = np.concatenate([np.flatnonzero(clusters == each)[:count] for each in positions])
    index = np.take(fit.tree.cluster_ids, clusters[rows])
    columns = zip(sample.column_names, sample.take(rows).columns, strict=True)
    return pd.DataFrame({name: _values(array) for name, array in columns}, index, dtype=object)


def _values(array: pa.ChunkedArray) -> list[Value | None]:
    """Arrow's own conversion fails on a time that its zone moves past the year 9999."""
    if (kind := column_type(array.type)) not in TIME_TYPES or kind is None:
        return array.to_pylist()
    column = Column(Feature("", kind), array)
    pairs = zip(column.keys.tolist(), column.missing, strict=True)
    return [None if missing else value_of_key(key, column.feature, 0) for key, missing in pairs]
