"""Column statistics from a full scan: variances, ranges and the values that a sample may miss."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from aamrt_spark.model.columns import Column
from aamrt_spark.model.errors import AamrtError
from aamrt_spark.model.features import Feature
from aamrt_spark.model.targets import Target
from aamrt_spark.stats.encoding import Encoding
from aamrt_spark.stats.requests import Distinct, MomentsRequest, Request, SummaryRequest
from aamrt_spark.stats.results import GroupMoments, Moments, Summary


@dataclass(frozen=True)
class Overview:
    """`lowest` and `highest` bound each channel, if any target is scaled by its range.

    `distinct` has the sorted keys of each watched column with at most `max_bins` distinct values.
    """

    encoding: Encoding
    moments: Moments
    lowest: np.ndarray
    highest: np.ndarray
    distinct: dict[str, np.ndarray]

    @staticmethod
    def requests(
        encoding: Encoding, watched: Sequence[Feature] = (), max_bins: int = 0
    ) -> list[Request]:
        ranges = any(target.scale == "range" for target in encoding.targets)
        distinct = [Distinct(feature, max_bins + 1) for feature in watched]
        return [MomentsRequest(), SummaryRequest(ranges=ranges, distinct=distinct)]

    @classmethod
    def of(
        cls, encoding: Encoding, moments: GroupMoments, summary: Summary, watched: Sequence[Feature]
    ) -> "Overview":
        """From the results of `requests`."""
        distinct = {
            feature.name: np.unique(Column(feature, found.values).keys)
            for feature, found in zip(watched, summary.distinct, strict=True)
            if 0 < len(found.values) < found.limit
        }
        return cls(encoding, moments.group(), summary.lowest, summary.highest, distinct)

    @property
    def overflowed(self) -> list[Target]:
        """The targets whose squares are not finite."""
        encoding = self.encoding
        channels = ~np.isfinite(self.moments.squares[encoding.channels])
        return [encoding.targets[position] for position in encoding.owners[channels]]


def overflow_error(target: Target) -> AamrtError:
    return AamrtError(
        f"Column {target.feature.name!r} has a value too far from the rest to be squared. "
        "Remove it, or use scale='log' for the column."
    )
