"""What the sample shows of natural groups, and what may be said of a tree that stands for them."""

from functools import cached_property

import numpy as np

from aamrt_spark.choose_k.found import FoundGroups
from aamrt_spark.choose_k.verdict import Structure, find_structure
from aamrt_spark.guides.choice import Contest, Grouping, shared_rows
from aamrt_spark.guides.merging import have_gaps
from aamrt_spark.guides.sample import points_for_verdict
from aamrt_spark.guides.tidy import Tidy, tidy_sample
from aamrt_spark.numeric.block import Block
from aamrt_spark.prepare.selection import Selection
from aamrt_spark.sampling.resamples import repeat_by_weight
from aamrt_spark.tree.binned_tree import BinnedTree
from aamrt_spark.tree.training import TrainingData

# Clusters stand for the groups if they share this many of all rows, and most of each group's.
_SAME_ROWS = 0.8
# A gap between curved groups cannot be checked along a line, so these must be followed closely.
_SAME_CURVED_ROWS = 0.97


class Evidence:
    """Nothing is worked out until it is asked for."""

    def __init__(self, data: TrainingData, selection: Selection) -> None:
        self._data, self._selection = data, selection

    @cached_property
    def repeated(self) -> Block:
        """The fit's sample, as rows that each count once."""
        return repeat_by_weight(self._data.block)

    @cached_property
    def sample(self) -> Tidy | None:
        points = points_for_verdict(self.repeated, self._data.rows.criterion, self._selection.minor)
        return tidy_sample(points, self._selection.settings.seed)

    @cached_property
    def structure(self) -> Structure:
        settings = self._selection.settings
        most = max(2, settings.most_clusters)
        return find_structure(self.sample, most, min(settings.min_clusters or 1, most))

    @property
    def distinct(self) -> FoundGroups | None:
        found = self.structure.found
        return found if found and found.is_distinct else None

    def natural_grouping(self, size: int) -> Grouping | None:
        """The best guide's `size` groups, unless they would only be one division among many."""
        found = self.distinct
        counted = found.grouping if found and found.size == size else None
        # The graph would judge these badly: it hardly sees categories, or a few sparse rows.
        if found and counted and (found.by_categories or found.is_compact):
            return counted
        if not (self.sample and self.sample.is_informative and size < len(self.sample)):
            return None
        contest = Contest(self.sample, size, counted)
        is_natural = (
            (found and (found.size >= size or contest.is_repeatable()))
            or contest.has_clear_jump()
            or (
                self.structure.has_structure and (contest.finds_shapes() or contest.has_consensus())
            )
        )
        return contest.winner if is_natural else None

    def rows_of(self, grouping: Grouping) -> tuple[Block, np.ndarray]:
        """The rows that are in a group, each with its copies, and their groups."""
        assert self.sample
        counts = self.sample.counts * (grouping.labels >= 0)
        rows = np.repeat(self.sample.rows, counts)
        return self.repeated.take(rows), np.repeat(grouping.labels, counts)

    def shared(self, grouping: Grouping, tree: BinnedTree) -> tuple[np.ndarray, np.ndarray]:
        """Each group's rows in its own cluster, and all its rows."""
        block, groups = self.rows_of(grouping)
        return shared_rows(groups, block.labels(tree.cuts, tree.clusters))

    def is_followed(self, found: FoundGroups, tree: BinnedTree, share: float = _SAME_ROWS) -> bool:
        shared, sizes = self.shared(found.grouping, tree)
        return bool(shared.sum() >= share * sizes.sum() and (2 * shared > sizes).all())

    def reason_for(self, found: FoundGroups, tree: BinnedTree) -> str:
        """What sets apart the clusters that were returned, which need not be the groups."""
        size, is_curved = found.size, found.grouping.guide == "graph"
        if not self.is_followed(found, tree, _SAME_CURVED_ROWS if is_curved else _SAME_ROWS):
            return (
                f"The rows form groups, but these {size} clusters do not follow them closely, so "
                "their borders may run through dense regions."
            )
        assert self.sample
        labels = self.repeated.take(self.sample.rows).labels(tree.cuts, tree.clusters)
        if have_gaps(found.smooth, labels):
            return f"{size} groups are each set apart from the others by a gap in the data."
        if is_curved:
            return f"{size} groups are set apart by regions that hold few rows."
        if found.by_categories:
            return f"{size} groups differ in their mix of categories or much-repeated values."
        return f"{size} groups differ clearly, though some of them touch."
