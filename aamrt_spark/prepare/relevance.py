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
MANY_FLAGS = 8  # so many that go together are a theme, and fewer are special cases
_OF_THE_COLUMNS = 0.6  # that must be rare for that, or a flag of a few rows would take a segment


class Relevances:
    def __init__(self, columns: Sequence[Column], related: Associations) -> None:
        unusual, n_values = zip(*map(_unusual_rows, columns), strict=True)
        n_present = np.array([(~column.missing).sum() for column in columns])
        rarities = (np.sum(unusual, axis=1) / n_present.clip(1) / _RARE).clip(max=1)
        rarities[rarities == 0] = 1
        in_theme = _in_themes(np.array(unusual, np.float32), rarities < 1)
        self.is_in_theme: list[bool] = ((rarities < 1) & (in_theme > 0)).tolist()
        self.is_flag = [n == 2 for n in n_values]
        self._rarities = np.maximum(rarities, in_theme).tolist()
        self._strongest = np.maximum(related.dependence.max(axis=1), _RELATED * in_theme)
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


def _unusual_rows(column: Column) -> tuple[np.ndarray, int]:
    """Whether each row has another value than the commonest, and how many values there are."""
    feature = column.feature
    values = column.numbers if feature.kind == "quantitative" else column.codes(feature.categories)
    distinct, counts = np.unique(values[~column.missing], return_counts=True)
    commonest = distinct[counts.argmax()] if len(counts) else 0
    return ~column.missing & (values != commonest), len(distinct)


def _in_themes(unusual: np.ndarray, is_rare: np.ndarray) -> np.ndarray:
    """If many rare columns go together, 1 for those, and for another how far it goes with them.

    No two aisles need be close, so the squared correlations are added up, less what chance gives.
    """
    n_rare, n_rows = int(is_rare.sum()), unusual.shape[1]
    if n_rare < max(MANY_FLAGS, _OF_THE_COLUMNS * len(unusual)):
        return np.zeros(len(unusual))
    unusual -= unusual.mean(axis=1, keepdims=True)
    unusual /= np.linalg.norm(unusual, axis=1, keepdims=True).clip(1e-9)
    shared = np.square((unusual @ unusual[is_rare].T).clip(0)).sum(axis=1) - is_rare
    by_chance = (n_rare + 6 * n_rare**0.5) / n_rows
    parts = ((shared - by_chance) / _RELATED).clip(0, 1)
    return np.maximum(parts, is_rare, dtype=float) * (parts[is_rare].sum() >= MANY_FLAGS)
