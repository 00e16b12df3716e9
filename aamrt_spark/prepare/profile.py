"""Preparing columns as an analyst would, with a line for each decision. Runs on the sample."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np
import pyarrow as pa

from aamrt_spark.model.columns import Column
from aamrt_spark.model.errors import listing
from aamrt_spark.model.features import NUMBER_TYPES, TIME_TYPES, Feature, Value
from aamrt_spark.model.targets import Easing
from aamrt_spark.numeric.weights import weighted_rows
from aamrt_spark.prepare.association import Associations
from aamrt_spark.prepare.codes import is_code
from aamrt_spark.prepare.easing import choose_easing
from aamrt_spark.prepare.identifiers import is_serial
from aamrt_spark.prepare.kinds import assign_kind, holds_dates
from aamrt_spark.prepare.selection import Selection
from aamrt_spark.prepare.valley import is_multimodal
from aamrt_spark.report.words import value_text, words_of
from aamrt_spark.sampling.draw import few_rows

_NEARLY_EMPTY = 0.9
# Standardising inflates a column in which few rows differ from the rest. Below this share of them,
# its weight falls in proportion, much as its variance would have.
_RARE = 0.2
# A column keeps its weight from the higher dependence on another, about a correlation of 0.2, and
# has the least below the lower. At the least, splitting it seldom beats splitting the others.
_UNRELATED, _RELATED = 0.01, 0.04
_LEAST_WEIGHT = 0.1
_MIN_ROWS_TO_RELATE = 200  # with fewer, chance hides a dependence that weak
_NEARLY_FULL_WEIGHT = 0.8  # above this, a change is not worth a line
_MAX_LISTED = 40
_FAR = 6  # deviations from an earlier table's median
_LIMITED = "Limited the pull of far values in {}"


def prepared(selection: Selection) -> Selection:
    settings = selection.settings
    is_eased = {f.name: settings.scale_of(f.name) == "auto" for f in selection.compared}
    has_work = settings.prepare or settings.placeholders or any(is_eased.values())
    if selection.known.is_whole:
        return _with_new_limits(selection)
    if not has_work:
        return selection
    table, weights = weighted_rows(selection.sample, selection.roles.row_weights)
    rows = _some_rows(table.num_rows, len(is_eased), weights)
    whole = {f.name: Column(f, table.column(f.name)) for f in selection.compared}
    analyst = _Analyst(
        {n: Column(c.feature, c.array.take(rows)) for n, c in whole.items()}, selection
    )
    analyst.list_placeholders()
    if settings.prepare:
        analyst.leave_out_the_unusable(whole)
        analyst.read_codes(whole, weights)
        analyst.leave_out_copies()
    analyst.ease(whole, selection.complete)
    if settings.prepare:
        analyst.weigh()
    kept = {name: column.feature for name, column in analyst.columns.items()}
    testable = {*kept, *selection.required}
    return replace(
        selection,
        features=tuple(kept.get(f.name, f) for f in selection.features if f.name in testable),
        compared=tuple(kept.values()),
        easings=analyst.easings,
        weights=analyst.weights,
        minor=frozenset(analyst.minor),
        decisions=(*selection.decisions, *analyst.lines),
    )


def _with_new_limits(selection: Selection) -> Selection:
    """A column that needed no limits in an earlier table may have far values in this one."""
    known, limited = selection.known, {}
    for feature in selection.compared:
        target, deviation = known.targets.get(feature.name), known.deviations.get(feature.name)
        if (
            target
            and deviation
            and target.scale == "auto"
            and not target.easing
            and feature.type in NUMBER_TYPES
        ):
            column, reach = (
                Column(feature, selection.sample.column(feature.name)),
                _FAR * deviation * target.unit,
            )
            numbers = column.numbers[~column.missing]
            if (np.abs(numbers - target.centre) > reach).any() and len(np.unique(numbers)) > 2:
                limited[feature.name] = replace(
                    target, easing=Easing(target.centre - reach, target.centre + reach)
                )
    lines = [_line(_LIMITED, list(limited), "scale", '"standard"')] if limited else []
    known = replace(known, targets={**known.targets, **limited})
    return replace(selection, known=known, decisions=(*selection.decisions, *lines))


def _line(text: str, names: Sequence[str], setting: str, to: str) -> str:
    undo = f"{setting}={{{json.dumps(names[0], ensure_ascii=False)}: {to}}}"
    how = f"Undo with {undo}" if len(names) == 1 else f"Undo one with {undo}"
    return f"{text.format(listing(names, most=_MAX_LISTED))}. {how}."


def _some_rows(n_rows: int, n_columns: int, weights: np.ndarray | None) -> pa.Array:
    """Evenly spaced by weight, then shuffled. No seed enters, so that none changes a decision."""
    size = min(n_rows, few_rows(n_columns))
    cumulative = np.cumsum(np.ones(n_rows) if weights is None else weights)
    rows = np.searchsorted(cumulative, (np.arange(size) + 0.5) * cumulative[-1] / size)
    return pa.array(np.random.default_rng(0).permutation(rows))


class _Analyst:
    """What the user has set for a column stands, which is how each decision is undone."""

    def __init__(self, columns: dict[str, Column], selection: Selection) -> None:
        self.columns, self._settings = columns, selection.settings
        self._required, self._known = selection.required, selection.known.features
        self.easings: dict[str, Easing] = {}
        self.weights: dict[str, float] = {}
        self.minor: set[str] = set()
        self.lines: list[str] = []
        self._has_weight = set(self._settings.weights or ())

    def list_placeholders(self) -> None:
        found = {
            name: " and ".join(
                _as_typed(value, column.feature) for value in column.feature.placeholders
            )
            for name, column in self.columns.items()
            if column.feature.placeholders
        }
        for values in dict.fromkeys(found.values()):
            names = [name for name in found if found[name] == values]
            self._say(f"Read {values} as missing in {{}}", names, "placeholders", "[]")

    def leave_out_the_unusable(self, whole: Mapping[str, Column]) -> None:
        free = {n: c for n, c in self.columns.items() if n not in self._has_weight}
        empty = [name for name, column in free.items() if column.missing.mean() >= _NEARLY_EMPTY]
        self._leave_out("Left out {}, as nearly empty", empty)
        dates = [n for n, c in free.items() if n not in self._settings.nominal and holds_dates(c)]
        self._leave_out("Left out {}, as text that needs converting to dates", dates)
        self._leave_out("Left out {}, as serial numbers", [n for n in free if is_serial(whole[n])])

    def read_codes(self, whole: Mapping[str, Column], weights: np.ndarray | None) -> None:
        settings = self._settings
        strongest = Associations(list(self.columns.values())).monotone.max(axis=1)
        has_scale = settings.scale if isinstance(settings.scale, Mapping) else ()
        codes, scattered = list[str](), list[str]()
        for (name, column), correlation in zip([*self.columns.items()], strongest, strict=True):
            if name not in (*has_scale, *self._known) and is_code(column, correlation):
                as_nominal = replace(settings, nominal=[name], ordinal=None)
                feature = assign_kind(whole[name], as_nominal, (), weights).feature
                self.columns[name] = column = Column(feature, column.array)
                is_pooled = np.mean(column.codes(feature.categories)[~column.missing] < 0) > 0.5
                (scattered if is_pooled else codes).append(name)
        undo = "scale", '"standard"'
        if not self._leave_out("Left out {}, as codes with too many values", scattered, *undo):
            codes += scattered
        self._say("Read {} as codes, not quantities", codes, *undo)

    def leave_out_copies(self) -> None:
        names, columns = list(self.columns), list(self.columns.values())
        related = Associations(columns)

        def preference(i: int) -> tuple[bool, bool, bool, bool, float]:
            """A fine number before its bands, an age before its date, a word before its code."""
            feature = columns[i].feature
            is_number = feature.kind == "quantitative"
            is_year = "year" in map(str.lower, words_of(feature.name))
            return (
                feature.name not in self._required,
                not is_number or related.has_few_values[i],
                feature.type in TIME_TYPES or is_year,
                is_number,
                round(columns[i].missing.mean(), 1),
            )

        kept: list[int] = []
        copies: dict[str, list[str]] = {}
        for i in sorted(range(len(names)), key=preference):
            source = related.source_of(i, kept)
            if source is None or names[i] in self._has_weight:
                kept.append(i)
            else:
                copies.setdefault(names[source], []).append(names[i])
        for name, own in copies.items():
            self._leave_out(f"Left out {{}}, for nearly repeating {_literal(listing([name]))}", own)

    def ease(self, whole: Mapping[str, Column], complete: bool) -> None:
        skewed, limited = list[str](), list[str]()
        for name, column in self.columns.items():
            if column.feature.kind != "quantitative" or self._settings.scale_of(name) != "auto":
                continue
            numbers = whole[name].numbers[~whole[name].missing]
            if easing := choose_easing(column.numbers[~column.missing]):
                is_limited = numbers.min() < easing.low or numbers.max() > easing.high
                if easing.width or is_limited or not complete:
                    self.easings[name] = easing
                if easing.width or is_limited:
                    (skewed if easing.width else limited).append(name)
        self._say("Eased the skew of {}", skewed, "scale", '"standard"')
        self._say(_LIMITED, limited, "scale", '"standard"')

    def weigh(self) -> None:
        columns = list(self.columns.values())
        related = Associations(columns)
        strongest = related.dependence.max(axis=1)
        # Where no column relates to another, none has a better claim.
        can_relate = strongest.max() >= _RELATED and len(columns[0].array) >= _MIN_ROWS_TO_RELATE
        rare, unrelated = list[str](), list[str]()
        for (name, column), dependence in zip(self.columns.items(), strongest, strict=True):
            by_rarity = min(1.0, _minority(column) / _RARE) or 1.0
            by_relation = np.interp(dependence, [_UNRELATED, _RELATED], [_LEAST_WEIGHT, 1.0])
            if not can_relate or (by_relation < 1 and self._has_groups(column)):
                by_relation = 1.0
            weight = float(min(by_rarity, by_relation))
            if name not in self._has_weight and weight < _NEARLY_FULL_WEIGHT:
                self.weights[name] = weight
                self.minor |= {name} if weight < 0.5 else set()
                (rare if by_rarity < _NEARLY_FULL_WEIGHT else unrelated).append(name)
        self._say("Gave less weight to {}, where most rows have one value", rare)
        self._say("Gave less weight to {}, as hardly related to any other column", unrelated)

    def _has_groups(self, column: Column) -> bool:
        if column.feature.kind != "quantitative":
            return False
        numbers, easing = column.numbers[~column.missing], self.easings.get(column.feature.name)
        return is_multimodal(easing.apply(numbers) if easing else numbers)

    def _leave_out(self, text: str, names: Sequence[str], *undo: str) -> bool:
        """Unless no column would be left. One that the constraints name stays."""
        names = [name for name in names if name not in self._settings.must_split_on]
        if is_possible := len(set(self.columns) - set(names)) > 0:
            names = [name for name in names if self.columns.pop(name, None)]
            self._say(text, names, *undo)
        return is_possible

    def _say(
        self, text: str, names: Sequence[str], setting: str = "weights", to: str = "1"
    ) -> None:
        if names:
            self.lines.append(_line(text, names, setting, to))


def _as_typed(value: Value, feature: Feature) -> str:
    """-99.9, though a 32-bit float holds it as -99.9000015."""
    return value_text(float(f"{value:.7g}") if feature.type == "float32" else value)


def _literal(text: str) -> str:
    return text.replace("{", "{{").replace("}", "}}")


def _minority(column: Column) -> float:
    """The share of the values that differ from the commonest."""
    feature = column.feature
    values = column.numbers if feature.kind == "quantitative" else column.codes(feature.categories)
    counts = np.unique(values[~column.missing], return_counts=True)[1]
    return float(1 - counts.max() / counts.sum()) if len(counts) else 0.0
