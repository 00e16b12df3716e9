"""Sampled rows as points whose squared distances are the model's errors. Runs on the driver."""

import numpy as np

from aamrt_spark.numeric.block import Block
from aamrt_spark.tree.criterion import SquaredError

_ROWS_FOR_DIRECTIONS = 5000


def deviations(
    block: Block, criterion: SquaredError, means: np.ndarray | None = None
) -> np.ndarray:
    """(rows, channels): scaled deviations from `means` or the block's own; 0 where missing."""
    if means is None:
        means = criterion.means(block.row_weights @ block.values)
    offsets = block.values[:, block.encoding.channels] - means
    if block.encoding.nullable:
        has_value = block.values == 0  # for the flags
        has_value[:, 0] = True  # for the channels that have none
        offsets *= has_value.take(block.encoding.flags, axis=1)
    offsets *= np.sqrt(criterion.factors)
    return offsets


def principal_projection(
    block: Block, criterion: SquaredError, n_directions: int, seed: int
) -> np.ndarray:
    """(n_values, 1 + directions): a PCA projection of the targets' scaled deviations.

    The first column passes through a row's constant 1, which histograms sum to get weights.
    """
    from sklearn.utils.extmath import randomized_svd

    rows = np.random.default_rng(seed).permutation(len(block))[:_ROWS_FOR_DIRECTIONS]
    means = criterion.means(block.values.sum(axis=0))
    points = deviations(block.take(rows), criterion, means)
    axes = randomized_svd(points, min(n_directions, *points.shape), random_state=seed)[2]
    scaled = axes.T * np.sqrt(criterion.factors)[:, None]
    projection = -block.encoding.over_present(means[:, None] * scaled)
    projection[block.encoding.channels] += scaled
    return np.hstack([np.eye(len(projection), 1), projection])
