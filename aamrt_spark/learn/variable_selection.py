"""Variable selection: which columns carry signal. Runs on the driver, on the sample.

Without targets, the columns' profiles say. With them, a column's score is what its best splits
would gain, summed over the nodes of one tree. A permutation test compares it with the highest score
among shuffled columns (max-T).
"""

from dataclasses import replace

import numpy as np

from aamrt_spark.numeric.block import Block
from aamrt_spark.numeric.kernels import bin_sums
from aamrt_spark.prepare.association import FALSE_ALARMS
from aamrt_spark.prepare.selection import Selection
from aamrt_spark.sampling.resamples import repeat_by_weight
from aamrt_spark.tree.criterion import SquaredError
from aamrt_spark.tree.grower import grow_below
from aamrt_spark.tree.limits import Limits
from aamrt_spark.tree.rows import RowsInMemory
from aamrt_spark.tree.splitter import Splitter
from aamrt_spark.tree.training import TrainingData

_SHUFFLES = 99
_LIMITS = Limits(max_leaves=12, max_depth=6, min_leaf=0.04)
_SMALLEST_SIDE = 0.05  # of a node: smaller ones would make the scores heavy-tailed
_MAX_CELLS = 400_000
_MIN_ROWS = 5000


def relevant_features(data: TrainingData, selection: Selection) -> list[str]:
    if selection.settings.clusters:
        return [name for name, profile in selection.profiles.items() if profile.is_informative]
    criterion, rng = data.rows.criterion, np.random.default_rng(selection.settings.seed)
    block = repeat_by_weight(data.block)
    block = block.take(rng.permutation(len(block))[: max(_MIN_ROWS, _MAX_CELLS // len(block.bins))])
    kept = np.flatnonzero(_permutation_test(block, criterion, rng)).tolist()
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
        # All nodes share a permutation, since a chance gain at a node carries over to its children.
        block = replace(block, bins=block.bins.take(rng.permutation(len(block)), axis=1))
    # Columns with more values gain more by chance, so each is standardised by its own null scores.
    spread = scores.std(axis=0)
    z_scores = (scores - scores.mean(axis=0)) / np.where(spread > 0, spread, np.inf)
    n_as_extreme = (z_scores.max(axis=1)[:, None] >= z_scores[0]).sum(axis=0)
    return n_as_extreme <= FALSE_ALARMS * len(scores)
