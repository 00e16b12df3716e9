"""The "auto" rule: test for clusters, and give their number and the reason."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from threadpoolctl import threadpool_limits

from aamrt_spark.choose_k.columns import Columns, reshape_columns
from aamrt_spark.choose_k.copula import copula_gap
from aamrt_spark.choose_k.kmeans import (
    centroid_silhouette,
    count_distinct_rows,
    segment_silhouettes,
)
from aamrt_spark.choose_k.merging import Groups, merge_components
from aamrt_spark.choose_k.mixture import MixedRows, fit_mixture
from aamrt_spark.choose_k.points import Points, leading_components, one_hot
from aamrt_spark.choose_k.rows import MIN_GROUP_ROWS, fill_from_neighbours, is_copy, is_lone
from aamrt_spark.choose_k.screening import informative_columns
from aamrt_spark.choose_k.skew import standardise, unskew

SAMPLE_ROWS = 6000
# Wide tables get fewer rows. A nominal column costs several cells, for its indicators.
SAMPLE_CELLS = 600_000
CELLS_PER_NOMINAL = 4
MIN_SAMPLE_ROWS = 600
SILHOUETTE_ROWS = 2000
MAX_DIMENSIONS = 20
# The mixture starts with more components than there can be clusters, however low the limit.
MIN_COMPONENTS = 20
SPARE_COMPONENTS = 6
# Up to this many rows the count depends on where the mixture starts, so three fits vote.
VOTING_ROWS = 800
# The sizes offered to a table with no clusters, with overlapping ones, and with many loose ones.
SEGMENT_SIZES = range(3, 7)
OVERLAP_SIZES = range(2, 7)
SUMMARY_SIZES = range(3, 11)
# Real tables often hold many small groups. More groups than a summary has are kept if they are
# firmly separated, or their silhouette is clear, or it is this many times the best summary's.
FIRM_SEPARATION = 5.0
CLEAR_SILHOUETTE = 0.6
CROWD_RATIO = 1.1
SIMPLE_CROWD_RATIO = 0.6
# Below this many rows a real gap may go unproven, so two segments are offered as well.
FEW_ROWS = 50


@dataclass(frozen=True)
class Structure:
    """What `find_structure` concluded."""

    has_structure: bool
    n_clusters: int  # without structure, the size of a useful segmentation
    scores: dict[int, float]  # the criterion at each size examined
    criterion: str  # "separation" or "silhouette"
    reason: str  # one sentence of evidence


def find_structure(points: Points, max_clusters: int, seed: int) -> Structure:
    """Decide whether the rows form clusters, and how many, up to `max_clusters`."""
    if points.is_constant():
        return Structure(False, 1, {}, "silhouette", "All rows are identical.")
    # The arrays are small: threads would cost time, and make sums depend on the number of cores.
    with threadpool_limits(1):
        rng = np.random.default_rng(seed)
        width = points.numeric.shape[1] + CELLS_PER_NOMINAL * points.nominal.shape[1]
        sample = points.sample(max(MIN_SAMPLE_ROWS, min(SAMPLE_ROWS, SAMPLE_CELLS // width)), rng)
        return _examine(sample.take(~is_copy(sample.numeric)), max_clusters, rng)


def _examine(sample: Points, max_clusters: int, rng: np.random.Generator) -> Structure:
    if len(sample) < 2 * MIN_GROUP_ROWS:
        return _segmentation(sample, max_clusters, "There are too few rows to show clusters", rng)

    columns = informative_columns(reshape_columns(sample, rng))
    if columns.smooth.size + columns.codes.size == 0:
        evidence = "No column has two peaks or depends on another column"
        return _segmentation(sample, max_clusters, evidence, rng)

    filled = fill_from_neighbours(columns.smooth, rng)
    kept = ~is_lone(unskew(filled))
    columns = Columns(standardise(filled[kept]), columns.has_valley, columns.codes[kept])
    n_fits = 3 if len(sample) <= VOTING_ROWS else 1
    fits = [_find_groups(columns, max_clusters, rng) for _ in range(n_fits)]
    groups = sorted(fits, key=lambda fit: fit.size)[n_fits // 2]
    if groups.size > 1:
        return _clusters(sample.take(kept), groups, max_clusters, rng)
    if columns.smooth.shape[1] > 1 and (gap := copula_gap(columns.smooth, rng)):
        return _overlapping_groups(sample.take(kept), gap, max_clusters, rng)
    evidence = "No gap or contrast sets one group of rows apart from the rest"
    return _segmentation(sample, max_clusters, evidence, rng)


def _find_groups(columns: Columns, max_clusters: int, rng: np.random.Generator) -> Groups:
    """Fit and merge a mixture, then again if the groups change which columns look skewed."""
    indicators, owner = one_hot(columns.codes)
    n_dimensions = int(np.clip(len(indicators) // 20, 2, MAX_DIMENSIONS))
    n_components = max(max_clusters, MIN_COMPONENTS) + SPARE_COMPONENTS

    def groups_in(values: np.ndarray) -> Groups:
        rows = MixedRows(leading_components(values, n_dimensions, rng), indicators, owner)
        return merge_components(rows, fit_mixture(rows, n_components, rng))

    first = unskew(columns.smooth)
    groups = groups_in(first)
    # A logarithm can hide a small cluster by taking it for a tail.
    second = unskew(columns.smooth, groups.labels) if groups.size > 1 else columns.smooth
    if np.array_equal(first, second):
        return groups
    refitted = groups_in(second)
    return refitted if refitted.size > 1 else groups


def _clusters(
    sample: Points, groups: Groups, max_clusters: int, rng: np.random.Generator
) -> Structure:
    """The groups as found, unless they are many and a few broad ones describe the table better."""
    found = f"{groups.size} groups are each set apart from the others by {groups.evidence}"
    # A mixture that keeps nearly all its starting components may have missed further groups.
    is_complete = groups.size <= max(max_clusters, MIN_COMPONENTS)
    is_firm = is_complete and groups.separations[groups.size] >= FIRM_SEPARATION
    if groups.size > max(SUMMARY_SIZES) and not is_firm and max_clusters > min(SUMMARY_SIZES):
        matrix = _silhouette_matrix(sample, rng)
        scores = segment_silhouettes(matrix, [k for k in SUMMARY_SIZES if k <= max_clusters], rng)
        size = _smallest_good_size(scores)
        own = centroid_silhouette(matrix, groups.labels[: len(matrix)])
        ratio = SIMPLE_CROWD_RATIO if is_complete and groups.are_simple else CROWD_RATIO
        if own < min(CLEAR_SILHOUETTE, ratio * scores[size]):
            reason = (
                f"{found}, but they are loose (silhouette {own:.2f}), and {size} broader "
                f"clusters describe the table about as well or better ({scores[size]:.2f})."
            )
            return Structure(True, size, scores, "silhouette", reason)
    limit = f", but max_clusters is {max_clusters}" if groups.size > max_clusters else ""
    size = min(groups.size, max_clusters)
    return Structure(True, size, groups.separations, "separation", f"{found}{limit}.")


def _overlapping_groups(
    sample: Points, gap: float, max_clusters: int, rng: np.random.Generator
) -> Structure:
    matrix = _silhouette_matrix(sample, rng)
    scores = segment_silhouettes(matrix, [k for k in OVERLAP_SIZES if k <= max_clusters], rng)
    reason = (
        f"The groups overlap, but the rows cluster {-np.expm1(-gap):.0%} more tightly than in "
        "random tables with the same values and correlations."
    )
    return Structure(True, _smallest_good_size(scores), scores, "silhouette", reason)


def _segmentation(
    sample: Points, max_clusters: int, evidence: str, rng: np.random.Generator
) -> Structure:
    matrix = _silhouette_matrix(sample, rng)
    limit = min(max_clusters, max(2, min(count_distinct_rows(matrix), len(matrix) // 3)))
    sizes = OVERLAP_SIZES if len(matrix) < FEW_ROWS else SEGMENT_SIZES
    scores = segment_silhouettes(matrix, [k for k in sizes if k <= limit] or [limit], rng)
    size = _smallest_good_size(scores)
    reason = f"{evidence}, so the {size} segments are a convenient division, not natural groups."
    return Structure(False, size, scores, "silhouette", reason)


def _smallest_good_size(silhouettes: dict[int, float]) -> int:
    """Among sizes that are about as good, fewer segments are easier to use."""
    best = max(silhouettes.values())
    return min(size for size, score in silhouettes.items() if score >= best - 0.02)


def _silhouette_matrix(sample: Points, rng: np.random.Generator) -> np.ndarray:
    """The first rows of the sample, with the distances that the tree will use."""
    matrix = sample.take(np.arange(min(len(sample), SILHOUETTE_ROWS))).to_matrix()
    return leading_components(matrix, 50, rng)
