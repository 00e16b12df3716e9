"""The variables whose squared error a tree reduces. Runs on the driver and on executors.

A target turns its column into *channels*: one number per row, or one indicator per category.
Channels are centred and near unit size, so sums of squares keep their precision. The error is
`factor` times the squared deviation of the channels. Keeping the factor apart lets one scan
gather both the statistics for the splits and the variances that scale them.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np

from aamrt_spark.model.columns import Column
from aamrt_spark.model.features import Feature

Scale = Literal["auto", "standard", "robust", "range", "log", "rank", "none"]


@dataclass(frozen=True)
class Easing:
    """What the "auto" scale does to a number before it is standardised.

    It is clipped to `low` and `high`. Unless `width` is 0 it then becomes
    `asinh((x - origin) / width)`, which is straight near the origin and a logarithm far from it.
    A clock runs for a `period` from its `origin`. That is first added to numbers below `low`.
    """

    low: float
    high: float
    origin: float = 0.0
    width: float = 0.0
    period: float = 0.0

    def apply(self, numbers: np.ndarray) -> np.ndarray:
        if self.period:
            numbers = np.where(numbers < self.low, numbers + self.period, numbers)
        clipped = np.clip(numbers, self.low, self.high)
        return np.arcsinh((clipped - self.origin) / self.width) if self.width else clipped

    def invert(self, eased: np.ndarray) -> np.ndarray:
        if self.period:  # months may run from 1 to 12, and hours from 0
            return np.where(eased >= self.origin + self.period, eased - self.period, eased)
        return self.origin + self.width * np.sinh(eased) if self.width else eased


@dataclass(frozen=True)
class Target:
    """A number's channel is `(transformed - centre) / unit`; `unit` starts as a power of two.

    `knots` and `ranks` are a piecewise-linear transform: that of the "rank" scale, or one that
    spaces levels or dates truly. A nominal that is `pooled` has one more channel, for every
    category that its feature does not list.

    A target `of_presence` is 1 where the column has a value and 0 elsewhere. It stands just before
    the column's own target.
    """

    feature: Feature
    scale: Scale = "standard"
    weight: float = 1.0
    factor: float = 1.0
    share: float = 0.0  # of the error at the root
    centre: float = 0.0
    unit: float = 1.0
    knots: tuple[float, ...] = ()
    ranks: tuple[float, ...] = ()
    pooled: bool = False
    easing: Easing | None = None
    of_presence: bool = False

    @property
    def is_nominal(self) -> bool:
        return self.feature.kind == "nominal" and not self.of_presence

    @property
    def is_clock(self) -> bool:
        return bool(self.easing and self.easing.period)

    @property
    def is_transformed(self) -> bool:
        """Whether the scale is nonlinear, so the channel's mean does not give the column's."""
        is_curved = self.scale in ("log", "rank") or self.easing or self.knots
        return bool(is_curved) and not self.is_nominal

    @property
    def n_channels(self) -> int:
        return len(self.feature.categories) + self.pooled if self.is_nominal else 1

    def missing(self, column: Column) -> np.ndarray:
        """The rows that add nothing to its error. An unknown level has no place in an order."""
        if self.of_presence:
            return np.zeros(len(column.array), dtype=bool)
        if self.feature.kind == "ordinal":
            return column.missing | (column.codes(self.feature.categories) < 0)
        return column.missing

    def transformed(self, column: Column) -> np.ndarray:
        """A quantitative or ordinal column as numbers, before centring."""
        if self.of_presence:
            return 1.0 - column.missing
        if self.feature.kind == "ordinal":
            levels = self.feature.categories
            numbers = (column.codes(levels) + 0.5) / len(levels)
        else:
            numbers = column.numbers
        if self.knots:
            return np.interp(numbers, self.knots, self.ranks)
        if self.easing:
            return self.easing.apply(numbers)
        return np.sign(numbers) * np.log1p(np.abs(numbers)) if self.scale == "log" else numbers

    def own_units(self, channel: np.ndarray) -> np.ndarray:
        """Values of a number's channel, turned back into the column's."""
        numbers = shifted(self.centre, self.unit, channel)
        if self.knots:
            return np.interp(numbers, self.ranks, self.knots)
        if self.easing:
            return self.easing.invert(numbers)
        return np.sign(numbers) * np.expm1(np.abs(numbers)) if self.scale == "log" else numbers

    def write_channels(self, column: Column, out: np.ndarray) -> None:
        """Fill `out`, of shape (n_channels, rows). A missing row gets zeros."""
        if self.is_nominal:
            codes = column.codes(self.feature.categories)
            if self.pooled:
                codes = np.where((codes < 0) & ~column.missing, self.n_channels - 1, codes)
            np.equal(np.arange(self.n_channels)[:, None], codes, out=out)
            return
        if self._needs_integer_centring(column):
            # Each half converts exactly, so the offset cancels before anything is rounded.
            high, low = divmod(int(self.centre), 1 << 32)
            keys = column.keys
            offsets = ((keys >> 32).astype(float) - high) * 2.0**32
            out[0] = (offsets + ((keys & 0xFFFFFFFF).astype(float) - low)) / self.unit
        else:
            np.multiply(self.transformed(column), 1 / self.unit, out=out[0])
            out -= self.centre / self.unit
        if (missing := self.missing(column)).any():
            out[0, missing] = 0.0

    def _needs_integer_centring(self, column: Column) -> bool:
        untransformed = not self.is_transformed and self.feature.kind == "quantitative"
        is_integer = untransformed and column.keys.dtype.kind in "iu" and column.scale == 0
        return is_integer and abs(self.centre) > 2**52


def shifted(centre: float, unit: float, offsets: np.ndarray) -> np.ndarray:
    """`centre + unit * offsets`, computed in halves so that it cannot overflow on the way."""
    return 2 * (centre / 2 + unit / 2 * offsets)


def target_of_channel(targets: Sequence[Target]) -> np.ndarray:
    """For each channel, the position of its target."""
    return np.repeat(np.arange(len(targets)), [target.n_channels for target in targets])


def channel_factors(targets: Sequence[Target]) -> np.ndarray:
    return np.array([target.factor for target in targets])[target_of_channel(targets)]
