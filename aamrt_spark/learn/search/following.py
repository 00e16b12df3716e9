"""Moving a tree towards given groups, where the squared error alone would cut beside their gaps."""

import numpy as np

from aamrt_spark.backends.executor.block import Block
from aamrt_spark.learn.search.extra_leaves import add_leaves
from aamrt_spark.learn.search.refinement import refine
from aamrt_spark.model.features import Feature
from aamrt_spark.model.targets import Target
from aamrt_spark.stats.encoding import Encoding
from aamrt_spark.stats.steps import run
from aamrt_spark.tree.binned_tree import BinnedTree, measure
from aamrt_spark.tree.criterion import SquaredError
from aamrt_spark.tree.limits import Limits
from aamrt_spark.tree.rows import RowsInMemory

_RULE_PRICE = 0.012  # of the error in the groups' indicators: about one row in 200


def as_target(block: Block, groups: np.ndarray) -> RowsInMemory:
    """The rows with their groups as the only target, so that the error counts disagreement."""
    names, codes = np.unique(groups, return_inverse=True)
    target = Target(Feature("group", "integer", "nominal", tuple(names.tolist())))
    encoding = Encoding(block.encoding.bins, (target,))
    values = np.column_stack([np.ones(len(codes)), np.eye(len(names))[codes]])
    return RowsInMemory(Block(encoding, block.bins, values), SquaredError(encoding, [target]))


def follow(tree: BinnedTree, rows: RowsInMemory, limits: Limits) -> BinnedTree:
    """`rows` are from `as_target`. Adds rules, such as for missing values, only where they pay."""
    tree = refine(run(measure(tree.cuts), rows), rows, limits.min_leaf)
    return add_leaves(tree, rows, limits, tree.centres(rows.criterion), _RULE_PRICE)
