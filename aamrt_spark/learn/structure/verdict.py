"""Put the steps together: the verdict, the number of clusters and the reason."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from aamrt_spark.learn.structure.columns import reshape_columns
from aamrt_spark.learn.structure.copula import copula_gaps
from aamrt_spark.learn.structure.merging import DISTINCT, merge_components
from aamrt_spark.learn.structure.mixture import MixedRows, fit_mixture
from aamrt_spark.learn.structure.points import Points, leading_components, one_hot
from aamrt_spark.learn.structure.rows import fill_from_neighbours, is_lone
from aamrt_spark.learn.structure.screening import informative_columns
from aamrt_spark.learn.structure.segments import count_distinct_rows, segment_silhouettes


@dataclass(frozen=True)
class Structure:
    """What `find_structure` concluded."""

    has_structure: bool
    n_clusters: int  # without structure, the size of a useful segmentation
    scores: dict[int, float]  # the criterion at each size examined
    criterion: str
    reason: str  # one sentence of evidence


def find_structure(points: Points, max_clusters: int, seed: int) -> Structure:
    """Decide whether the rows form clusters, and how many, up to `max_clusters`."""
    rng = np.random.default_rng(seed)
    sample = points.sample(5000, rng)
    matrix = sample.sample(2000, rng).to_matrix()
    n_distinct = count_distinct_rows(matrix)
    if n_distinct == 1:
        return Structure(False, 1, {}, "silhouette", "All rows are identical.")
    columns = informative_columns(reshape_columns(sample, rng))
    if columns.smooth.shape[1] + columns.codes.shape[1]:
        values = fill_from_neighbours(columns.smooth)
        keep = ~is_lone(values)
        values = values[keep]
        values = (values - values.mean(axis=0)) / np.maximum(values.std(axis=0), 1e-9)
        indicators, owner = one_hot(columns.codes[keep])
        smooth = leading_components(values, int(np.clip(len(values) // 20, 2, 20)), rng)
        rows = MixedRows(smooth, indicators.astype(float), owner)
        groupings = merge_components(rows, fit_mixture(rows, max(max_clusters, 20) + 6, rng))
        scores = {size: grouping.separation for size, grouping in groupings.items()}
        sizes = [size for size in scores if scores[size] >= DISTINCT]
        if sizes:
            size = min(max(sizes), max_clusters)
            return Structure(True, size, scores, "separation", "The groups are set apart.")
        if values.shape[1] > 1:
            gaps = copula_gaps(values, rng)
            size = max(gaps, key=gaps.__getitem__)
            if gaps[size][0] > 0.03 and gaps[size][1] > 4:
                scores = {size: gap for size, (gap, _) in gaps.items()}
                return Structure(True, min(size, max_clusters), scores, "gap", "Groups overlap.")
    top = min(6, max_clusters, n_distinct)
    scores = segment_silhouettes(matrix, range(min(3, top), top + 1), rng)
    size = max(scores, key=scores.__getitem__)
    return Structure(False, size, scores, "silhouette", "No groups are set apart.")
