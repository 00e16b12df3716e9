"""What the first scan learns about whole columns, the sample's blind spots included."""

from dataclasses import dataclass

import numpy as np

from aamrt_spark.backends.executor.block import Block, Encoding
from aamrt_spark.backends.executor.kernels import Moments
from aamrt_spark.binning.bins import ThresholdBins


@dataclass(frozen=True)
class Survey:
    """`lowest` and `highest` bound each value, if any target is scaled by its range.

    `n_missing` is the weight per target. `distinct` has the distinct keys of each column that the
    sample took to have few, or None once there are over `most_distinct`.
    """

    moments: Moments
    lowest: np.ndarray
    highest: np.ndarray
    n_missing: np.ndarray
    infinite: frozenset[str]
    distinct: dict[str, np.ndarray | None]
    most_distinct: int

    def moments_under(self, encoding: Encoding) -> Moments:
        """The moments for an encoding that may flag more gaps than the surveyed one did."""
        flags, stop = self.n_missing[list(encoding.nullable)], encoding.channels.stop
        sums, squares = (
            np.append(v[:stop], flags) for v in (self.moments.sums, self.moments.squares)
        )
        return Moments(self.moments.n_rows, sums, squares)

    def __add__(self, other: "Survey") -> "Survey":
        distinct = {
            name: _union(keys, other.distinct[name], self.most_distinct)
            for name, keys in self.distinct.items()
        }
        return Survey(
            self.moments + other.moments,
            np.minimum(self.lowest, other.lowest),
            np.maximum(self.highest, other.highest),
            self.n_missing + other.n_missing,
            self.infinite | other.infinite,
            distinct,
            self.most_distinct,
        )


def survey_of(block: Block, most_distinct: int) -> Survey:
    weights = block.row_weights
    with np.errstate(over="ignore", invalid="ignore"):
        moments = Moments(len(block), weights @ block.values, weights @ block.squares)
    ranged = any(target.scale == "range" for target in block.encoding.targets)
    bounded = block.values if ranged else np.empty((1, 0))
    columns = block.columns
    suspect = () if np.isfinite(moments.squares).all() else columns
    distinct = {}
    for bins, binned in zip(block.encoding.bins, block.bins, strict=True):
        if isinstance(bins, ThresholdBins) and bins.known is not None:
            column = columns[bins.feature.name]
            unseen = bins.unseen(column, binned)
            distinct[bins.feature.name] = _union(bins.known, unseen, most_distinct)
    return Survey(
        moments,
        bounded.min(axis=0, initial=np.inf),
        bounded.max(axis=0, initial=-np.inf),
        np.array([weights[columns[t.feature.name].missing].sum() for t in block.encoding.targets]),
        frozenset(n for n in suspect if columns[n].is_float and np.isinf(columns[n].keys).any()),
        distinct,
        most_distinct,
    )


def _union(a: np.ndarray | None, b: np.ndarray | None, most: int) -> np.ndarray | None:
    if a is None or b is None:
        return None
    keys = np.union1d(a, b)
    return keys if len(keys) <= most else None
