"""The columns in which two clusters differ, from the sums and the sample of a profile.

A difference is measured by the spread of those two alone. By that of all rows, a third and far
cluster would make any other two look alike.
"""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from aamrt_spark.evaluate.profiled import Subject
from aamrt_spark.evaluate.profiles import Measured, measure, sample_for_profile
from aamrt_spark.model.clusters import check_ids
from aamrt_spark.model.disclosure import fewest_rows
from aamrt_spark.model.errors import AamrtError
from aamrt_spark.model.features import Value
from aamrt_spark.model.fit import Fit
from aamrt_spark.prepare.easing import choose_easing
from aamrt_spark.report.contrasts import Contrast, Difference
from aamrt_spark.report.display import as_displayed
from aamrt_spark.report.phrases import answer_of
from aamrt_spark.report.text import cluster_noun
from aamrt_spark.report.traits import Trait
from aamrt_spark.report.words import counted, row_noun
from aamrt_spark.stats.backend import Backend
from aamrt_spark.stats.expressions import Number

_SWOLLEN = 2.0  # times the variance that is left without far values


def two_clusters(fit: Fit, a: Any, b: Any) -> list[int]:
    clusters = check_ids([a, b], fit.named)
    if clusters[0] == clusters[1]:
        raise AamrtError(f"Both are {cluster_noun(fit)} {clusters[0]}. Give two different ones.")
    return clusters


def contrast_of(
    backend: Backend, fit: Fit, clusters: Sequence[int], columns: Sequence[str] | None
) -> Contrast:
    measured = measure(backend, fit, sample_for_profile(backend, fit, columns), columns)
    pair = list(map(fit.tree.cluster_ids.index, clusters))
    sizes = measured.gathered.n_rows[pair].tolist()
    for cluster, size in zip(clusters, sizes, strict=True):
        if size < fewest_rows(measured.n_rows):
            raise AamrtError(
                f"In this table, {cluster_noun(fit)} {cluster} has {counted(size, row_noun(fit))}, "
                "too few for its figures to be shown. Give a larger table."
            )
    differences = []
    for subject in measured.shown:
        if found := list(_differences(measured, subject, pair)):
            largest = max(found, key=_rank)
            differences.append(replace(largest, trait=as_displayed(fit, largest.trait)))
    return Contrast(fit, clusters, sizes, sorted(differences, key=lambda d: -_rank(d)[0]))


def _rank(difference: Difference) -> tuple[float, bool, bool]:
    """Two categories tie. A yes reads best, or else the one that the first cluster has more of."""
    category, size = difference.trait.category, difference.standardised
    return round(abs(size), 9), category is not None and bool(answer_of(category)), size > 0


def _differences(measured: Measured, subject: Subject, pair: list[int]) -> Iterator[Difference]:
    every = list(measured.traits(subject))
    traits = [trait for trait in every if not np.isnan(trait.values[pair]).any()]

    def of_shares(trait: Trait, last: Value | None = None) -> Difference:
        shares = trait.values[pair].clip(0, 1)
        return Difference(trait, _standardised(shares, shares * (1 - shares)), last)

    for trait in traits:
        if trait.is_share:
            yield of_shares(trait)
        elif found := _of_numbers(measured, subject, trait, pair):
            yield found
    levels = [trait for trait in traits if trait.category is not None]
    if subject[0].kind == "ordinal" and not any(trait.statistic == "other" for trait in every):
        for lowest in range(1, len(levels) - 1):
            shares = np.sum([level.values for level in levels[lowest:]], axis=0)
            yield of_shares(replace(levels[lowest], values=shares), levels[-1].category)


def _of_numbers(
    measured: Measured, subject: Subject, mean: Trait, pair: list[int]
) -> Difference | None:
    """Where far values would rule the means, the sample's eased values take their place."""
    number, column = measured.gathered.columns[subject], measured.shown[subject]
    assert isinstance(number, Number)
    present, sums, squares = measured.gathered.sums[subject][pair, :3].T
    moments = sums / present, np.maximum(0, squares / present - (sums / present) ** 2)
    exact, clock = Difference(mean, _standardised(*moments)), measured.clock(subject)

    usable = ~column.missing & np.isfinite(column.numbers)
    groups = [usable & (measured.labels == position) for position in pair]
    if min(group.sum() for group in groups) < fewest_rows(measured.n_rows):
        return None if clock else exact
    if not (easing := clock or choose_easing(column.numbers[groups[0] | groups[1]])):
        return exact
    weights = np.ones(len(usable)) if measured.weights is None else measured.weights

    def moments_of(values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        own = [(values[group], weights[group]) for group in groups]
        means = np.array([np.average(x, weights=w) for x, w in own])
        spreads = (
            np.average((x - m) ** 2, weights=w) for (x, w), m in zip(own, means, strict=True)
        )
        return means, np.array(list(spreads))

    limited = (column.numbers.clip(easing.low, easing.high) - number.centre) / number.unit
    is_swollen = _variance(*moments) > _SWOLLEN * _variance(*moments_of(limited))
    median = measured.median(subject, mean, is_needed=is_swollen)
    if median is None:
        return exact
    eased = moments_of(easing.apply(column.numbers))
    size, typical = _standardised(*eased), np.full(len(mean.values), np.nan)
    typical[pair] = easing.invert(eased[0])
    # Medians may be equal, as where most of both have 0, and then do not show the difference.
    figures = [median] if is_swollen else [median, mean]
    telling = (t for t in figures if clock or np.subtract(*t.values[pair]) * size > 0)
    return Difference(next(telling, replace(mean, statistic="typical", values=typical)), size)


def _variance(means: np.ndarray, variances: np.ndarray) -> float:
    """Of two groups together, each counting equally."""
    return float(variances.mean() + means.var())


def _standardised(means: np.ndarray, variances: np.ndarray) -> float:
    if math.isclose(
        means[0], means[1], rel_tol=1e-12
    ):  # or rounding would part two equal constants
        return 0.0
    return float(means[0] - means[1]) / (_variance(means, variances) ** 0.5 or np.inf)
