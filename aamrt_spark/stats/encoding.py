"""How a scan turns rows into numbers: a bin for each feature, and the values that are summed."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from aamrt_spark.binning.bins import Bins
from aamrt_spark.model.features import Feature, source_columns
from aamrt_spark.model.targets import Target, target_of_channel


@dataclass(frozen=True, eq=False)
class Encoding:
    """A row's *values* are a 1, its targets' channels, and a missing flag per `nullable` target.

    The sums and squared sums of these are all that a squared error needs. The last `n_late` flags
    were added by a scan, for targets that had no missing value in the sample.

    With a `projection`, histograms hold `values @ projection`, whose first column is still the 1.
    Rows of weight 0 take no part. `counts_rows` says that the `row_weights` are whole numbers, and
    so stand for repeated rows. The ordinals in `open_scales` take an unknown level as missing.
    """

    bins: tuple[Bins, ...] = ()
    targets: tuple[Target, ...] = ()
    nullable: tuple[int, ...] = ()
    projection: np.ndarray | None = None
    row_weights: Feature | None = None
    counts_rows: bool = True
    n_late: int = 0
    open_scales: tuple[str, ...] = ()

    @cached_property
    def n_bins(self) -> int:
        """The width of every feature's histogram; the last bin is for missing rows."""
        return max(bins.n_bins for bins in self.bins) + 1

    @cached_property
    def owners(self) -> np.ndarray:
        """For each channel, the position of its target."""
        return target_of_channel(self.targets)

    @property
    def channels(self) -> slice:
        return slice(1, 1 + len(self.owners))

    @property
    def n_values(self) -> int:
        return 1 + len(self.owners) + len(self.nullable)

    @property
    def histogram_shape(self) -> tuple[int, int, int]:
        width = self.n_values if self.projection is None else self.projection.shape[1]
        return len(self.bins), self.n_bins, width

    @property
    def names(self) -> list[str]:
        """The columns that a scan reads."""
        features = [*(part.feature for part in (*self.bins, *self.targets)), self.row_weights]
        return [feature.name for feature in source_columns(filter(None, features))]

    @property
    def closed_scales(self) -> list[Feature]:
        """The binned ordinals that refuse an unknown level."""
        features = (bins.feature for bins in self.bins)
        return [f for f in features if f.kind == "ordinal" and f.name not in self.open_scales]

    @cached_property
    def other_features(self) -> list[int]:
        """The positions of the features that are not targets too."""
        targets = {target.feature.name for target in self.targets}
        return [i for i, bins in enumerate(self.bins) if bins.feature.name not in targets]

    @cached_property
    def flags(self) -> np.ndarray:
        """For each channel, the position of its missing flag among the values; 0 if it has none."""
        of_target = np.zeros(len(self.targets), dtype=int)
        of_target[list(self.nullable)] = np.arange(self.channels.stop, self.n_values)
        return of_target[self.owners]

    def with_late_flags(self, targets: Sequence[int]) -> "Encoding":
        """The encoding with a missing flag for these targets too. A projection ignores them."""
        if not targets:
            return self
        padding = (0, len(targets)), (0, 0)
        return replace(
            self,
            nullable=(*self.nullable, *targets),
            n_late=self.n_late + len(targets),
            projection=None if self.projection is None else np.pad(self.projection, padding),
        )

    def present(self, sums: np.ndarray) -> np.ndarray:
        """(..., channels): the weight of the rows that have each channel, from their values."""
        if not self.nullable:
            return sums[..., :1].repeat(len(self.flags), axis=-1)
        missing = sums.take(self.flags, axis=-1)
        missing *= self.flags > 0
        return np.subtract(sums[..., :1], missing, out=missing)

    def over_present(self, per_channel: np.ndarray) -> np.ndarray:
        """The matrix M for which `values @ M` is `present(values) @ per_channel`."""
        matrix = np.zeros((self.n_values, per_channel.shape[1]))
        matrix[0] = per_channel.sum(axis=0)
        np.subtract.at(matrix, self.flags[self.flags > 0], per_channel[self.flags > 0])
        return matrix

    def centre_costs(self, centres: np.ndarray, factors: np.ndarray) -> np.ndarray:
        """The matrix that takes a row's values to its error about each centre, less a constant."""
        weighted = (centres * factors).T
        costs = self.over_present(weighted * centres.T)
        costs[self.channels] = -2 * weighted
        return costs
