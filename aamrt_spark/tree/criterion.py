"""The squared error of nodes and the gain of splits, from sums. Runs on the driver.

A missing value adds nothing to its own target's error, so each channel is averaged over the rows
that have it.
"""

from collections.abc import Sequence
from typing import Protocol

import numpy as np

from aamrt_spark.model.targets import Target, channel_factors
from aamrt_spark.stats.encoding import Encoding
from aamrt_spark.stats.results import Moments

_ROUNDING = 1e-13  # relative noise in a sum


class Gains(Protocol):
    """A split criterion: it scores the candidate cuts of a histogram."""

    @property
    def is_nominal(self) -> np.ndarray:
        """Whether each feature of the histogram is nominal."""

    def gains(self, left: np.ndarray, total: np.ndarray) -> np.ndarray:
        """The error removed by each candidate, from its left side's histogram sums (..., width)."""

    def profiles(self, sums: np.ndarray) -> np.ndarray:
        """Each bin's sums as a point, for ordering categories: close points go to one side."""


class SquaredError:
    def __init__(self, encoding: Encoding, targets: Sequence[Target], reach: float = 1.0) -> None:
        """`targets` are the encoding's, with their factors worked out.

        Much of an outcome's error is chance, which no tree removes. `reach` is the share of the
        whole that counts when a gain is set against a price.
        """
        self.encoding, self.reach = encoding, reach
        self.is_nominal = np.array([bins.feature.kind == "nominal" for bins in encoding.bins])
        self.margins = np.array([bins.margin for bins in encoding.bins])
        self.targets = tuple(targets)
        self.factors = channel_factors(targets)
        self.present = encoding.present
        self._flags = encoding.flags
        self._nullable = np.flatnonzero(self._flags)
        self._complete = np.flatnonzero(self._flags == 0)

    def centre_costs(self, centres: np.ndarray) -> np.ndarray:
        return self.encoding.centre_costs(centres, self.factors)

    def means(self, sums: np.ndarray) -> np.ndarray:
        """(..., channels); 0 where no row has the channel."""
        return _ratio(sums[..., self.encoding.channels], self.present(sums))

    def channel_errors(self, moments: Moments) -> np.ndarray:
        """Each channel's sum of squared errors, before scaling by `factors`."""
        squares = moments.squares[self.encoding.channels]
        errors = squares - moments.sums[self.encoding.channels] * self.means(moments.sums)
        return np.where(errors > _ROUNDING * squares, errors, 0.0)

    def error(self, moments: Moments) -> float:
        return float(self.channel_errors(moments) @ self.factors)

    def risk(self, moments: Moments) -> float:
        """CART's risk: the error that pruning uses and a model reports. Never above `error`."""
        return self.error(moments)

    def held_out_risk(self, fitted: Moments, held_out: Moments) -> float:
        """The squared error of held-out rows about a node's fitted means."""
        shift = self.means(held_out.sums) - self.means(fitted.sums)
        return self.error(held_out) + float(self.present(held_out.sums) * shift**2 @ self.factors)

    def gains(self, left: np.ndarray, total: np.ndarray) -> np.ndarray:
        lines, all_weight = left.reshape(-1, len(total)).T, total[0]
        weight = np.ascontiguousarray(lines[0])
        balance = _ratio(all_weight, weight * (all_weight - weight))
        if self.encoding.projection is not None:
            excess = np.multiply.outer(total[1:] / all_weight, weight)
            excess -= lines[1:]
            return (np.einsum("ij,ij->j", excess, excess) * balance).reshape(left.shape[:-1])
        means, complete, nullable = self.means(total), self._complete, self._nullable
        excess = np.multiply.outer(means[complete], weight)
        excess -= lines[1 + complete] if len(nullable) else lines[self.encoding.channels]
        excess *= excess
        gains = self.factors[complete] @ excess * balance
        if len(nullable):
            present = weight - lines[self._flags[nullable]]
            all_present = self.present(total)[nullable, None]
            spread = present * (all_present - present)
            spread[(spread < _ROUNDING * all_present**2) | (spread == 0)] = np.inf
            excess = np.multiply(present, means[nullable, None], out=present)
            excess -= lines[1 + nullable]
            excess *= excess
            excess *= np.divide(all_present, spread, out=spread)
            gains += self.factors[nullable] @ excess
        return gains.reshape(left.shape[:-1])

    def profiles(self, sums: np.ndarray) -> np.ndarray:
        if self.encoding.projection is not None:
            return sums[:, 1:] / sums[:, :1]
        overall = self.means(sums.sum(axis=0))
        return np.where(self.present(sums) > 0, self.means(sums), overall) * np.sqrt(self.factors)


class GainRatio:
    """Gains over the fourth root of the sides' entropy, which favours a small side that stands out.

    A theme's few rows hold nearly all its variation. Taken off first they make one segment, and
    after an even split they would need one in each half.
    """

    def __init__(self, criterion: SquaredError) -> None:
        self.is_nominal, self.profiles, self._plain = (
            criterion.is_nominal, criterion.profiles, criterion
        )  # fmt: skip

    def gains(self, left: np.ndarray, total: np.ndarray) -> np.ndarray:
        share = (left[..., 0] / total[0]).clip(1e-9, 1 - 1e-9)
        bits = -share * np.log2(share) - (1 - share) * np.log2(1 - share)
        return self._plain.gains(left, total) / bits**0.25


def _ratio(top: np.ndarray, bottom: np.ndarray) -> np.ndarray:
    out = np.zeros(np.broadcast(top, bottom).shape)
    return np.divide(top, bottom, out=out, where=bottom > 0)
