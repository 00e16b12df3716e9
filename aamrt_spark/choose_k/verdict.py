"""The "auto" rule: test for clusters, and give their number and the reason."""

from __future__ import annotations

from dataclasses import dataclass, field

import numpy as np
from threadpoolctl import threadpool_limits

from aamrt_spark.choose_k.columns import Columns, reshape_columns
from aamrt_spark.choose_k.copula import copula_gap
from aamrt_spark.choose_k.found import FoundGroups
from aamrt_spark.choose_k.kmeans import (
    centroid_silhouette,
    count_distinct_rows,
    segment_silhouettes,
)
from aamrt_spark.choose_k.merging import have_gaps, merge_components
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
# Groups are distinct from this silhouette, with none, one or both of: gaps between them all, and
# simple shapes. Those that repeated values make in business tables have up to 0.35.
DISTINCT_SILHOUETTES = (CLEAR_SILHOUETTE, 0.4, -1.0)
LARGEST_SHARE = 0.6  # of the rows, in a segment that people can use
# Below this many rows a real gap may go unproven, so two segments are offered as well.
FEW_ROWS = 50


@dataclass(frozen=True)
class Structure:
    """What `find_structure` concluded. `found` has the groups, where the size is their number."""

    has_structure: bool
    n_clusters: int  # without structure, the size of a useful segmentation
    scores: dict[int, float]  # the criterion at each size examined
    criterion: str  # "separation" or "silhouette"
    reason: str  # one sentence of evidence
    found: FoundGroups | None = field(default=None, compare=False)
    is_distinct: bool = False  # whether those groups are plain enough to present as they are
    absence: str = ""  # without structure, the evidence alone


def find_structure(
    points: Points, max_clusters: int, seed: int, min_clusters: int = 1
) -> Structure:
    """Decide whether the rows form clusters, and how many."""
    if points.is_constant():
        return Structure(False, 1, {}, "silhouette", "All rows are identical.")
    # The arrays are small: threads would cost time, and make sums depend on the number of cores.
    with threadpool_limits(1):
        rng = np.random.default_rng(seed)
        width = points.numeric.shape[1] + CELLS_PER_NOMINAL * points.nominal.shape[1]
        size = max(MIN_SAMPLE_ROWS, min(SAMPLE_ROWS, SAMPLE_CELLS // width))
        rows = rng.permutation(len(points))[:size]
        rows = rows[~is_copy(points.numeric[rows])]
        return _examine(points.take(rows), rows, range(min_clusters, max_clusters + 1), rng)


def _examine(
    sample: Points, rows: np.ndarray, allowed: range, rng: np.random.Generator
) -> Structure:
    if len(sample) < 2 * MIN_GROUP_ROWS:
        return _segmentation(sample, allowed, "There are too few rows to show clusters", rng)

    columns = informative_columns(reshape_columns(sample, rng))
    if columns.smooth.size + columns.codes.size == 0:
        evidence = "No column has two peaks or depends on another column"
        return _segmentation(sample, allowed, evidence, rng)

    filled = fill_from_neighbours(columns.smooth, rng)
    kept = ~is_lone(unskew(filled))
    columns = Columns(standardise(filled[kept]), columns.has_valley, columns.codes[kept])
    n_fits = 3 if len(sample) <= VOTING_ROWS else 1
    fits = [_find_groups(columns, rows[kept], allowed[-1], rng) for _ in range(n_fits)]
    found = sorted(fits, key=lambda fit: fit.groups.size)[n_fits // 2]
    if found.groups.size > 1:
        return _clusters(sample.take(kept), found, allowed, rng)
    if columns.smooth.shape[1] > 1 and (gap := copula_gap(columns.smooth, rng)):
        return _overlapping_groups(sample.take(kept), gap, allowed, rng)
    evidence = "No gap or contrast sets one group of rows apart from the rest"
    return _segmentation(sample, allowed, evidence, rng)


def _find_groups(
    columns: Columns, positions: np.ndarray, max_clusters: int, rng: np.random.Generator
) -> FoundGroups:
    """Fit and merge a mixture, then again if the groups change which columns look skewed."""
    indicators, owner = one_hot(columns.codes)
    n_dimensions = int(np.clip(len(indicators) // 20, 2, MAX_DIMENSIONS))
    n_components = max(max_clusters, MIN_COMPONENTS) + SPARE_COMPONENTS

    def groups_in(values: np.ndarray) -> FoundGroups:
        rows = MixedRows(leading_components(values, n_dimensions, rng), indicators, owner)
        groups = merge_components(rows, fit_mixture(rows, n_components, rng))
        return FoundGroups(groups, positions, rows.smooth)

    first = unskew(columns.smooth)
    found = groups_in(first)
    # A logarithm can hide a small cluster by taking it for a tail.
    second = (
        unskew(columns.smooth, found.groups.labels) if found.groups.size > 1 else columns.smooth
    )
    if np.array_equal(first, second):
        return found
    refitted = groups_in(second)
    return refitted if refitted.groups.size > 1 else found


def _clusters(
    sample: Points, found: FoundGroups, allowed: range, rng: np.random.Generator
) -> Structure:
    """The groups as found, unless they are many and a few broad ones describe the table better."""
    groups, fewest, most = found.groups, allowed[0], allowed[-1]
    matrix = _silhouette_matrix(sample, rng)
    own = centroid_silhouette(matrix, groups.labels[: len(matrix)])
    # A mixture that keeps nearly all its starting components may have missed further groups.
    is_complete = groups.size <= max(most, MIN_COMPONENTS)
    is_firm = is_complete and groups.separations[groups.size] >= FIRM_SEPARATION
    if groups.size > max(SUMMARY_SIZES) and not is_firm and most > min(SUMMARY_SIZES):
        scores = segment_silhouettes(matrix, _among(SUMMARY_SIZES, allowed), rng)
        size = _smallest_good_size(scores)
        ratio = SIMPLE_CROWD_RATIO if is_complete and groups.are_simple else CROWD_RATIO
        if size < groups.size and own < min(CLEAR_SILHOUETTE, ratio * scores[size]):
            reason = (
                f"The rows form many small, loose groups (silhouette {own:.2f}), and {size} "
                f"broader clusters describe the table about as well or better ({scores[size]:.2f})."
            )
            return Structure(True, size, scores, "silhouette", reason)
    size = min(max(groups.size, fewest), most)
    if size != groups.size:
        reason = (
            f"The rows form more groups than max_clusters={most}, so some clusters hold several."
            if size < groups.size
            else f"The rows form fewer groups than min_clusters={fewest}, so some are divided."
        )
        return Structure(True, size, groups.separations, "separation", reason)
    has_gaps = have_gaps(found.smooth, groups.labels)
    is_distinct = own >= DISTINCT_SILHOUETTES[has_gaps + groups.are_simple]
    if groups.by_categories and not has_gaps:  # a flag or a heap of zeros sets any minority apart
        is_distinct &= np.bincount(groups.labels + 1).max() <= LARGEST_SHARE * len(groups.labels)
    reason = f"The rows form {size} groups."
    return Structure(True, size, groups.separations, "separation", reason, found, bool(is_distinct))


def _overlapping_groups(
    sample: Points, gap: float, allowed: range, rng: np.random.Generator
) -> Structure:
    matrix = _silhouette_matrix(sample, rng)
    scores = segment_silhouettes(matrix, _among(OVERLAP_SIZES, allowed), rng)
    reason = (
        f"The groups overlap, but the rows cluster {-np.expm1(-gap):.0%} more tightly than in "
        "random tables with the same values and correlations."
    )
    return Structure(True, _smallest_good_size(scores), scores, "silhouette", reason)


def _segmentation(
    sample: Points, allowed: range, evidence: str, rng: np.random.Generator
) -> Structure:
    matrix = _silhouette_matrix(sample, rng)
    limit = min(allowed[-1], max(2, allowed[0], min(count_distinct_rows(matrix), len(matrix) // 3)))
    sizes = OVERLAP_SIZES if len(matrix) < FEW_ROWS else SEGMENT_SIZES
    scores = segment_silhouettes(matrix, _among(sizes, range(allowed[0], limit + 1)), rng)
    size = _smallest_good_size(scores)
    reason = convenient_division(evidence, size)
    return Structure(False, size, scores, "silhouette", reason, absence=evidence)


def convenient_division(evidence: str, size: int) -> str:
    return f"{evidence}, so the {size} segments are a convenient division, not natural groups."


def _among(sizes: range, allowed: range) -> list[int]:
    """Those that are allowed, or else the nearest that is."""
    return [size for size in sizes if size in allowed] or [
        min(max(sizes[0], allowed[0]), allowed[-1])
    ]


def _smallest_good_size(silhouettes: dict[int, float]) -> int:
    """Among sizes that are about as good, fewer segments are easier to use."""
    best = max(silhouettes.values())
    return min(size for size, score in silhouettes.items() if score >= best - 0.02)


def _silhouette_matrix(sample: Points, rng: np.random.Generator) -> np.ndarray:
    """The first rows of the sample, with the distances that the tree will use."""
    matrix = sample.take(np.arange(min(len(sample), SILHOUETTE_ROWS))).to_matrix()
    return leading_components(matrix, 50, rng)
