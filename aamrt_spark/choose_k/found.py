"""Two ways to count groups: valleys between a mixture's components, and jumps in the leak."""

from dataclasses import dataclass

import numpy as np

from aamrt_spark.choose_k.merging import Stage, merge_components
from aamrt_spark.guides.choice import CLEAR_JUMP, Grouping, can_show_gaps
from aamrt_spark.guides.kmeans import centroid_silhouette
from aamrt_spark.guides.mixture import fit_components
from aamrt_spark.guides.tidy import Tidy
from aamrt_spark.guides.tidy.skew import unskew

# The z-score of a valley that keeps two groups apart; chance passes it for one pair in 400.
_VALLEY = 2.8
# With about one component for each group, a fainter valley (one pair in 30) is unlikely to come
# from cutting a group up. With few rows for each dimension, some direction always shows one.
_FAINT_VALLEY, _FAINT_ROWS_PER_DIMENSION, _FEW_SPARE_COMPONENTS = 1.8, 10, 3
# The mixture starts with spare components for so many groups, and again for more if it runs short.
_FIRST_GROUPS, _MOST_GROUPS, _SPARE_COMPONENTS = 20, 64, 6
# The best jump of many sizes must be more than clear: the first figure if a valley shows structure
# too, and else the second plus an allowance, since a few hundred rows leave gaps by chance.
_CONFIRMED_JUMP, _LONE_JUMP, _CHANCE_ROWS = 4.0, 5.0, 600
_ROWS_PER_GROUP = 10  # on average; a smaller group cannot keep its links to itself
_COMPACT_SILHOUETTE = 0.5  # Kaufman and Rousseeuw's "reasonable structure"


@dataclass(frozen=True, eq=False)
class FoundGroups:
    """Distinct groups are compact or have a clear jump, and so are plain enough to present."""

    size: int
    grouping: Grouping
    criterion: str
    scores: dict[int, float]  # by number of groups
    jump: float
    is_distinct: bool
    smooth: np.ndarray | None = None  # the columns in which valleys were found
    by_categories: bool = False  # whether some two groups need those to be told apart


def by_valleys(sample: Tidy, max_clusters: int, rng: np.random.Generator) -> FoundGroups | None:
    """The most groups that all have a valley between them."""
    first, most = unskew(sample.smooth), _FIRST_GROUPS
    found = _merged(sample, first, most, rng)
    if found and found.size > most / 2 and found.is_distinct:
        most = max(max_clusters, _MOST_GROUPS)
        found = _merged(sample, first, most, rng) or found
    # A logarithm can hide a small cluster by taking it for a tail.
    second = unskew(sample.smooth, found.grouping.labels) if found else sample.smooth
    return found if np.array_equal(first, second) else _merged(sample, second, most, rng) or found


def _merged(
    sample: Tidy, smooth: np.ndarray, most: int, rng: np.random.Generator
) -> FoundGroups | None:
    rows = sample.mixed(smooth)
    memberships = fit_components(rows, most + _SPARE_COMPONENTS, rng)
    stages = dict(merge_components(rows, memberships, rng))
    scores = {size: stages[size].separation for size in sorted(stages)}
    if not (size := max((size for size in scores if scores[size] >= _VALLEY), default=0)):
        return None
    is_simple = len(memberships) - size <= _FEW_SPARE_COMPONENTS
    while is_simple and _has_faint_valley(stages.get(size + 1)):
        size += 1
    labels = stages[size].labels
    counted = labels >= 0
    jump = sample.graph.jump(labels)
    silhouette = centroid_silhouette(sample.matrix[counted], labels[counted])
    is_distinct = silhouette >= _COMPACT_SILHOUETTE or jump >= CLEAR_JUMP
    grouping = Grouping("mixture", labels, "no other guide finds more groups that stand apart")
    by_categories = stages[size].smooth_separation < _FAINT_VALLEY
    return FoundGroups(
        size, grouping, "separation", scores, jump, is_distinct, rows.smooth, by_categories
    )


def _has_faint_valley(stage: Stage | None) -> bool:
    if stage is None or stage.rows_per_dimension < _FAINT_ROWS_PER_DIMENSION:
        return False
    return stage.separation >= _FAINT_VALLEY


def by_graph(sample: Tidy, max_clusters: int, is_confirmed: bool) -> FoundGroups | None:
    """The most groups that leak far less than one more would. They may have any shape."""
    if not sample.is_mostly_smooth:
        return None
    graph = sample.graph
    jumps = graph.jumps(min(max(max_clusters, _MOST_GROUPS), len(graph) // _ROWS_PER_GROUP))
    needed = _CONFIRMED_JUMP if is_confirmed else _LONE_JUMP + _CHANCE_ROWS / len(graph)
    if max(jumps.values(), default=0) < needed:
        return None
    size = max(size for size in jumps if jumps[size] >= _CONFIRMED_JUMP)
    labels = graph.labels(size)
    if not can_show_gaps(sample, labels):
        return None
    return FoundGroups(size, Grouping("graph", labels), "jump", jumps, jumps[size], True)
