"""Convert a fit's sample to the `Points` that the test for clusters takes."""

from collections.abc import Container
from dataclasses import replace

import numpy as np

from aamrt_spark.guides.points import Points
from aamrt_spark.model.targets import shifted
from aamrt_spark.numeric.block import Block
from aamrt_spark.tree.criterion import SquaredError
from aamrt_spark.tree.geometry import deviations

_FAR_GROUP = 0.02  # of the rows: so many at a limit would make a segment, and are no strays
# Unless a tail leads up to them: this share of their number lies in the last fifth of the range.
_THIN_TAIL, _NEAR_THE_LIMIT = 0.15, 0.2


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

    They would pile up there and look like a group.
    """
    targets = [replace(t, factor=0.0) if t.feature.name in minor else t for t in criterion.targets]
    if any(target.factor for target in targets):
        criterion = SquaredError(criterion.encoding, targets)
    points = points_of(block, criterion)
    for column, position in zip(points.numeric.T, targets_in_points(criterion), strict=False):
        if easing := (target := criterion.targets[position]).easing:
            channel = block.values[:, 1 + np.searchsorted(block.encoding.owners, position)]
            low, high = easing.apply(np.array([easing.low, easing.high]))
            place = (shifted(target.centre, target.unit, channel) - low) / (high - low)
            column[_is_stray(place) | _is_stray(1 - place)] = np.nan
    return points


def _is_stray(place: np.ndarray) -> np.ndarray:
    """Per row, whether it is at the limit 1, unless many are and no tail leads up to them."""
    at_limit = place >= 1 - 1e-9
    n_near = np.count_nonzero(place > 1 - _NEAR_THE_LIMIT) - at_limit.sum()
    return at_limit & (at_limit.mean() < _FAR_GROUP or n_near > _THIN_TAIL * at_limit.sum())


def targets_in_points(criterion: SquaredError) -> list[int]:
    """The position of the target behind each column of `points_of`, numeric ones first."""
    counted = [i for i, target in enumerate(criterion.targets) if target.factor > 0]
    return sorted(counted, key=lambda i: criterion.targets[i].is_nominal)
