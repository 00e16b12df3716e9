"""Two ways to count groups: valleys between a mixture's components, and jumps in the leak."""

from dataclasses import dataclass

import numpy as np

from aamrt_spark.guides.choice import CLEAR_JUMP, Grouping, can_show_gaps
from aamrt_spark.guides.kmeans import centroid_silhouette
from aamrt_spark.guides.merging import Stage, merge_components
from aamrt_spark.guides.mixture import fit_components
from aamrt_spark.guides.tidy import Tidy
from aamrt_spark.guides.tidy.skew import unskew

# The z-score of a valley that keeps two groups apart; chance passes it for one pair in 400.
_VALLEY = 2.8
# With about one component for each group, a fainter valley (one pair in 30) is unlikely to come
# from cutting a group up. With few rows for each dimension, some direction always shows one.
_FAINT_VALLEY, _FAINT_ROWS_PER_DIMENSION, _FEW_SPARE_COMPONENTS = 1.8, 10, 3
_BLOB_COMPONENTS = 3  # a skewed or wide blob takes up to so many, and a ring far more
# The mixture starts with spare components for so many groups, and again for more if it runs short.
_FIRST_GROUPS, _MOST_GROUPS, _SPARE_COMPONENTS = 20, 64, 6
# The best jump of many sizes must be more than clear, and more still if no valley bears it out.
_CONFIRMED_JUMP, _LONE_JUMP = 4.0, 5.0
_CHANCE_ROWS = 100  # a table this small leaves gaps by chance, and needs twice the jump
FEW_GROUPS = 10  # as many as people read; real tables often hold more, small and loose
_VOTING_ROWS = 800  # up to here the count depends on where the mixture starts, so three fits vote
_ROWS_PER_GROUP = 10  # on average; a smaller group cannot keep its links to itself
# Where Kaufman and Rousseeuw's "reasonable" and "weak" structure begin.
_COMPACT_SILHOUETTE, _WEAK_SILHOUETTE = 0.5, 0.25


@dataclass(frozen=True, eq=False)
class FoundGroups:
    size: int
    grouping: Grouping
    criterion: str
    scores: dict[int, float]  # by number of groups
    jump: float
    smooth: np.ndarray  # the columns in which they were found
    silhouette: float = 0.0
    is_simple: bool = False  # whether about one component describes each group
    components_each: float = 1.0
    by_categories: bool = False  # whether some two groups need those to be told apart

    @property
    def is_compact(self) -> bool:
        return self.silhouette >= _COMPACT_SILHOUETTE

    @property
    def is_distinct(self) -> bool:
        """Whether the groups are plain enough to present as they are."""
        are_few = self.size <= FEW_GROUPS and self.silhouette >= _WEAK_SILHOUETTE
        return self.is_compact or self.jump >= CLEAR_JUMP or (are_few and self.is_simple)

    @property
    def rank(self) -> tuple[bool, int, float]:
        """Of two counts, the higher wins, unless it may only have cut a curved group to pieces."""
        are_blobs = self.is_distinct and self.components_each <= _BLOB_COMPONENTS
        return are_blobs or self.jump >= CLEAR_JUMP, self.size, self.jump


def by_valleys(sample: Tidy, max_clusters: int, rng: np.random.Generator) -> FoundGroups | None:
    """The most groups that all have a valley between them."""
    n_fits = 3 if len(sample) <= _VOTING_ROWS else 1
    fits = [_one_count(sample, max_clusters, rng) for _ in range(n_fits)]
    return sorted(fits, key=lambda found: found.size if found else 1)[n_fits // 2]


def _one_count(sample: Tidy, max_clusters: int, rng: np.random.Generator) -> FoundGroups | None:
    first, most = unskew(sample.smooth), _FIRST_GROUPS
    found = _merged(sample, first, most, rng)
    if found and found.size > FEW_GROUPS and found.is_distinct:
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
    if not any(stage.faintest.firm >= _VALLEY for stage in stages.values()):
        return None
    scores = {size: stages[size].faintest.separation for size in sorted(stages)}
    size = max(size for size in scores if scores[size] >= _VALLEY)
    is_simple = len(memberships) - size <= _FEW_SPARE_COMPONENTS
    while is_simple and _has_faint_valley(stages.get(size + 1)):
        size += 1
    labels = stages[size].labels
    silhouette = centroid_silhouette(sample.matrix[labels >= 0], labels[labels >= 0])
    return FoundGroups(
        size,
        Grouping("mixture", labels, "it found these groups, with a valley between every two"),
        "separation",
        scores,
        sample.graph.jump(labels),
        rows.smooth,
        silhouette=silhouette,
        is_simple=is_simple,
        components_each=len(memberships) / size,
        by_categories=stages[size].faintest.smooth < _FAINT_VALLEY,
    )


def _has_faint_valley(stage: Stage | None) -> bool:
    if stage is None or stage.rows_per_dimension < _FAINT_ROWS_PER_DIMENSION:
        return False
    return stage.faintest.separation >= _FAINT_VALLEY


def by_graph(sample: Tidy, max_clusters: int, is_confirmed: bool) -> FoundGroups | None:
    """The most groups that leak far less than one more would. They may have any shape."""
    if not sample.has_shapes:
        return None
    graph = sample.graph
    jumps = graph.jumps(min(max(max_clusters, _MOST_GROUPS), len(graph) // _ROWS_PER_GROUP))
    allowance = 1 + _CHANCE_ROWS / len(graph)
    sizes = [size for size in jumps if jumps[size] >= _CONFIRMED_JUMP * allowance]
    if not sizes or not (is_confirmed or max(jumps.values()) >= _LONE_JUMP * allowance):
        return None
    size = max(sizes)
    labels = graph.labels(size)
    if not can_show_gaps(sample, labels):
        return None
    near = {other: jump for other, jump in jumps.items() if other <= size + FEW_GROUPS}
    return FoundGroups(size, Grouping("graph", labels), "jump", near, jumps[size], sample.smooth)
