"""Each cluster beside the whole table, in any column's own units, from one scan of all rows."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from aamrt_spark.backends.base import Backend
from aamrt_spark.evaluate.sample import SAMPLE_ROWS
from aamrt_spark.evaluate.subject import Labelling
from aamrt_spark.model.columns import Column
from aamrt_spark.model.errors import AamrtError
from aamrt_spark.model.features import Feature, find_columns
from aamrt_spark.model.fit import Fit
from aamrt_spark.prepare.kinds import assign_kind, why_identifying
from aamrt_spark.report.summaries import Profile
from aamrt_spark.report.traits import Trait, contrasts, share_trait, shifted
from aamrt_spark.settings import Settings

BATCH_ROWS = 50_000
MAX_OTHER_COLUMNS = 200
_MAX_CATEGORIES = 20
_MIN_ROWS_OF_A_CATEGORY = 3  # a rarer value could give a person away
_SAMPLE_CELLS = 4_000_000


@dataclass(frozen=True)
class ColumnTally:
    """What is added up for one column. Runs on executors."""

    feature: Feature
    centre: float = 0.0
    unit: float = 1.0

    def sums(
        self, batch: pa.Table, clusters: np.ndarray, weights: np.ndarray, n_clusters: int
    ) -> np.ndarray:
        """(clusters, figures). Of a number: the weight with a value, their sum and their squares.
        Of categories: the weight of each, then of all others. Last, the missing weight.
        """
        column = Column(self.feature, batch.column(self.feature.name))
        if self.feature.kind == "quantitative":
            with np.errstate(over="ignore", invalid="ignore"):
                offsets = column.numbers / self.unit - self.centre / self.unit
                counted = np.isfinite(offsets**2) & ~column.missing
            offsets = np.where(counted, offsets, 0.0)
            figures = (counted, offsets, offsets**2, column.missing)
            return np.column_stack(
                [np.bincount(clusters, weights * f, n_clusters) for f in figures]
            )
        width = len(self.feature.categories) + 2
        codes = column.codes(self.feature.categories)
        cells = clusters * width + np.where(codes < 0, width - 2 + column.missing, codes)
        return np.bincount(cells, weights, n_clusters * width).reshape(n_clusters, width)


def sample_for_profile(
    backend: Backend, fit: Fit, columns: Sequence[str] | None = None
) -> pa.Table:
    """The columns to profile, then any others that labelling needs. Rows are in random order."""
    asked = _default_columns(backend, fit) if columns is None else columns
    names = list(dict.fromkeys([*asked, *Labelling.of(backend, fit).names]))
    settings = Settings.from_mapping(fit.settings)
    size = min(SAMPLE_ROWS, settings.sample_size, max(1000, _SAMPLE_CELLS // len(names)))
    sample = backend.sample(names, size, settings.seed)
    if sample.num_rows == 0:
        raise AamrtError("The table has no rows. Check its path and filters.")
    return sample.take(np.random.default_rng(settings.seed).permutation(sample.num_rows))


def profile_columns(backend: Backend, columns: Any) -> list[str] | None:
    """The table's spelling of those that a user names."""
    if columns is None:
        return None
    names = find_columns(Settings(features=columns).features or (), backend.names)
    if unusable := [name for name in names if backend.type_of(name) is None]:
        raise AamrtError(f"Column {unusable[0]!r} is not numbers, text or times. Leave it out.")
    return names


def profile_of(
    backend: Backend, fit: Fit, sample: pa.Table, columns: Sequence[str] | None = None
) -> Profile:
    """With no `columns`, of every one that is not an id or free text."""
    known = {feature.name.casefold(): feature for feature in fit.columns}
    nominal = {name.casefold() for name in fit.settings.get("nominal", ())}
    tallies = []
    for name in _default_columns(backend, fit) if columns is None else columns:
        fitted, kind = known.get(name.casefold()), backend.type_of(name)
        assert kind is not None
        is_nominal = name.casefold() in nominal or kind in ("string", "boolean")
        feature = Feature(name, kind, "nominal" if is_nominal else "quantitative")
        column = Column(replace(fitted, name=name) if fitted else feature, sample.column(name))
        tally = _tally(column)
        if fitted or columns or not why_identifying(column, backend.count()):
            tallies.append(tally)
    labelling = Labelling.of(backend, fit)
    profiled = [tally.feature.name for tally in tallies]
    names = list(dict.fromkeys([*profiled, *labelling.names]))
    totals = backend.scan(names, partial(gather_tallies, labelling, tallies), BATCH_ROWS)
    traits = [trait for i, tally in enumerate(tallies) for trait in _traits(tally, totals[i])]
    return Profile(totals["rows"], traits, [name for name in backend.names if name not in profiled])


def gather_tallies(
    labelling: Labelling, tallies: Sequence[ColumnTally], batch: pa.Table
) -> Iterator[tuple[Any, np.ndarray]]:
    batch, clusters, weights = labelling.read(batch)
    n_clusters = labelling.tree.n_clusters
    yield "rows", np.bincount(clusters, minlength=n_clusters)
    for position, tally in enumerate(tallies):
        yield position, tally.sums(batch, clusters, weights, n_clusters)


def profile_table(profile: Profile, fit: Fit) -> pd.DataFrame:
    lines = {("", "rows"): [int(profile.sizes.sum()), *profile.sizes.tolist()]}
    for trait in profile.traits:
        statistic = trait.statistic if trait.category is None else f"share of {trait.category}"
        lines[trait.feature.name, statistic] = list(
            map(trait.value, [trait.overall, *trait.values])
        )
    index = pd.MultiIndex.from_tuples(lines, names=["column", "statistic"])
    return pd.DataFrame(list(lines.values()), index, ["all", *fit.tree.cluster_ids])


def _default_columns(backend: Backend, fit: Fit) -> list[str]:
    fitted = find_columns([feature.name for feature in fit.columns], backend.names)
    repeated = (name for name, count in Counter(backend.names).items() if count > 1)
    taken = {*fitted, *Labelling.of(backend, fit).names, *repeated}
    others = [name for name in backend.names if name not in taken and backend.type_of(name)]
    return [*fitted, *others[:MAX_OTHER_COLUMNS]]


def _tally(column: Column) -> ColumnTally:
    feature = column.feature
    if feature.kind == "ordinal":
        return ColumnTally(feature)
    if feature.kind == "nominal":
        settings = Settings(nominal=[feature.name], max_categories=_MAX_CATEGORIES)
        categories = assign_kind(column, settings, (), None).feature.categories
        counts = np.bincount(column.codes(categories) + 1, minlength=len(categories) + 1)[1:]
        common = np.flatnonzero(counts >= _MIN_ROWS_OF_A_CATEGORY)
        return ColumnTally(replace(feature, categories=tuple(categories[i] for i in common)))
    numbers = np.sort(column.numbers[~column.missing & np.isfinite(column.numbers)])
    if len(numbers) == 0:
        return ColumnTally(feature)
    centre = float(numbers[len(numbers) // 2])
    return ColumnTally(feature, centre, float(np.abs(numbers / 2 - centre / 2).max()) or 1.0)


def _traits(tally: ColumnTally, by_cluster: np.ndarray) -> Iterator[Trait]:
    feature, sums = tally.feature, np.vstack([by_cluster.sum(axis=0), by_cluster])
    is_number = feature.kind == "quantitative"
    present, missing = sums[:, 0] if is_number else sums[:, :-1].sum(axis=1), sums[:, -1]
    with np.errstate(divide="ignore", invalid="ignore"):
        averages, missing = sums.T / present, missing / (present + missing)
    if is_number and present[0]:
        means, spread = averages[1], np.sqrt(max(0.0, averages[2, 0] - averages[1, 0] ** 2))
        values = shifted(tally.centre, tally.unit, means)
        yield Trait(feature, "mean", values[0], values[1:], contrasts(means, spread))
    elif present[0]:
        for category, shares in zip(feature.categories, averages, strict=False):
            yield share_trait(feature, "share", shares, category)
        if averages[-2, 0]:
            yield share_trait(feature, "other", averages[-2])
    if missing[0] > 0:
        yield share_trait(feature, "missing", missing)
