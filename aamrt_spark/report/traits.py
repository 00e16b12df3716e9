"""Traits: statistics that compare each cluster with all rows, from a profile or a model."""

import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal

import numpy as np
from numpy.typing import ArrayLike

from aamrt_spark.model.clusters import cluster_nodes
from aamrt_spark.model.columns import value_of_key
from aamrt_spark.model.disclosure import are_few
from aamrt_spark.model.features import TIME_TYPES, Feature, Value
from aamrt_spark.model.fit import Fit
from aamrt_spark.model.targets import Target
from aamrt_spark.model.tree import ROOT
from aamrt_spark.report.phrases import is_year, words
from aamrt_spark.report.words import plain, rounded, value_text

# "typical" is a mean on the scale of the fit (logs, ranks or levels), turned back into a value.
Statistic = Literal["mean", "typical", "median", "sampled median", "share", "other", "missing"]
MOST = 0.5
HIDDEN = "hidden"
NOTABLE = 0.25  # standard deviations from all rows
_NOISE = 1e-11  # of the largest figure, which summing leaves behind


@dataclass(frozen=True, eq=False)
class Trait:
    """One statistic for all rows and for each cluster, which has NaN if it has no value.

    `contrasts` are the clusters' distances from all rows, in standard deviations of all rows; 0
    where most of a cluster lacks a value.
    `present` is the share of each cluster's rows behind its value. A flag holds only 0 and 1.
    The clusters at the positions `hidden` have too few rows behind a value to show it, and NaN.
    """

    feature: Feature
    statistic: Statistic
    overall: float
    values: np.ndarray
    contrasts: np.ndarray
    present: np.ndarray
    category: Value | None = None
    is_flag: bool = False
    hidden: tuple[int, ...] = ()
    weights: np.ndarray | None = None  # of the finite values behind a profile's means
    is_clock: bool = False  # whose values are neither high nor low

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
        """Whether most of a cluster's rows have a value, which may be shown."""
        return bool(self.present[position] > MOST) and position not in self.hidden

    def shade(self, position: int) -> float:
        """The contrast, if the figures as they are shown differ in that direction; or else 0."""
        own, contrast = self.values[position], float(self.contrasts[position])
        agrees = contrast * np.sign(own / 2 - self.overall / 2) > 0 and not self.is_clock
        return contrast if agrees and self.text(own) != self.text(self.overall) else 0.0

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
        if self.present[position] <= MOST:
            return "mostly missing"
        return HIDDEN if position in self.hidden else self.text(self.values[position])

    def text(self, number: float) -> str:
        value = self.value(number)
        if value is None:
            return "not sampled" if self.statistic == "sampled median" else "none"
        if self.is_share or self.is_flag:
            return percent(round(number, 12))
        about = "~" if self.statistic == "typical" else ""
        if not isinstance(value, float):
            return about + plain(str(value))
        if is_year(words(self.feature.name), self.overall) or are_years(self.values):
            return f"{about}{value:.0f}"
        if abs(value) < abs(self.overall) / 100:  # its own three digits would mean nothing
            value = round(value, 2 - math.floor(math.log10(abs(self.overall))))
        return about + rounded(without_noise(value, self.values), self._digits)


def are_years(numbers: np.ndarray) -> bool:
    """Whatever the column's name. An amount that is mistaken for one loses only its comma."""
    known = numbers[~np.isnan(numbers)]
    return bool(known.size and known.min() >= 1800 and known.max() <= 2100)


def without_noise(number: float, beside: np.ndarray) -> float:
    """0 for what is left of it after sums of numbers as large as those `beside` it."""
    return 0.0 if abs(number) <= _NOISE * np.abs(np.nan_to_num(beside)).max(initial=0) else number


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
        is_clock=scaled.is_clock,
    )


def _contrasts(means: np.ndarray, spread: float, present: np.ndarray) -> np.ndarray:
    return np.nan_to_num((means[1:] - means[0]) / (spread or np.inf)) * (present[1:] > MOST)


def disclosed(traits: Iterable[Trait], sizes: np.ndarray, counts: np.ndarray) -> Iterator[Trait]:
    """One column's traits, without the figures that rest on only a few rows.

    `sizes` are the rows of each cluster, and `counts` those of them that have a value.
    """
    n_rows = int(sizes.sum())
    is_tiny = are_few(sizes, n_rows)
    for trait in traits:
        behind = sizes if trait.statistic == "missing" else counts
        if are_few(behind.sum(), n_rows):
            continue
        is_hidden = is_tiny | are_few(behind, n_rows)
        yield replace(
            trait,
            values=np.where(is_hidden, np.nan, trait.values),
            contrasts=np.where(is_hidden, 0.0, trait.contrasts),
            present=np.where(is_tiny, 1.0, trait.present),
            hidden=tuple(np.flatnonzero(is_hidden).tolist()),
        )


def telling(traits: Sequence[Trait]) -> list[Trait]:
    """With a column's median in place of its mean, unless the median hides a difference.

    It does where most rows share a value, such as 0.
    """
    means = {trait.feature: trait for trait in traits if trait.statistic == "mean"}
    dropped = set()
    for median in (t for t in traits if t.is_median and t.feature in means):
        mean = means[median.feature]
        is_notable = np.maximum(abs(mean.contrasts), abs(median.contrasts)) >= NOTABLE
        dropped.add(median if (median.values == median.overall)[is_notable].any() else mean)
    return [trait for trait in traits if trait not in dropped]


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
    sizes = np.array([node.size or np.nan for node in nodes])
    n_rows = np.array([node.n_rows for node in nodes[1:]])
    traits: list[Trait] = []
    start, deviations = 0, fit.deviations
    # Of a tick box only the presence counts. A block's is told by its share of missing values.
    ticked = {t.feature for t in fit.targets if t.of_presence}
    ticked -= {t.feature for t in fit.targets if t.factor and not t.of_presence}
    for target, has_value in zip(fit.targets, present.T, strict=True):
        own = np.where(has_value > 0, means[:, start : start + target.n_channels].T, np.nan)
        start += target.n_channels
        found: list[Trait] = []
        if target.of_presence != (target.feature in ticked):
            continue
        if target.of_presence:
            spread = float(np.sqrt(max(0.0, own[0, 0] * (1 - own[0, 0]))))
            found.append(number_trait(target, "mean", own[0], spread, has_value / sizes))
        elif target.is_nominal:
            found += _category_traits(target, own, has_value / sizes)
        elif target.factor and has_value[0]:
            spread = deviations[target.feature.name]
            is_exact = target.feature.kind == "quantitative" and not target.is_transformed
            statistic: Statistic = "mean" if is_exact else "typical"
            found.append(number_trait(target, statistic, own[0], spread, has_value / sizes))
        if target.factor and has_value[0] < sizes[0] * (1 - 1e-9):
            found.append(share_trait(target.feature, "missing", 1 - has_value / sizes))
        traits += disclosed(found, n_rows, rows_behind(has_value[1:], sizes[1:], n_rows))
    return traits


def rows_behind(present: ArrayLike, size: ArrayLike, n_rows: ArrayLike) -> np.ndarray:
    """The rows of nodes that have a value. A model has only their weight, so this may be near."""
    return np.ceil(np.nan_to_num(np.divide(present, size)) * n_rows - 1e-6)


def _category_traits(target: Target, shares: np.ndarray, present: np.ndarray) -> Iterator[Trait]:
    for category, of_category in zip(target.feature.categories, shares, strict=False):
        yield share_trait(target.feature, "share", of_category, present, category)
