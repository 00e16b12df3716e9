"""Traits: statistics that compare each cluster with all rows, from a profile or a model."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np

from aamrt_spark.model.clusters import cluster_nodes
from aamrt_spark.model.columns import value_of_key
from aamrt_spark.model.features import TIME_TYPES, Feature, Value
from aamrt_spark.model.fit import Fit
from aamrt_spark.model.targets import Target
from aamrt_spark.model.tree import ROOT
from aamrt_spark.report.phrases import is_year, words
from aamrt_spark.report.words import plain, rounded, value_text

# "typical" is a mean on the scale of the fit (logs, ranks or levels), turned back into a value.
Statistic = Literal["mean", "typical", "median", "sampled median", "share", "other", "missing"]
MOST = 0.5


@dataclass(frozen=True, eq=False)
class Trait:
    """One statistic for all rows and for each cluster, which has NaN if it has no value.

    `contrasts` are the clusters' distances from all rows, in standard deviations of all rows; 0
    where most of a cluster lacks a value.
    `present` is the share of each cluster's rows behind its value. A flag holds only 0 and 1.
    """

    feature: Feature
    statistic: Statistic
    overall: float
    values: np.ndarray
    contrasts: np.ndarray
    present: np.ndarray
    category: Value | None = None
    is_flag: bool = False

    @property
    def is_share(self) -> bool:
        return self.statistic in ("share", "other", "missing")

    @property
    def is_median(self) -> bool:
        return self.statistic.endswith("median")

    def lift(self, share: Any) -> float | None:
        """A category's share in a cluster, over its share of all rows."""
        has_lift = (self.category is not None or self.is_flag) and self.overall > 0
        return float(share / self.overall) if has_lift and share is not None else None

    def describes(self, position: int) -> bool:
        """Whether most of a cluster's rows have a value."""
        return bool(self.present[position] > MOST)

    @property
    def strength(self) -> float:
        return float(np.abs(self.contrasts).max())

    @property
    def label(self) -> str:
        name = plain(self.feature.name)
        if self.category is not None:
            return f"{name} is {value_text(self.category)}"
        if self.is_share:
            return f"{name} is {self.statistic}"
        return f"{name} (median)" if self.is_median else name

    def value(self, number: float) -> Value | None:
        """In the column's own kind, where a mean has one."""
        if np.isnan(number):
            return None
        if self.is_share:
            return float(number)
        if self.feature.kind == "ordinal":
            levels = self.feature.categories
            return levels[min(max(int(number * len(levels)), 0), len(levels) - 1)]
        if self.feature.type == "date":
            return value_of_key(round(number), self.feature, 0)
        if self.feature.type in TIME_TYPES:
            moment: Any = value_of_key(round(number / 1e6) * 10**6, self.feature, 0)
            return moment.replace(microsecond=0, tzinfo=None)
        return float(number)

    @property
    def _digits(self) -> int:
        """Three, or more where the clusters differ only in later ones, as latitudes do."""
        reach = np.nan_to_num(np.abs(self.values / 2 - self.overall / 2)).max(initial=0)
        if not (reach and self.overall):
            return 3
        return int(np.clip(np.log10(abs(self.overall)) - np.log10(reach) + 1.7, 3, 7))

    def text_at(self, position: int) -> str:
        return self.text(self.values[position]) if self.describes(position) else "mostly missing"

    def text(self, number: float) -> str:
        value = self.value(number)
        if value is None:
            return "not sampled" if self.statistic == "sampled median" else "none"
        if self.is_share or self.is_flag:
            return percent(round(number, 12))
        about = "~" * (self.statistic in ("typical", "sampled median"))
        if isinstance(value, float) and is_year(words(self.feature.name), self.overall):
            return f"{about}{value:.0f}"
        return about + (
            rounded(value, self._digits) if isinstance(value, float) else plain(str(value))
        )


def percent(share: float) -> str:
    """Neither 0% nor 100% unless it is."""
    if 1e-12 < share < 0.005 or 0.995 <= share < 1 - 1e-12:
        return "<1%" if share < 0.5 else ">99%"
    return f"{round(share, 2) + 0.0:.0%}" if share < 0 else f"{abs(share):.0%}"


def share_trait(
    feature: Feature,
    statistic: Statistic,
    shares: np.ndarray,
    present: np.ndarray | None = None,
    category: Value | None = None,
) -> Trait:
    """`shares` and `present` have the figure for all rows first, then each cluster's."""
    present = np.ones(len(shares)) if present is None else present
    overall = float(np.nan_to_num(shares[0]))
    spread = np.sqrt(max(0.0, overall * (1 - overall)))
    return Trait(
        feature,
        statistic,
        overall,
        shares[1:],
        _contrasts(shares, spread, present),
        present[1:],
        category,
    )


def number_trait(
    scaled: Target, statistic: Statistic, means: np.ndarray, spread: float, present: np.ndarray
) -> Trait:
    """`means` and `spread` are of the target's channel. All rows come first, then each cluster."""
    values, deviation = scaled.own_units(means), spread * scaled.unit
    mean = values[0]
    # Only 0s and 1s, or values beyond them, reach this variance.
    is_flag = (
        statistic == "mean"
        and 0 < mean < 1
        and abs(deviation / (mean * (1 - mean)) ** 0.5 - 1) < 1e-9
    )
    return Trait(
        scaled.feature,
        statistic,
        mean,
        values[1:],
        _contrasts(means, spread, present),
        present[1:],
        None,
        bool(is_flag),
    )


def _contrasts(means: np.ndarray, spread: float, present: np.ndarray) -> np.ndarray:
    return np.nan_to_num((means[1:] - means[0]) / (spread or np.inf)) * (present[1:] > MOST)


def strongest(traits: Sequence[Trait], fit: Fit, most: int) -> list[Trait]:
    """At most one trait per column: first those that the rules test, then by contrast."""
    tested = {feature.name for feature in fit.tree.features}
    by_column: dict[str, Trait] = {}

    def rank(trait: Trait) -> tuple[bool, float, bool]:
        return trait.feature.name not in tested, -round(trait.strength, 9), trait.category is False

    for trait in sorted(traits, key=rank):
        by_column.setdefault(trait.feature.name, trait)
    return list(by_column.values())[:most]


def traits_of_fit(fit: Fit) -> list[Trait]:
    """The traits of the columns that count in the error, from the tree's node statistics."""
    nodes = [fit.tree.nodes[ROOT], *cluster_nodes(fit.tree, fit.targets)]
    present, means = np.array([n.present for n in nodes]), np.array([n.mean for n in nodes])
    sizes = np.array([node.size for node in nodes])
    traits: list[Trait] = []
    start, deviations = 0, fit.deviations
    for target, has_value in zip(fit.targets, present.T, strict=True):
        own = np.where(has_value > 0, means[:, start : start + target.n_channels].T, np.nan)
        start += target.n_channels
        if target.is_nominal:
            traits += _category_traits(target, own, has_value / sizes)
        elif target.factor and has_value[0]:
            spread = deviations[target.feature.name]
            is_exact = target.feature.kind == "quantitative" and not target.is_transformed
            statistic: Statistic = "mean" if is_exact else "typical"
            traits.append(number_trait(target, statistic, own[0], spread, has_value / sizes))
        if target.factor and has_value[0] < sizes[0] * (1 - 1e-9):
            traits.append(share_trait(target.feature, "missing", 1 - has_value / sizes))
    return traits


def _category_traits(target: Target, shares: np.ndarray, present: np.ndarray) -> Iterator[Trait]:
    for category, of_category in zip(target.feature.categories, shares, strict=False):
        yield share_trait(target.feature, "share", of_category, present, category)
