"""Medians, for the columns whose means would mislead. They come from a sample."""

from dataclasses import replace

import numpy as np

from aamrt_spark.model.columns import Column
from aamrt_spark.model.disclosure import fewest_rows
from aamrt_spark.model.targets import Easing
from aamrt_spark.prepare.easing import choose_easing
from aamrt_spark.prepare.quantiles import median
from aamrt_spark.report.traits import MOST, Trait

_PULL = 0.05  # deviations by which far values must move a mean to make it mislead


def median_of(
    mean: Trait,
    column: Column,
    clusters: np.ndarray,
    weights: np.ndarray | None,
    n_rows: int,
    complete: bool,
    clock: Easing | None = None,
    is_needed: bool = False,
) -> Trait | None:
    """None unless the sampled column is skewed, has far values, is a `clock` or `is_needed`.

    `clusters` are positions. `n_rows` are the table's, and a `complete` sample has them all.
    """
    rows = np.flatnonzero(~column.missing & np.isfinite(column.numbers))
    numbers, clusters = column.numbers[rows], clusters[rows]
    weights = np.ones(len(rows)) if weights is None else weights[rows]
    easing = clock or choose_easing(numbers)
    if not (easing or is_needed):
        return None
    eased = easing.apply(numbers) if easing else numbers
    is_pulled = abs(np.sum((numbers - eased) / len(rows))) > _PULL * eased.std()
    if clock:
        numbers = eased
    elif not (is_needed or is_pulled or (easing and easing.width)):
        return None

    def middle(among: np.ndarray) -> float:
        own = numbers[among], weights[among]
        return (
            median(*own) / 2 - median(-own[0], own[1]) / 2
            if among.sum() >= fewest_rows(n_rows)
            else np.nan
        )

    groups = [clusters == position for position in range(len(mean.values))]
    overall, values = middle(clusters >= 0), np.array(list(map(middle, groups)))
    scores = (eased - np.average(eased, weights=weights)) / (eased.std() or np.inf)
    contrasts = np.array([weights[g] @ scores[g] / (weights[g].sum() or 1) for g in groups])
    agrees = (contrasts * np.sign(values - overall) >= 0) & (mean.present > MOST)
    return replace(
        mean,
        statistic="median" if complete else "sampled median",
        overall=float(clock.invert(np.array(overall))) if clock else overall,
        values=clock.invert(values) if clock else values,
        is_clock=bool(clock),
        contrasts=np.where(agrees, contrasts, 0.0),
    )
