"""The second step of a fit: look for groups in the sample.

Groups are *separated* if the density dips between every two or, in a table of few columns, if far
fewer links between neighbours leave them than would leave one group more.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field

import numpy as np
from sklearn.metrics.cluster import contingency_matrix

from aamrt_spark.guides.cleaning import MIN_GROUP_ROWS
from aamrt_spark.guides.kmeans import k_means_labels
from aamrt_spark.guides.merging import merge_components
from aamrt_spark.guides.mixture import STARTS, best_components, mixture_labels
from aamrt_spark.guides.sample import ClusteringSample, clustering_sample
from aamrt_spark.model.findings import SAME_ROWS
from aamrt_spark.model.fit import GuideName
from aamrt_spark.prepare.selection import Selection
from aamrt_spark.prepare.valley import CLEAR_VALLEY
from aamrt_spark.settings import GuideChoice
from aamrt_spark.tree.criterion import SquaredError

_FEW_COLUMNS = 3  # in more, neighbours are too far apart to show a shape
# A mixture is *simple* with at most so many more components than groups. A faint valley (chance
# gives one in 30) is then unlikely to come from cutting a group up, and it counts too.
_SPARE_COMPONENTS, _FAINT_VALLEY = 2, 1.8
_FIRST_COMPONENTS, _MOST_COMPONENTS = 26, 70
_CLEAR_JUMP = 4.0  # cutting a cloud with no groups once more seldom raises its conductance so much
_CHANCE_ROWS = 100
_SHAPE = 2.0  # times the links that k-means cuts; in a cloud, chance saves fewer


@dataclass(frozen=True, eq=False)
class Groups:
    """`labels` are per row of the sample; -1 is in no group.

    If they were counted, `scores` has the `criterion` at each number of groups.
    """

    sample: ClusteringSample
    guide: GuideName
    labels: np.ndarray
    criterion: str = ""
    scores: Mapping[int, float] = field(default_factory=dict)
    n_components: int = 0

    @property
    def size(self) -> int:
        return len(np.unique(self.labels[self.labels >= 0]))

    @property
    def is_simple(self) -> bool:
        """Whether about one Gaussian describes each group."""
        return self.size > 1 and 0 < self.n_components <= self.size + _SPARE_COMPONENTS


def find_groups(selection: Selection, criterion: SquaredError) -> Groups | None:
    """The most groups that are separated: one if there is no gap. None if no rows differ."""
    if not (sample := clustering_sample(selection, criterion)):
        return None
    is_informative = any(profile.is_informative for profile in selection.profiles.values())
    if not is_informative or len(sample) < 2 * MIN_GROUP_ROWS:
        return Groups(sample, "mixture", np.zeros(len(sample), dtype=int))
    blobs = _by_valleys(sample, _FIRST_COMPONENTS)
    if blobs.size > _FIRST_COMPONENTS / 2:  # it may have run short of components
        blobs = _by_valleys(sample, _MOST_COMPONENTS)
    # An easing suits a whole column, and may distort the groups in it. Within a group, amounts
    # spread in proportion to their size, and other numbers evenly.
    may_be_distorted = blobs.size > 1 and not blobs.is_simple
    if may_be_distorted and (plain := clustering_sample(selection, criterion, in_logs=True)):
        again = _by_valleys(plain, 2 * (blobs.size + _SPARE_COMPONENTS))
        if again.is_simple and again.n_components < blobs.n_components:
            blobs, sample = again, plain
    if not _may_have_shapes(sample):
        return blobs
    shapes = _by_jumps(sample)
    # A mixture cuts a curved group to pieces, or cuts across several.
    is_credible = blobs.is_simple and _are_nested(blobs.labels, shapes.labels)
    return blobs if shapes.size == 1 or is_credible else shapes


def _are_nested(some: np.ndarray, others: np.ndarray) -> bool:
    """Whether one labelling only divides the groups of the other, but for a few rows."""
    counts = contingency_matrix(some, others)
    return max(counts.max(axis=0).sum(), counts.max(axis=1).sum()) >= SAME_ROWS * len(some)


def _may_have_shapes(sample: ClusteringSample) -> bool:
    """Along one line, chance leaves many gaps, and so do the steps of any number of columns."""
    return 1 < sample.n_columns <= _FEW_COLUMNS and sample.is_continuous


def _allowance(sample: ClusteringSample) -> float:
    """A small table leaves gaps by chance, so it needs this many times the evidence."""
    return 1 + _CHANCE_ROWS / len(sample)


def _by_valleys(sample: ClusteringSample, n_components: int) -> Groups:
    components = best_components(sample, n_components, np.random.default_rng(sample.seed))
    merged = reversed([*merge_components(sample, components.argmax(axis=0))])
    stages = dict(enumerate(merged, 2))
    scores = {size: stage.separation for size, stage in stages.items()}
    size = max((size for size in scores if scores[size] >= CLEAR_VALLEY), default=1)
    while (finer := stages.get(size + 1)) and len(components) <= size + 1 + _SPARE_COMPONENTS:
        # With few rows for each dimension, some direction always shows a faint valley.
        has_rows = finer.n_rows >= 2 * MIN_GROUP_ROWS * sample.points.shape[1]
        if not has_rows or finer.separation < _FAINT_VALLEY:
            break
        size += 1
    labels = stages[size].labels if size > 1 else np.zeros(len(sample), dtype=int)
    return Groups(sample, "mixture", labels, "separation", scores, len(components))


def _by_jumps(sample: ClusteringSample) -> Groups:
    graph = sample.graph
    jumps = graph.jumps(min(_MOST_COMPONENTS, len(graph) // (2 * MIN_GROUP_ROWS)))
    least = _CLEAR_JUMP * _allowance(sample)
    size = max((size for size in jumps if jumps[size] >= least), default=1)
    return Groups(sample, "graph", graph.labels(size), "jump", jumps)


def run_guide(guide: GuideName, sample: ClusteringSample, size: int) -> Groups:
    """There may be fewer groups than `size`, if the rows have too few distinct values."""
    if guide == "graph":
        return Groups(sample, guide, sample.graph.labels(size))
    rng = np.random.default_rng(sample.seed)
    # Copies are no evidence of a group, but they do pull on its centre, as row weights should.
    copies = sample.take(np.repeat(np.arange(len(sample)), sample.counts))
    if guide == "kmeans":
        labels = k_means_labels(copies.points, size, rng, STARTS)
    else:
        labels = mixture_labels(copies, size, rng)
    return Groups(sample, guide, labels[sample.counts.cumsum() - 1])


def select_clustering(found: Groups, size: int, guide: GuideChoice) -> Groups:
    """Groups of a given number. For "auto" the mixture's, or a shape that cuts fewer links."""
    sample = found.sample

    def by(guide: GuideName) -> Groups:
        is_counted = (found.guide, found.size) == (guide, size)
        return found if is_counted else run_guide(guide, sample, size)

    if guide != "auto" or not _may_have_shapes(sample):
        return by("mixture" if guide == "auto" else guide)
    shapes, blobs = by("graph"), by("mixture")
    own, other = (sample.graph.conductance(groups.labels) for groups in (shapes, blobs))
    is_better = own < other or blobs.size < size
    return shapes if is_better and (shapes is found or is_shape(shapes)) else blobs


def is_shape(groups: Groups) -> bool:
    """Whether k-means would cut through the groups, and cut far more links than they do."""
    if not _may_have_shapes(sample := groups.sample):
        return False
    balls = run_guide("kmeans", sample, groups.size)
    own, other = (sample.graph.conductance(each.labels) for each in (groups, balls))
    return other >= _SHAPE * _allowance(sample) * own


def rest_on_one_column(groups: Groups) -> bool:
    """Whether one column of many shows every gap between the groups, and the others show none."""
    sample = groups.sample.take(np.flatnonzero(groups.labels >= 0))
    labels = groups.labels[groups.labels >= 0]

    def gaps(part: ClusteringSample) -> list[bool]:
        return [stage.separation >= CLEAR_VALLEY for stage in merge_components(part, labels)]

    if sample.n_columns <= _FEW_COLUMNS:
        return False
    own = sample.most_telling(labels)
    return all(gaps(sample.without(~own))) and not any(gaps(sample.without(own)))
