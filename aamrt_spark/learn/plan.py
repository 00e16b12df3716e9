"""What a clustering sets out to grow."""

from dataclasses import dataclass

from aamrt_spark.choose_k.found import FoundGroups
from aamrt_spark.guides.choice import Grouping
from aamrt_spark.model.fit import SizeChoice
from aamrt_spark.tree.binned_tree import BinnedTree
from aamrt_spark.tree.limits import Limits


@dataclass(frozen=True)
class TreePlan:
    """The size to grow to, and how it was chosen. A `draft` needs only to be measured.

    With natural `groups`, the reason lacks its first sentence, which depends on the final tree.
    `followed` is the clustering that the draft follows.
    """

    n_clusters: int
    limits: Limits
    choice: SizeChoice | None = None
    groups: FoundGroups | None = None
    draft: BinnedTree | None = None
    followed: Grouping | None = None
    notes: tuple[str, ...] = ()
