"""Which columns carry more than noise does. Runs on the driver, on the sample.

With targets, a column's score is what its best splits would gain, summed over the nodes of one
tree. Shuffled copies of the columns show how high the luckiest column of noise would score.
"""

from dataclasses import replace

import numpy as np

from aamrt_spark.backends.executor.block import Block
from aamrt_spark.backends.executor.kernels import bin_sums
from aamrt_spark.choose_k import relevant_columns
from aamrt_spark.choose_k.sample import points_of, targets_in_points
from aamrt_spark.prepare.selection import Selection
from aamrt_spark.sampling.resamples import repeat_by_weight
from aamrt_spark.tree.criterion import SquaredError
from aamrt_spark.tree.grower import grow_below
from aamrt_spark.tree.limits import Limits
from aamrt_spark.tree.rows import RowsInMemory
from aamrt_spark.tree.splitter import Splitter
from aamrt_spark.tree.training import TrainingData

FALSE_KEEP_RATE = 0.02  # the chance of keeping any column of noise
_SHUFFLES = 99
_LIMITS = Limits(max_leaves=12, max_depth=6, min_leaf=0.04)
_SMALLEST_SIDE = 0.05  # of a node: smaller ones would make the scores heavy-tailed
_MAX_CELLS = 400_000
_MIN_ROWS = 5000


def relevant_features(data: TrainingData, selection: Selection) -> list[str]:
    criterion, rng = data.rows.criterion, np.random.default_rng(selection.settings.seed)
    block = repeat_by_weight(data.block)
    block = block.take(rng.permutation(len(block))[: max(_MIN_ROWS, _MAX_CELLS // len(block.bins))])
    if selection.settings.predicts:
        kept = np.flatnonzero(_permutation_test(block, criterion, rng)).tolist()
    else:
        found = relevant_columns(points_of(block, criterion), FALSE_KEEP_RATE, rng)
        kept = sorted(np.take(targets_in_points(criterion), found).tolist())
    return [selection.features[position].name for position in kept]


def _permutation_test(
    block: Block, criterion: SquaredError, rng: np.random.Generator
) -> np.ndarray:
    tree = grow_below({}, RowsInMemory(block, criterion), _LIMITS)
    scores = np.zeros((1 + _SHUFFLES, len(block.bins)))
    nodes = [(rows, block.histogram_values[rows]) for rows in block.route(tree.cuts).values()]
    for line in scores:
        for rows, values in nodes:
            histogram = bin_sums(block, rows, values)
            if best := Splitter(histogram, criterion, _SMALLEST_SIDE * len(rows)).best():
                line += best.gain_by_feature * best.gain
        # One shuffle serves all nodes, since a column's luck at a node carries over to those below.
        block = replace(block, bins=block.bins.take(rng.permutation(len(block)), axis=1))
    # Columns with more values gain more by luck, so each is measured against its own shuffles.
    spread = scores.std(axis=0)
    excess = (scores - scores.mean(axis=0)) / np.where(spread > 0, spread, np.inf)
    luckier = (excess.max(axis=1)[:, None] >= excess[0]).sum(axis=0)
    return luckier <= FALSE_KEEP_RATE * len(scores)
