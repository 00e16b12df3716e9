"""The "auto" rule: test for clusters, and give their number and the reason."""

from __future__ import annotations

from dataclasses import dataclass, field, replace

import numpy as np

from aamrt_spark.choose_k.copula import copula_gap
from aamrt_spark.choose_k.found import FEW_GROUPS, FoundGroups, by_graph, by_valleys
from aamrt_spark.guides.kmeans import count_distinct_rows, segment_silhouettes
from aamrt_spark.guides.points import leading_components
from aamrt_spark.guides.tidy import Tidy
from aamrt_spark.guides.tidy.rows import MIN_GROUP_ROWS

# The sizes that people can use: of a table with no groups, with overlapping ones, and with more
# loose ones than anyone would read.
_SEGMENT_SIZES, _OVERLAP_SIZES, _SUMMARY_SIZES = range(3, 7), range(2, 7), range(3, FEW_GROUPS + 1)
_FEW_ROWS = 50  # below this a real gap may go unproven, so two segments are offered as well
_SILHOUETTE_ROWS, _SILHOUETTE_DIMENSIONS = 2000, 50  # enough to rank a few sizes
_ABOUT_AS_GOOD = 0.02  # k-means' own luck moves a silhouette this much


@dataclass(frozen=True)
class Structure:
    """What `find_structure` concluded. `found` has the groups, even if a limit set another size."""

    has_structure: bool
    n_clusters: int  # without structure, the size of a useful segmentation
    scores: dict[int, float]  # the criterion at each size examined
    criterion: str  # "separation", "jump" or "silhouette"
    reason: str  # one sentence of evidence; empty if the size is the number of groups found
    found: FoundGroups | None = field(default=None, compare=False)
    absence: str = ""  # without structure, the evidence alone


def find_structure(sample: Tidy | None, max_clusters: int, min_clusters: int = 1) -> Structure:
    """Decide whether the rows form clusters, and how many."""
    if sample is None:
        return Structure(False, 1, {}, "silhouette", "All rows are identical.")
    allowed, rng = range(min_clusters, max_clusters + 1), np.random.default_rng(sample.seed)
    if len(sample) < 2 * MIN_GROUP_ROWS:
        return _segmentation(sample, allowed, "There are too few rows to show clusters")
    if not sample.is_informative:
        return _segmentation(
            sample, allowed, "No column has two peaks or depends on another column"
        )

    valleys = by_valleys(sample, max_clusters, rng)
    if valleys and valleys.is_simple and valleys.is_distinct:  # there is no shape to look for
        return _clusters(sample, valleys, allowed)
    shapes = by_graph(sample, max_clusters, is_confirmed=valleys is not None)
    if candidates := [found for found in (valleys, shapes) if found]:
        return _clusters(sample, max(candidates, key=lambda found: found.rank), allowed)
    if sample.smooth.shape[1] > 1 and (gap := copula_gap(sample.smooth, rng)):
        reason = (
            f"The groups overlap, but the rows cluster {-np.expm1(-gap):.0%} more tightly than in "
            "random tables with the same values and correlations."
        )
        return replace(_by_silhouette(sample, _OVERLAP_SIZES, allowed), reason=reason)
    evidence = "No gap sets one group of rows apart from the rest"
    return _segmentation(sample, allowed, evidence)


def _clusters(sample: Tidy, found: FoundGroups, allowed: range) -> Structure:
    fewest, most = allowed[0], allowed[-1]
    if not found.is_distinct and found.size > max(FEW_GROUPS, fewest):
        summary = _by_silhouette(sample, _SUMMARY_SIZES, allowed)
        reason = f"{summary.n_clusters} broad clusters sum up the table's many small, loose groups."
        return replace(summary, reason=reason)
    reason = ""
    if found.size > most:
        reason = (
            f"The rows form more groups than max_clusters={most}, so some clusters hold several."
        )
    elif found.size < fewest:
        reason = f"The rows form fewer groups than min_clusters={fewest}, so some are divided."
    size = min(max(found.size, fewest), most)
    return Structure(True, size, found.scores, found.criterion, reason, found)


def _segmentation(sample: Tidy, allowed: range, evidence: str) -> Structure:
    n_distinct = count_distinct_rows(sample.points.take(np.s_[:_SILHOUETTE_ROWS]).to_matrix())
    limit = min(allowed[-1], max(2, allowed[0], min(n_distinct, len(sample) // 3)))
    sizes = _OVERLAP_SIZES if len(sample) < _FEW_ROWS else _SEGMENT_SIZES
    best = _by_silhouette(sample, sizes, range(allowed[0], limit + 1))
    reason = convenient_division(evidence, best.n_clusters)
    return replace(best, has_structure=False, reason=reason, absence=evidence)


def convenient_division(evidence: str, size: int) -> str:
    return f"{evidence}, so the {size} segments are a convenient division, not natural groups."


def _by_silhouette(sample: Tidy, sizes: range, allowed: range) -> Structure:
    """The smallest of the best `sizes` for k-means, or if none is allowed, the nearest that is."""
    rng = np.random.default_rng(sample.seed)
    matrix = sample.points.take(np.s_[:_SILHOUETTE_ROWS]).to_matrix()
    matrix = leading_components(matrix, _SILHOUETTE_DIMENSIONS, rng)
    nearest = min(max(sizes[0], allowed[0]), allowed[-1])
    scores = segment_silhouettes(matrix, [s for s in sizes if s in allowed] or [nearest], rng)
    size = min(s for s in scores if scores[s] >= max(scores.values()) - _ABOUT_AS_GOOD)
    return Structure(True, size, scores, "silhouette", "")
