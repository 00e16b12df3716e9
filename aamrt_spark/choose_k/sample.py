"""Convert a fit's sample to the `Points` that the test for clusters takes."""

from collections.abc import Container
from dataclasses import replace

import numpy as np

from aamrt_spark.backends.executor.block import Block
from aamrt_spark.choose_k.points import Points
from aamrt_spark.tree.criterion import SquaredError
from aamrt_spark.tree.geometry import deviations

_FAR_GROUP = 0.02  # of the rows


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


def points_for_verdict(block: Block, criterion: SquaredError, minor: Container[str]) -> Points:
    """Without the `minor` columns. Values that were clipped to a limit count as missing.

    They would pile up there and look like a group, which they are only if they are many.
    """
    targets = [replace(t, factor=0.0) if t.feature.name in minor else t for t in criterion.targets]
    if any(target.factor for target in targets):
        criterion = SquaredError(criterion.encoding, targets)
    points = points_of(block, criterion)
    is_far = np.zeros(points.numeric.shape, dtype=bool)
    for column, position in zip(is_far.T, targets_in_points(criterion), strict=False):
        if easing := (target := criterion.targets[position]).easing:
            channel = block.values[:, 1 + np.searchsorted(block.encoding.owners, position)]
            low, high = (
                easing.apply(np.array([easing.low, easing.high])) - target.centre
            ) / target.unit
            column[:] = np.abs(2 * channel - low - high) >= (high - low) * (1 - 1e-9)
    is_far &= is_far.mean(axis=0) < _FAR_GROUP
    return replace(points, numeric=np.where(is_far, np.nan, points.numeric))


def targets_in_points(criterion: SquaredError) -> list[int]:
    """The position of the target behind each column of `points_of`, numeric ones first."""
    counted = [i for i, target in enumerate(criterion.targets) if target.factor > 0]
    return sorted(counted, key=lambda i: criterion.targets[i].is_nominal)
