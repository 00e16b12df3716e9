"""The first step of a fit: one profile of each column, made on the sample.

The tree's error and the search for groups both read it. What the user has set for a column stands,
which is how each decision is undone.
"""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from operator import itemgetter

import numpy as np
import pyarrow as pa

from aamrt_spark.model.columns import Column
from aamrt_spark.model.features import NUMBER_TYPES, TIME_TYPES, Feature, Value
from aamrt_spark.model.findings import Finding, Treatment
from aamrt_spark.model.targets import Easing, Target
from aamrt_spark.numeric.weights import weighted_rows
from aamrt_spark.prepare.association import Associations
from aamrt_spark.prepare.clocks import is_calendar_part, tells_the_date
from aamrt_spark.prepare.codes import is_code
from aamrt_spark.prepare.dummies import shares_of
from aamrt_spark.prepare.easing import choose_easing, is_rating, wide_limits
from aamrt_spark.prepare.identifiers import is_serial
from aamrt_spark.prepare.infinities import within_stand_ins
from aamrt_spark.prepare.kinds import assign_kind, holds_dates, is_mostly_pooled
from aamrt_spark.prepare.meaning import Meanings
from aamrt_spark.prepare.presence import in_blocks
from aamrt_spark.prepare.relevance import LEAST_WEIGHT, Relevances
from aamrt_spark.prepare.selection import ColumnProfile, Selection, is_read_freely
from aamrt_spark.prepare.valley import is_multimodal
from aamrt_spark.prepare.vocabulary import name_words
from aamrt_spark.sampling.draw import few_rows

_NEARLY_EMPTY = 0.9
_SEASONAL = 0.5  # a calendar's dependence on another column, from which it counts in full
_FAR = 6  # deviations from an earlier table's median

Columns = dict[str, Column]


def profile_columns(selection: Selection) -> Selection:
    """With `profiles`, and without the columns that `prepare` leaves out."""
    settings = selection.settings
    if not settings.needs_profiles:
        return selection
    table, weights = weighted_rows(selection.sample, selection.roles.row_weights)
    whole = {f.name: Column(f, table.column(f.name)) for f in selection.compared}
    rows = _some_rows(table.num_rows, len(whole), weights)
    columns = {name: Column(c.feature, c.array.take(rows)) for name, c in whole.items()}
    meanings = Meanings(columns, selection)
    if selection.known.is_whole:  # an earlier model's decisions stand
        profiles = _profiles(columns, whole, meanings, selection)
        return _with_new_limits(replace(selection, profiles=profiles))

    findings = [*_placeholders(columns)]
    if settings.prepare:
        findings += _leave_out(
            columns, _unusable(meanings.views(columns), whole, selection), selection
        )
        findings += _read_codes(columns, whole, weights, meanings, selection)
        findings += _leave_out(columns, _copies(columns, meanings, selection), selection)
    profiles = _profiles(columns, whole, meanings, selection)
    findings += meanings.findings(columns)
    findings += [Finding(name, reason) for name, own in profiles.items() for reason in own.reasons]
    kept = {name: meanings.feature_of(column) for name, column in columns.items()}
    testable = {*kept, *selection.required, *selection.scored}
    earlier = (  # "07" is no category once it is a month
        f
        for f in selection.findings
        if f.kind != "numbers_as_text" or f.column not in meanings.placed
    )
    return replace(
        selection,
        features=tuple(kept.get(f.name, f) for f in selection.features if f.name in testable),
        compared=tuple(kept.values()),
        profiles=profiles,
        findings=(*earlier, *findings),
    )


def _some_rows(n_rows: int, n_columns: int, weights: np.ndarray | None) -> pa.Array:
    """Evenly spaced by weight, then shuffled. No seed enters, so that none changes a decision."""
    size = min(n_rows, few_rows(n_columns))
    cumulative = np.cumsum(np.ones(n_rows) if weights is None else weights)
    rows = np.searchsorted(cumulative, (np.arange(size) + 0.5) * cumulative[-1] / size)
    return pa.array(np.random.default_rng(0).permutation(rows))


def _placeholders(columns: Columns) -> Iterator[Finding]:
    def as_typed(value: Value, feature: Feature) -> Value:
        """-99.9, though a 32-bit float holds it as -99.9000015."""
        return float(f"{value:.7g}") if feature.type == "float32" else value

    for name, column in columns.items():
        if values := column.feature.placeholders:
            yield Finding(name, "placeholders", tuple(as_typed(v, column.feature) for v in values))


def _leave_out(columns: Columns, findings: list[Finding], selection: Selection) -> list[Finding]:
    """Unless no column would be left. One that a constraint or a score names stays."""
    needed = {*selection.settings.must_split_on, *selection.scored}
    findings = [f for f in findings if f.column not in needed]
    if len(findings) == len(columns):
        return []
    for finding in findings:
        del columns[finding.column]
    return findings


def _unusable(columns: Columns, whole: Mapping[str, Column], selection: Selection) -> list[Finding]:
    settings, findings = selection.settings, []
    for name, column in columns.items():
        if name in (settings.weights or ()):
            continue
        if column.missing.mean() >= _NEARLY_EMPTY:
            findings.append(Finding(name, "nearly_empty"))
        elif name not in settings.nominal and holds_dates(column):
            findings.append(Finding(name, "dates"))
        elif is_serial(whole[name]):
            findings.append(Finding(name, "serial"))
    return findings


def _read_codes(
    columns: Columns,
    whole: Mapping[str, Column],
    weights: np.ndarray | None,
    meanings: Meanings,
    selection: Selection,
) -> list[Finding]:
    """Numbers that name things become categories, or are left out if they are too many."""
    settings, codes = selection.settings, []
    strongest = Associations(list(columns.values())).monotone.max(axis=1)
    has_scale = settings.scale if isinstance(settings.scale, Mapping) else ()
    for (name, column), correlation in zip([*columns.items()], strongest, strict=True):
        is_settled = name in (*has_scale, *selection.known.features, *selection.infinite)
        if not is_settled and name not in meanings.placed and is_code(column, correlation):
            as_nominal = replace(settings, nominal=[name], ordinal=None)
            feature = assign_kind(whole[name], as_nominal, (), weights).feature
            columns[name] = Column(feature, column.array)
            codes.append(name)
    scattered = [Finding(n, "scattered_code") for n in codes if is_mostly_pooled(columns[n])]
    left_out = _leave_out(columns, scattered, selection)
    return left_out + [Finding(name, "code") for name in codes if name in columns]


def _copies(columns: Columns, meanings: Meanings, selection: Selection) -> list[Finding]:
    # Two spellings of one clock may have been cut open at different places.
    clocks = {
        n: c for n, c in columns.items() if n in meanings.placed and meanings.placed[n].is_clock
    }
    views = meanings.views(columns) | clocks
    names, related = list(views), Associations(list(views.values()))

    def preference(i: int) -> tuple[bool, bool, bool, bool, bool, float]:
        """A fine number before its bands, an age before its date, a word before its code."""
        column = columns[names[i]]
        is_number = column.feature.kind == "quantitative"
        return (
            selection.required.isdisjoint(meanings.members(names[i])),
            names[i] in meanings.dummies,
            not is_number or related.has_few_values[i],
            column.feature.type in TIME_TYPES or "year" in name_words(names[i]),
            is_number,
            round(views[names[i]].missing.mean(), 1),
        )

    kept, findings = list[int](), list[Finding]()
    for i in sorted(range(len(names)), key=preference):
        source = related.source_of(i, kept)
        if source is None or names[i] in (selection.settings.weights or ()):
            kept.append(i)
        else:
            findings += (Finding(n, "copy", (names[source],)) for n in meanings.members(names[i]))
    return findings


def _profiles(
    columns: Columns, whole: Mapping[str, Column], meanings: Meanings, selection: Selection
) -> dict[str, ColumnProfile]:
    settings, views = selection.settings, meanings.views(columns)
    related = Associations(list(views.values()))
    # Parts of one calendar go together in any table.
    is_dated = np.array([settings.prepare and tells_the_date(columns[name]) for name in views])
    if any(settings.prepare and is_calendar_part(columns[name]) for name in views):
        related.dependence[np.ix_(is_dated, is_dated)] = 0
    blocks = in_blocks({n: v for n, v in views.items() if is_read_freely(n, settings)})
    relevances, profiles = Relevances(list(views.values()), related), {}
    for position, (name, view) in enumerate(views.items()):
        profile, has_peaks = _shape(view, whole[name], meanings.placed.get(name), selection)
        relevance, why_less = relevances.of(position, has_peaks)
        if settings.prepare and is_calendar_part(columns[name]):
            most = _calendar_weight(related.dependence, position, has_peaks)
            relevance, why_less = min((relevance, why_less), (most, "calendar"), key=itemgetter(0))
        weight, reasons = 1.0, profile.reasons
        if settings.prepare and name in (settings.weights or ()):
            relevance = 1.0
        elif settings.prepare and why_less:
            weight, reasons = relevance, (*reasons, why_less)
        profile = replace(
            profile,
            is_informative=has_peaks or bool(related.dependence[position].max() > 0),
            relevance=relevance,
            weight=weight,
            reasons=(*reasons, "block") if name in blocks else reasons,
            presence=blocks.get(name, 0.0),
            in_theme=relevances.is_in_theme[position],
            is_flag=relevances.is_flag[position],
        )
        flags = meanings.dummies.get(name, {})
        for member, share in shares_of(flags).items() if flags else [(name, 1.0)]:
            own = replace(profile, weight=share * weight, part_of=name if flags else None)
            if member in meanings.tick_boxes:
                own = replace(own, presence=own.weight, is_tick_box=True)
            profiles[member] = own
    return profiles


def _shape(
    view: Column, whole: Column, placed: Target | None, selection: Selection
) -> tuple[ColumnProfile, bool]:
    """How a number is eased, and whether it has two peaks."""
    name = view.feature.name
    if view.feature.kind != "quantitative" or view.missing.all():
        return ColumnProfile(placed=placed), False
    numbers, is_auto = view.numbers[~view.missing], selection.settings.scale_of(name) == "auto"
    if placed:
        return ColumnProfile(placed=placed), is_multimodal(numbers)
    is_rated = is_auto and is_rating(numbers)
    easing = wide_limits(numbers) if is_rated else choose_easing(numbers)
    has_peaks = is_multimodal(easing.apply(numbers) if easing else numbers)
    is_eased, reasons = name in selection.infinite, list[Treatment]()
    if is_eased:
        easing = within_stand_ins(easing, whole)
        reasons += ["skewed"] if easing.width else []
    elif easing and is_auto:
        numbers = whole.numbers[~whole.missing]
        if easing.width:
            reasons.append("skewed")
        elif numbers.min() < easing.low or numbers.max() > easing.high:
            reasons.append("far_values")
        is_eased = bool(reasons) or not selection.complete
    return ColumnProfile(easing, is_eased, reasons=tuple(reasons)), has_peaks


def _calendar_weight(dependence: np.ndarray, position: int, has_peaks: bool) -> float:
    """It counts as far as it tells of another column, unless its seasons are all that there is."""
    stands_alone = has_peaks and dependence.max() <= 0
    own = float(dependence[position].max())
    return 1.0 if stands_alone or own >= _SEASONAL else max(LEAST_WEIGHT, own)


def _with_new_limits(selection: Selection) -> Selection:
    """A column that needed no limits in an earlier table may have far values in this one."""
    known, limited = selection.known, {}
    for feature in selection.compared:
        target, deviation = known.targets.get(feature.name), known.deviations.get(feature.name)
        if (
            not target
            or target.scale != "auto"
            or target.is_transformed
            or feature.kind != "quantitative"
            or feature.type not in NUMBER_TYPES
        ):
            continue
        column = Column(feature, selection.sample.column(feature.name))
        numbers, reach = column.numbers[~column.missing], _FAR * (deviation or np.inf) * target.unit
        limits = Easing(target.centre - reach, target.centre + reach)
        if feature.name in selection.infinite:
            limited[feature.name] = replace(target, easing=within_stand_ins(limits, column))
        elif (np.abs(numbers - target.centre) > reach).any() and len(np.unique(numbers)) > 2:
            limited[feature.name] = replace(target, easing=limits)
    return replace(
        selection,
        known=replace(known, targets={**known.targets, **limited}),
        findings=(
            *selection.findings,
            *(Finding(name, "far_values") for name in limited if name not in selection.infinite),
        ),
    )
