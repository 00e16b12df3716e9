"""Cluster profiles: each column by cluster and overall, in its own units, from one scan."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa

from aamrt_spark.evaluate.medians import median_of
from aamrt_spark.evaluate.partition import labelling_columns, row_weights_of
from aamrt_spark.evaluate.profiled import (
    Profiled,
    ProfileSums,
    Subject,
    column_as_fitted,
    profile_sample,
    shown_columns,
    subject_of,
)
from aamrt_spark.model.columns import Column
from aamrt_spark.model.disclosure import are_few
from aamrt_spark.model.features import find_columns
from aamrt_spark.model.fit import Fit
from aamrt_spark.model.routing import label_rows
from aamrt_spark.model.targets import Easing, Target
from aamrt_spark.numeric.weights import weighted_rows
from aamrt_spark.prepare.kinds import why_identifying
from aamrt_spark.prepare.roles import check_profiled_columns, check_value_columns
from aamrt_spark.prepare.summing import expression_of
from aamrt_spark.report.display import as_displayed
from aamrt_spark.report.summaries import Profile, Total
from aamrt_spark.report.traits import Trait, disclosed, number_trait, share_trait
from aamrt_spark.settings import Settings
from aamrt_spark.stats.backend import Backend
from aamrt_spark.stats.encoding import Encoding
from aamrt_spark.stats.expressions import Category, Cluster, Number
from aamrt_spark.stats.scheduler import Scheduler

MAX_OTHER_COLUMNS = 200


def sample_for_profile(
    backend: Backend, fit: Fit, columns: Sequence[str] | None = None, values: Sequence[str] = ()
) -> pa.Table:
    """The columns to profile, then any others that labelling needs. Rows are in random order."""
    asked = _default_columns(backend, fit) if columns is None else columns
    names = (
        list(dict.fromkeys([*asked, *values, *labelling_columns(backend, fit)]))
        or backend.names[:1]
    )
    return profile_sample(backend, names, Settings.from_mapping(fit.settings))


def profile_columns(backend: Backend, columns: Any) -> list[str] | None:
    """The columns that a user names, as the table spells them."""
    if columns is None:
        return None
    names = find_columns(Settings(features=columns).features or (), backend.names)
    check_profiled_columns(backend, names)
    return names


@dataclass(frozen=True)
class Measured:
    """The sums by cluster of the columns that are `shown` or `summed`, and a sample of the first.

    `labels` are the positions of the sampled rows' clusters, and `weights` those rows' own.
    """

    fit: Fit
    shown: dict[Subject, Column]
    summed: list[Subject]
    gathered: ProfileSums
    labels: np.ndarray
    weights: np.ndarray | None
    is_whole: bool

    @property
    def n_rows(self) -> int:
        return int(self.gathered.n_rows.sum())

    def traits(self, subject: Subject) -> Iterator[Trait]:
        """Those from all rows."""
        gathered, counts = self.gathered, self.gathered.counts[subject]
        found = _traits(gathered.columns[subject], gathered.sums[subject], counts)
        if self.fit.events:  # its shares and counts are no answers, even if they are all 0 or 1
            found = (replace(trait, is_flag=False) for trait in found)
        return disclosed(found, gathered.n_rows, counts.sum(axis=1))

    def clock(self, subject: Subject) -> Easing | None:
        name = subject[0].name.casefold()
        own = (t for t in self.fit.targets if t.is_clock and t.feature.name.casefold() == name)
        return next((target.easing for target in own), None)

    def median(self, subject: Subject, mean: Trait, is_needed: bool = False) -> Trait | None:
        sampled = self.shown[subject], self.labels, self.weights, self.n_rows, self.is_whole
        return median_of(mean, *sampled, self.clock(subject), is_needed)


def profile_of(
    backend: Backend,
    fit: Fit,
    sample: pa.Table,
    columns: Sequence[str] | None = None,
    values: Sequence[str] = (),
    gathered: ProfileSums | None = None,
) -> Profile:
    """Profile `columns`, or by default the model's and others: none excluded, ids or free text.

    It takes a scan, unless the sums that were `gathered` by cluster include all that it needs.
    """
    measured, traits = (
        measure(backend, fit, sample, columns, values, gathered),
        list[Trait | None](),
    )
    for subject in measured.shown:
        for trait in measured.traits(subject):
            if trait.statistic != "mean" or not measured.clock(subject):
                traits.append(trait)  # the mean of 23:00 and 01:00 is noon
            if trait.statistic == "mean":
                traits.append(measured.median(subject, trait))
    gathered, n_rows = measured.gathered, measured.n_rows
    sums, counts, sizes = gathered.sums, gathered.counts, gathered.n_rows
    totals = [
        _total(number, sums[each], are_few(counts[each][:, 0], n_rows) | are_few(sizes, n_rows))
        for each in measured.summed
        if isinstance(number := gathered.columns[each], Number)
        and not are_few(counts[each].sum(), n_rows)
    ]
    return Profile(
        sizes,
        gathered.weights / (gathered.weights.sum() or 1),
        [as_displayed(fit, trait) for trait in traits if trait],
        [as_displayed(fit, total) for total in totals],
    )


def measure(
    backend: Backend,
    fit: Fit,
    sample: pa.Table,
    columns: Sequence[str] | None = None,
    values: Sequence[str] = (),
    gathered: ProfileSums | None = None,
) -> Measured:
    weights, own = row_weights_of(backend, fit), own_columns(backend, fit)
    is_whole = sample.num_rows == backend.count()
    sample, sampled_weights = weighted_rows(sample, weights)
    settings = Settings.from_mapping(fit.settings)
    read = partial(column_as_fitted, backend, fit.columns, settings, sample)
    shown, needed = dict[Subject, Column](), Profiled()
    for column in map(read, _default_columns(backend, fit) if columns is None else columns):
        subject = subject_of(column)
        expression = expression_of(column, subject[1])
        is_wanted = columns or column.feature.name in own
        if is_wanted or not why_identifying(column, backend.count()):
            shown[subject], needed[subject] = column, expression
    summed = {subject_of(column, is_total=True): column for column in map(read, values)}
    needed = {subject: expression_of(c, True) for subject, c in summed.items()} | needed
    if not (gathered and needed.keys() <= gathered.columns.keys()):
        requests = ProfileSums.requests(needed, Cluster(fit.tree), bool(weights))
        results = Scheduler(backend, Encoding(row_weights=weights)).answer(requests)
        gathered = ProfileSums.of(needed, results)
    labels = label_rows(fit.tree, sample, fit.tree.positions)
    return Measured(fit, shown, list(summed), gathered, labels, sampled_weights, is_whole)


def value_columns(backend: Backend, fit: Fit, values: Any) -> list[str]:
    """Those that a user names, or else those of the model's that the table has."""
    present = set(map(str.casefold, backend.names))
    own = [name for name in fit.settings.get("values", ()) if name.casefold() in present]
    names = find_columns(own if values is None else Settings(values=values).values, backend.names)
    check_value_columns(backend, names)
    return names


def _total(column: Number, sums: np.ndarray, is_hidden: np.ndarray) -> Total:
    """Rounded, so that whole amounts give whole totals."""
    totals = column.centre * sums[:, 0] + column.unit * sums[:, 1]
    overall, *values = (float(f"{total:.13g}") for total in (totals.sum(), *totals))
    return Total(column.feature, np.ma.masked_array(values, is_hidden), overall)


def own_columns(backend: Backend, fit: Fit) -> list[str]:
    """The fitted columns, then those of `describe` and `values` that the table has."""
    named = [name for setting in ("describe", "values") for name in fit.settings.get(setting, ())]
    others = shown_columns(backend, named)
    fitted = find_columns((feature.name for feature in fit.columns), backend.names)
    return list(dict.fromkeys([*fitted, *others]))


def _default_columns(backend: Backend, fit: Fit) -> list[str]:
    own = own_columns(backend, fit)
    hidden = set(map(str.casefold, Settings.from_mapping(fit.settings).hidden))
    repeated = (name for name, count in Counter(backend.names).items() if count > 1)
    taken = {*own, *labelling_columns(backend, fit), *repeated}
    others = [
        name
        for name in backend.names
        if name not in taken and name.casefold() not in hidden and backend.type_of(name)
    ]
    return [*own, *others[:MAX_OTHER_COLUMNS]]


def _traits(
    column: Number | Category, by_cluster: np.ndarray, counts: np.ndarray
) -> Iterator[Trait]:
    feature, sums = column.feature, np.vstack([by_cluster.sum(axis=0), by_cluster])
    is_number = isinstance(column, Number)
    present, missing = sums[:, 0] if is_number else sums[:, :-1].sum(axis=1), sums[:, -1]
    with np.errstate(divide="ignore", invalid="ignore"):
        averages, missing = sums.T / present, missing / (present + missing)
    if isinstance(column, Number) and present[0]:
        means, spread = averages[1], np.sqrt(max(0.0, averages[2, 0] - averages[1, 0] ** 2))
        scaled = Target(feature, centre=column.centre, unit=column.unit)
        yield replace(number_trait(scaled, "mean", means, spread, 1 - missing), weights=present[1:])
    elif present[0]:
        # An ordinal lists every level, however few rows have it.
        is_other = np.append(are_few(counts.sum(axis=0)[:-1], int(counts.sum())), True)
        for category, shares, is_rare in zip(feature.categories, averages, is_other, strict=False):
            if not is_rare:
                yield share_trait(feature, "share", shares, 1 - missing, category)
        if (others := averages[:-1][is_other].sum(axis=0))[0]:
            yield share_trait(feature, "other", others, 1 - missing)
    if missing[0] > 0:
        yield share_trait(feature, "missing", missing)
