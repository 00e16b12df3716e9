"""Sampled rows as points whose squared distances are the model's errors. Runs on the driver."""

import numpy as np
from sklearn.utils.extmath import randomized_svd

from aamrt_spark.backends.executor.block import Block
from aamrt_spark.choose_k import Points
from aamrt_spark.tree.criterion import SquaredError

_ROWS_FOR_DIRECTIONS = 5000


def deviations(
    block: Block, criterion: SquaredError, means: np.ndarray | None = None
) -> np.ndarray:
    """(rows, channels), scaled, from `means` or else from the block's own. A gap deviates by 0."""
    if means is None:
        means = criterion.means(block.row_weights @ block.values)
    offsets = block.values[:, block.encoding.channels] - means
    if block.encoding.nullable:
        offsets *= criterion.present(block.values)
    offsets *= np.sqrt(criterion.factors)
    return offsets


def principal_projection(
    block: Block, criterion: SquaredError, n_directions: int, seed: int
) -> np.ndarray:
    """(n_values, 1 + directions): keeps a row's 1, and takes its deviations to leading axes."""
    rows = np.random.default_rng(seed).permutation(len(block))[:_ROWS_FOR_DIRECTIONS]
    means = criterion.means(block.values.sum(axis=0))
    points = deviations(block.take(rows), criterion, means)
    axes = randomized_svd(points, min(n_directions, *points.shape), random_state=seed)[2]
    scaled = axes.T * np.sqrt(criterion.factors)[:, None]
    projection = -criterion.over_present(means[:, None] * scaled)
    projection[block.encoding.channels] += scaled
    return np.hstack([np.eye(len(projection), 1), projection])


def points_of(block: Block, criterion: SquaredError) -> Points:
    """Columns that add nothing to the error are left out."""
    encoding = block.encoding
    present = criterion.present(block.values) > 0
    scaled = np.where(present, deviations(block, criterion), np.nan)
    numeric, codes, factors = [], [], []
    for position, target in enumerate(criterion.targets):
        channels = np.flatnonzero(encoding.owners == position)
        if target.factor > 0 and target.is_nominal:
            code = block.values[:, 1 + channels].argmax(axis=1)
            codes.append(np.where(present[:, channels[0]], code, -1))
            factors.append(target.factor)
        elif target.factor > 0:
            numeric.append(channels[0])
    nominal = np.array(codes, dtype=int).reshape(len(codes), len(block)).T
    return Points(scaled[:, numeric], nominal, np.array(factors))


def targets_in_points(criterion: SquaredError) -> list[int]:
    """The position of the target behind each column of `points_of`, numeric ones first."""
    counted = [i for i, target in enumerate(criterion.targets) if target.factor > 0]
    return sorted(counted, key=lambda i: criterion.targets[i].is_nominal)
