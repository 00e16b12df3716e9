"""Medians, for the columns whose means would mislead. They come from a sample."""

from dataclasses import replace

import numpy as np
import pyarrow as pa

from aamrt_spark.backends.executor.weights import weighted_rows
from aamrt_spark.model.columns import Column
from aamrt_spark.model.features import Feature
from aamrt_spark.model.fit import Fit
from aamrt_spark.model.routing import label_rows
from aamrt_spark.prepare.quantiles import median
from aamrt_spark.report.traits import Trait, traits_of_fit


def with_medians(
    traits: list[Trait], fit: Fit, sample: pa.Table, row_weights: Feature | None, complete: bool
) -> list[Trait]:
    """The traits, with a median in place of the mean of each column that was eased."""
    sample, weights = weighted_rows(sample, row_weights)
    clusters = label_rows(fit.tree, sample, fit.tree.positions)
    easings = {t.feature.name.casefold(): t.easing for t in fit.targets if t.easing}
    fitted = {t.feature.name.casefold(): t for t in traits_of_fit(fit) if t.statistic == "typical"}

    def changed(trait: Trait) -> Trait:
        name = trait.feature.name.casefold()
        if trait.statistic != "mean" or name not in fitted or not (easing := easings.get(name)):
            return trait
        column = Column(trait.feature, sample.column(trait.feature.name))
        numbers, present = column.numbers, ~column.missing
        if not (easing.width or (present & (easing.apply(numbers) != numbers)).any()):
            return trait
        groups = [present, *(present & (clusters == c) for c in range(len(trait.values)))]
        overall, *values = (
            median(numbers[rows], None if weights is None else weights[rows])
            if rows.any()
            else np.nan
            for rows in groups
        )
        contrasts = fitted[name].contrasts
        agrees = contrasts * np.sign(np.array(values) - overall) >= 0
        return replace(
            trait,
            statistic="median" if complete else "sampled median",
            overall=overall,
            values=np.array(values),
            contrasts=np.where(agrees, contrasts, 0.0),
        )

    return list(map(changed, traits))
