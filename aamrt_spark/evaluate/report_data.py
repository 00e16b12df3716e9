"""Gather the statistics that a report needs, from one sample and one scan."""

import math
from collections.abc import Sequence
from numbers import Integral

import numpy as np
import pandas as pd
import pyarrow as pa

from aamrt_spark.evaluate.pairs import distances_between, pair_indices
from aamrt_spark.evaluate.partition import label_sample
from aamrt_spark.evaluate.plane import plane_of
from aamrt_spark.evaluate.profiles import profile_of, sample_for_profile
from aamrt_spark.evaluate.sample import PAIRED_ROWS
from aamrt_spark.evaluate.space import Space
from aamrt_spark.model.columns import Column, value_of_key
from aamrt_spark.model.errors import AamrtError
from aamrt_spark.model.features import TIME_TYPES, Feature, Value, column_type
from aamrt_spark.model.fit import Fit
from aamrt_spark.report.summaries import ReportData
from aamrt_spark.stats.backend import Backend

MAX_EXAMPLES = 100


def gather_report_data(
    backend: Backend, fit: Fit, n_examples: int = 0, values: Sequence[str] = ()
) -> ReportData:
    if not isinstance(n_examples, Integral) or not 0 <= n_examples <= MAX_EXAMPLES:
        raise AamrtError(f"examples={n_examples!r} is not a whole number from 0 to {MAX_EXAMPLES}.")
    sample = sample_for_profile(backend, fit, None, values)
    profile = profile_of(backend, fit, sample, None, values)
    sample, clusters = label_sample(backend, fit, sample)
    plane, silhouette, paired = None, math.nan, clusters[:PAIRED_ROWS]
    if len(np.unique(paired)) > 1:
        space = Space(fit.targets, sample.schema.names)
        distances = distances_between(space.points(sample.slice(0, PAIRED_ROWS)))
        silhouette = pair_indices(distances, paired)[0]["silhouette"]
        plane = plane_of(fit, sample, clusters)
    examples = _examples(fit, sample, clusters, n_examples) if n_examples else None
    return ReportData(profile, plane, silhouette, len(paired), examples)


def _examples(fit: Fit, sample: pa.Table, clusters: np.ndarray, count: int) -> pd.DataFrame:
    rows = np.concatenate([np.flatnonzero(clusters == c)[:count] for c in np.unique(clusters)])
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
