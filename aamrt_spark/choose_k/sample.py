"""Convert a fit's sample to the `Points` that the test for clusters takes."""

import numpy as np

from aamrt_spark.backends.executor.block import Block
from aamrt_spark.choose_k.points import Points
from aamrt_spark.tree.criterion import SquaredError
from aamrt_spark.tree.geometry import deviations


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
