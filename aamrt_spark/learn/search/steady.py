"""Trees that change little when the rows do.

Without distinct groups, many trees are about as tight, and a search picks among them by chance.
The greedy tree has fewer ways to differ, and fewer still with cuts in the middle of their plateaus.
"""

from collections.abc import Sequence
from dataclasses import replace

from aamrt_spark.learn.search.refinement import refine
from aamrt_spark.model.tree import ROOT
from aamrt_spark.settings import Settings
from aamrt_spark.stats.steps import run
from aamrt_spark.tree.binned_tree import BinnedTree
from aamrt_spark.tree.grower import Grower, grow_below
from aamrt_spark.tree.limits import Limits
from aamrt_spark.tree.rows import RowsInMemory
from aamrt_spark.tree.splitter import Candidate

PLATEAU = 0.1  # cuts within this share of the best gain are as good as the best
_WORTH_REFINING = 0.05  # of the variation: a greedy cut then runs through a group


def grow_as_sized(rows: RowsInMemory, limits: Limits, settings: Settings) -> BinnedTree:
    """One tree with no guide: steady if the sizing is useful, and otherwise refined if asked."""
    is_useful = settings.sizing == "useful"
    tree = grow_below({}, rows, replace(limits, plateau=PLATEAU if is_useful else 0.0))
    if settings.search == "greedy" or settings.predicts:
        return tree
    refined, criterion = refine(tree, rows, limits), rows.criterion
    price = (
        _WORTH_REFINING * criterion.reach * criterion.error(tree.moments[ROOT])
        if is_useful
        else 0.0
    )
    return refined if refined.error(criterion) + price < tree.error(criterion) else tree


def steady_trees(
    rows: RowsInMemory, limits: Limits, fewest: int, largest: float
) -> dict[int, BinnedTree]:
    """Nested trees by their number of leaves: from `fewest`, or else the largest that grows.

    A leaf with over the share `largest` of the rows is split first.
    """
    limits = replace(limits, plateau=PLATEAU)
    examined: dict[int, Candidate | None] = {}  # a leaf's best split is the same at every size

    def grown(tree: BinnedTree, size: int, closed: Sequence[int] = ()) -> BinnedTree:
        given = dict.fromkeys(closed) | {n: Candidate(cut, 1.0) for n, cut in tree.cuts.items()}
        grower = Grower(rows, replace(limits, max_leaves=size), settled=examined | given)
        larger = run(grower.grow(), rows)
        examined.update({n: split for n, split in grower.settled.items() if n not in given})
        return larger

    tree = grow_below({}, rows, replace(limits, max_leaves=fewest if largest == 1 else 1))
    trees = {len(tree.leaves): tree}
    for size in range(len(tree.leaves) + 1, limits.max_leaves + 1):
        small = [n for n in tree.leaves if tree.moments[n].weight <= largest * rows.weight]
        larger = grown(tree, size, small) if small != tree.leaves else tree
        if len(larger.leaves) < size and len((larger := grown(tree, size)).leaves) < size:
            break
        trees[size] = tree = larger
    if limits.peels:
        trees |= {
            size: _with_rest_halved(trees[size - 1], rows, limits, largest) or tree
            for size, tree in trees.items()
            if size >= fewest and tree.largest_share > largest
        }
    return {size: tree for size, tree in trees.items() if size >= min(fewest, max(trees))}


def _with_rest_halved(
    tree: BinnedTree, rows: RowsInMemory, limits: Limits, largest: float
) -> BinnedTree | None:
    """The rows of no theme may be most of them. The last cut leaves neither side too large."""
    rest = max(tree.leaves, key=lambda leaf: tree.moments[leaf].weight)
    least = max(limits.min_leaf, tree.largest_share - largest + limits.min_leaf)
    last = replace(limits, peels=False, min_leaf=least, max_leaves=len(tree.leaves) + 1)
    halved = grow_below(tree.cuts, rows, last, [leaf for leaf in tree.leaves if leaf != rest])
    return halved if rest in halved.cuts else None
