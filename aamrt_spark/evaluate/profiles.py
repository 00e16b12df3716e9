"""Cluster profiles: each column by cluster and overall, in its own units, from one scan."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from aamrt_spark.evaluate.partition import labelling_columns, row_weights_of
from aamrt_spark.evaluate.sample import SAMPLE_ROWS
from aamrt_spark.model.columns import Column
from aamrt_spark.model.errors import AamrtError
from aamrt_spark.model.features import Feature, find_columns
from aamrt_spark.model.fit import Fit
from aamrt_spark.model.targets import Target
from aamrt_spark.prepare.kinds import assign_kind, why_identifying
from aamrt_spark.prepare.placeholders import with_placeholders
from aamrt_spark.report.summaries import Profile
from aamrt_spark.report.traits import Trait, number_trait, share_trait
from aamrt_spark.sampling.draw import draw_sample
from aamrt_spark.settings import Settings
from aamrt_spark.stats.backend import Backend
from aamrt_spark.stats.encoding import Encoding
from aamrt_spark.stats.expressions import Category, Cluster, Key, Number
from aamrt_spark.stats.requests import MomentsRequest
from aamrt_spark.stats.results import GroupMoments
from aamrt_spark.stats.scheduler import Scheduler

MAX_OTHER_COLUMNS = 200
_MAX_CATEGORIES = 20
_MIN_ROWS_OF_A_CATEGORY = 3  # a rarer value could identify a person
_SAMPLE_CELLS = 4_000_000


def column_request(column: Number | Category, keys: Sequence[Key] = ()) -> MomentsRequest:
    if isinstance(column, Number):
        return MomentsRequest(keys, [column])
    return MomentsRequest([*keys, column], ())


def column_sums(column: Number | Category, moments: GroupMoments) -> np.ndarray:
    """(..., figures), from the result of `column_request`. The last is the missing weight.

    Before it, a numeric column has the non-missing weight, the sum and the sum of squares. A
    categorical one has the weight of each listed category, then of all others.
    """
    if isinstance(column, Category):
        return moments.weights
    return np.insert(moments.sums[..., 1:], 2, moments.squares[..., 2], axis=-1)


def sample_for_profile(
    backend: Backend, fit: Fit, columns: Sequence[str] | None = None
) -> pa.Table:
    """The columns to profile, then any others that labelling needs. Rows are in random order."""
    asked = _default_columns(backend, fit) if columns is None else columns
    names = list(dict.fromkeys([*asked, *labelling_columns(backend, fit)]))
    settings = Settings.from_recorded(fit.settings)
    size = min(SAMPLE_ROWS, settings.sample_size, max(1000, _SAMPLE_CELLS // len(names)))
    sample = draw_sample(backend, names, size, settings.seed)
    return sample.take(np.random.default_rng(settings.seed).permutation(sample.num_rows))


def profile_columns(backend: Backend, columns: Any) -> list[str] | None:
    """The columns that a user names, as the table spells them."""
    if columns is None:
        return None
    names = find_columns(Settings(features=columns).features or (), backend.names)
    if unusable := [name for name in names if backend.type_of(name) is None]:
        raise AamrtError(f"Column {unusable[0]!r} is not numbers, text or times. Leave it out.")
    return names


def profile_of(
    backend: Backend, fit: Fit, sample: pa.Table, columns: Sequence[str] | None = None
) -> Profile:
    """Profile `columns`, or by default the model's and others that are not ids or free text."""
    known = {feature.name.casefold(): feature for feature in fit.columns}
    nominal = {name.casefold() for name in fit.settings.get("nominal", ())}
    settings, profiled = Settings.from_recorded(fit.settings), []
    for name in _default_columns(backend, fit) if columns is None else columns:
        fitted, kind = known.get(name.casefold()), backend.type_of(name)
        assert kind is not None
        is_nominal = name.casefold() in nominal or kind in ("string", "boolean")
        feature = Feature(name, kind, "nominal" if is_nominal else "quantitative")
        column = Column(replace(fitted, name=name) if fitted else feature, sample.column(name))
        if not fitted:  # the fit would have looked for its placeholders too
            column = with_placeholders(column, settings, None)
        expression = _expression(column)
        if fitted or columns or not why_identifying(column, backend.count()):
            profiled.append(expression)
    scheduler = Scheduler(backend, Encoding(row_weights=row_weights_of(backend, fit)))
    keys = [Cluster(fit.tree)]
    requests = [MomentsRequest(keys, ()), *(column_request(each, keys) for each in profiled)]
    clusters, *results = scheduler.answer(requests)
    traits = [
        trait
        for each, moments in zip(profiled, results, strict=True)
        for trait in _traits(each, column_sums(each, moments))
    ]
    shown = {each.feature.name for each in profiled}
    return Profile(clusters.n_rows, traits, [name for name in backend.names if name not in shown])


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
    taken = {*fitted, *labelling_columns(backend, fit), *repeated}
    others = [name for name in backend.names if name not in taken and backend.type_of(name)]
    return [*fitted, *others[:MAX_OTHER_COLUMNS]]


def _expression(column: Column) -> Number | Category:
    """The column's expression, with categories, or a centre and unit, taken from the sample."""
    feature = column.feature
    if feature.kind == "ordinal":
        return Category(feature)
    if feature.kind == "nominal":
        settings = Settings(nominal=[feature.name], max_categories=_MAX_CATEGORIES)
        categories = assign_kind(column, settings, (), None).feature.categories
        counts = np.bincount(column.codes(categories) + 1, minlength=len(categories) + 1)[1:]
        common = np.flatnonzero(counts >= _MIN_ROWS_OF_A_CATEGORY)
        return Category(replace(feature, categories=tuple(categories[i] for i in common)))
    numbers = np.sort(column.numbers[~column.missing & np.isfinite(column.numbers)])
    if len(numbers) == 0:
        return Number(feature)
    centre = float(numbers[len(numbers) // 2])
    return Number(feature, centre, float(np.abs(numbers / 2 - centre / 2).max()) or 1.0)


def _traits(column: Number | Category, by_cluster: np.ndarray) -> Iterator[Trait]:
    feature, sums = column.feature, np.vstack([by_cluster.sum(axis=0), by_cluster])
    is_number = isinstance(column, Number)
    present, missing = sums[:, 0] if is_number else sums[:, :-1].sum(axis=1), sums[:, -1]
    with np.errstate(divide="ignore", invalid="ignore"):
        averages, missing = sums.T / present, missing / (present + missing)
    if isinstance(column, Number) and present[0]:
        means, spread = averages[1], np.sqrt(max(0.0, averages[2, 0] - averages[1, 0] ** 2))
        scaled = Target(feature, centre=column.centre, unit=column.unit)
        yield number_trait(scaled, "mean", means, spread, 1 - missing)
    elif present[0]:
        for category, shares in zip(feature.categories, averages, strict=False):
            yield share_trait(feature, "share", shares, 1 - missing, category)
        if averages[-2, 0]:
            yield share_trait(feature, "other", averages[-2], 1 - missing)
    if missing[0] > 0:
        yield share_trait(feature, "missing", missing)
