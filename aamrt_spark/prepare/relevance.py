"""How much a column should count: less if it is rare, or hardly related to the others."""

from collections.abc import Sequence

import numpy as np

from aamrt_spark.model.columns import Column
from aamrt_spark.model.findings import Treatment
from aamrt_spark.prepare.association import Associations

# Standardising inflates a column in which few rows differ from the rest. Below this share of them,
# its weight falls in proportion, much as its variance would have.
_RARE = 0.2
# A column keeps its weight from this dependence on another, about a correlation of 0.2. With less,
# its weight falls to the least, at which splitting it seldom beats splitting the others.
_RELATED, LEAST_WEIGHT = 0.04, 0.1
_NEARLY_FULL_WEIGHT = 0.8  # above this, a change is not worth a line


class Relevances:
    def __init__(self, columns: Sequence[Column], related: Associations) -> None:
        self._rarities = [min(1.0, _minority(column) / _RARE) or 1.0 for column in columns]
        self._strongest = related.dependence.max(axis=1)
        # Where no column relates to another, none has a better claim.
        self._can_relate = self._strongest.max() >= _RELATED and related.has_enough_rows

    def of(self, position: int, has_peaks: bool) -> tuple[float, Treatment | None]:
        """From 0 to 1, and the reason if that is well below 1."""
        relevance = rarity = self._rarities[position]
        if self._can_relate and not has_peaks:
            relevance = min(rarity, max(LEAST_WEIGHT, float(self._strongest[position]) / _RELATED))
        if relevance >= _NEARLY_FULL_WEIGHT:
            return relevance, None
        return relevance, "rare" if rarity < _NEARLY_FULL_WEIGHT else "unrelated"


def _minority(column: Column) -> float:
    """The share of the values that differ from the commonest."""
    feature = column.feature
    values = column.numbers if feature.kind == "quantitative" else column.codes(feature.categories)
    counts = np.unique(values[~column.missing], return_counts=True)[1]
    return float(1 - counts.max() / counts.sum()) if len(counts) else 0.0
