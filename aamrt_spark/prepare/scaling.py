"""Putting columns on a common scale. Runs on the driver.

Each target's centre and unit come from the sample, and only protect floating-point precision. The
scale factors come from all rows, apart from the quantiles behind "robust" and "rank".
"""

import math
from dataclasses import replace

import numpy as np

from aamrt_spark.model.columns import Column
from aamrt_spark.model.errors import AamrtError
from aamrt_spark.model.targets import Target
from aamrt_spark.numeric.block import Block
from aamrt_spark.prepare.overview import Overview
from aamrt_spark.prepare.quantiles import median, quartile_range, value_counts
from aamrt_spark.settings import Settings
from aamrt_spark.tree.criterion import SquaredError
from aamrt_spark.tree.impurity import Impurity

NOMINAL_VARIANCE = 0.5  # at 1, irrelevant nominals outweigh real groups
_RANK_KNOTS = 256
_WIDEST_EXPONENT = 1000  # a unit and its inverse both stay finite


def sampled_target(
    target: Target, column: Column, complete: bool, row_weights: np.ndarray | None
) -> Target:
    """The target with all that the sample settles."""
    if target.is_nominal:
        unlisted = (column.codes(column.feature.categories) < 0) & ~column.missing
        return replace(target, pooled=not complete or bool(unlisted.any()))
    present = ~target.missing(column)
    numbers = target.transformed(column)[present]
    if len(numbers) == 0:
        return target
    weights = None if row_weights is None else row_weights[present]
    if target.scale == "rank":
        target = _with_rank_knots(target, *value_counts(numbers, weights))
        numbers = target.transformed(column)[present]
    centre = median(numbers, weights)
    half_extent = max(numbers.max() / 2 - centre / 2, centre / 2 - numbers.min() / 2)
    return replace(target, centre=centre, unit=unit_for(half_extent or centre))


def outcome_target(column: Column, row_weights: np.ndarray | None) -> Target:
    """Of weight 0, so that scans count it while it adds nothing to the error."""
    return sampled_target(Target(column.feature, "none", 0.0), column, False, row_weights)


def unit_for(extent: float) -> float:
    """A power of two of about that size, since dividing by one rounds nothing."""
    return 2.0 ** max(-_WIDEST_EXPONENT, min(math.frexp(extent or 1)[1], _WIDEST_EXPONENT))


def _with_rank_knots(target: Target, values: np.ndarray, counts: np.ndarray) -> Target:
    """Tied values share their middle rank."""
    cumulative = np.cumsum(counts)
    knots = np.arange(len(values))
    if len(values) > _RANK_KNOTS:
        at = np.searchsorted(cumulative, np.linspace(0, cumulative[-1], _RANK_KNOTS))
        beside_common = np.flatnonzero(counts > cumulative[-1] / _RANK_KNOTS)[:, None] + [-1, 1]
        knots = np.union1d(at, beside_common.clip(0, len(values) - 1))
    ranks = (cumulative - counts / 2)[knots] / cumulative[-1]
    return replace(target, knots=tuple(values[knots].tolist()), ranks=tuple(ranks.tolist()))


def calibrate(
    overview: Overview, sample: Block, settings: Settings, is_carried: bool = False
) -> SquaredError:
    """The criterion with scale factors from the overview's rows, and the sample's encoding.

    If the scale `is_carried` from an earlier model, its factors stay. A new, far group would
    otherwise inflate a column's variance, and the old rows would seem not to differ in it.
    """
    encoding = sample.encoding
    moments = overview.moments
    unscaled = SquaredError(encoding, encoding.targets)
    first_channels = np.searchsorted(encoding.owners, np.arange(len(encoding.targets)))
    errors = np.bincount(encoding.owners, unscaled.channel_errors(moments))
    present = unscaled.present(moments.sums)[first_channels]
    weights = np.array([target.weight for target in encoding.targets]) * (errors > 0)
    if errors.any() and not weights.any():
        raise AamrtError("Every column that varies has weight 0. Give one a positive weight.")
    if settings.clusters:  # other targets keep their own units
        weights /= weights.sum() or 1
    factors = np.zeros(len(weights))
    for i in np.flatnonzero(weights):
        target, variance = encoding.targets[i], errors[i] / present[i]
        factors[i] = is_carried * target.factor or weights[i] * _factor(
            target, variance, first_channels[i], overview, sample
        )
        if not 1e-250 < factors[i] * errors[i] < 1e250:
            raise AamrtError(
                f"Column {target.feature.name!r} varies by too much or too little to be squared "
                f"with scale={target.scale!r}. Use scale='standard', or change its units."
            )
    shares = factors * errors / (factors @ errors or 1)
    figures = zip(
        encoding.targets, weights.tolist(), factors.tolist(), shares.tolist(), strict=True
    )
    targets = [replace(t, weight=w, factor=f, share=s) for t, w, f, s in figures]
    if settings.has_one_target and targets[0].is_nominal:
        return Impurity(encoding, targets, settings.criterion or "gini")
    return SquaredError(encoding, targets)


def _factor(
    target: Target, variance: float, channel: int, overview: Overview, sample: Block
) -> float:
    """`channel` is the position of the target's first channel."""
    if target.is_nominal:
        # Different categories have squared distance 2 when one-hot encoded. "range" scales that to
        # 1, the maximum for a number.
        return {"none": 1.0, "range": 0.5}.get(target.scale, NOMINAL_VARIANCE / variance)
    if target.scale == "none":
        return target.unit * target.unit
    if target.scale == "range":
        return 1 / (overview.highest[channel] - overview.lowest[channel]) ** 2
    if target.scale == "robust":
        rows = _has_value(sample, target)
        numbers = sample.values[rows, 1 + channel]
        spread = quartile_range(numbers, sample.row_weights[rows]) if len(numbers) else 0
        return 1 / (spread**2 or variance)  # a mostly constant column has an IQR of 0
    if target.scale == "auto" and not target.easing:  # a flag counts alike as 0/1 and as yes/no
        n_values = len(np.unique(sample.values[_has_value(sample, target), 1 + channel]))
        return (NOMINAL_VARIANCE if n_values == 2 else 1) / variance
    return 1 / variance


def _has_value(sample: Block, target: Target) -> np.ndarray:
    encoding = sample.encoding
    position = encoding.targets.index(target)
    if position not in encoding.nullable:
        return np.arange(len(sample))
    return sample.values[:, encoding.channels.stop + encoding.nullable.index(position)] == 0
