"""The groups that the verdict found, and what may be said of clusters that stand for them."""

from dataclasses import dataclass

import numpy as np
from scipy.optimize import linear_sum_assignment

from aamrt_spark.choose_k.merging import Groups, have_gaps

# Clusters stand for the groups if they share this many of all rows, and most of each group's.
_SAME_ROWS = 0.8


@dataclass(frozen=True)
class FoundGroups:
    """`rows` are the positions, among all points, of the rows of `groups` and `smooth`."""

    groups: Groups
    rows: np.ndarray
    smooth: np.ndarray

    def are_followed_by(self, labels: np.ndarray) -> bool:
        """`labels` has a cluster for every point."""
        counted = self.groups.labels >= 0
        shared, sizes = shared_rows(self.groups.labels[counted], labels[self.rows][counted])
        return bool(shared.sum() >= _SAME_ROWS * sizes.sum() and (2 * shared > sizes).all())

    def reason_for(self, labels: np.ndarray) -> str:
        """What sets apart the clusters that were returned, which need not be the groups."""
        size = self.groups.size
        if not self.are_followed_by(labels):
            return (
                f"The rows form groups, but these {size} clusters do not follow them closely, so "
                "their borders may run through dense regions."
            )
        if have_gaps(self.smooth, labels[self.rows]):
            return f"{size} groups are each set apart from the others by a gap in the data."
        if self.groups.by_categories:
            return f"{size} groups differ in their mix of categories or much-repeated values."
        return f"{size} groups differ clearly, though some of them touch."


def shared_rows(groups: np.ndarray, labels: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each group's rows in the cluster that is best matched with it, and each group's size."""
    codes = np.unique(groups, return_inverse=True)[1]
    counts = np.zeros((codes.max() + 1, max(codes.max(), labels.max()) + 1))
    np.add.at(counts, (codes, labels), 1)
    return counts[linear_sum_assignment(counts, maximize=True)], counts.sum(axis=1)
