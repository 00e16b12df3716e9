"""Columns as what they mean, so that the same information counts alike however it is written."""

from collections.abc import Iterator, Mapping

import numpy as np
import pandas as pd
import pyarrow as pa

from aamrt_spark.model.columns import EPOCH, Column
from aamrt_spark.model.features import NUMBER_TYPES, Feature
from aamrt_spark.model.findings import Finding
from aamrt_spark.model.targets import Target
from aamrt_spark.prepare.clocks import as_clock
from aamrt_spark.prepare.dummies import as_category, find_dummies
from aamrt_spark.prepare.easing import choose_easing
from aamrt_spark.prepare.levels import spaced
from aamrt_spark.prepare.presence import as_flag, is_tick_box
from aamrt_spark.prepare.selection import Selection, is_read_freely

_DATE_KNOTS = 256


class Meanings:
    """`placed` has the targets of columns whose values need a transform to lie truly on a line.

    `dummies` has the sets of flags that are one category, each under the name of its first.
    """

    def __init__(self, columns: Mapping[str, Column], selection: Selection) -> None:
        settings, known = selection.settings, selection.known
        free = {name: c for name, c in columns.items() if is_read_freely(name, settings)}
        self.tick_boxes = [n for n, c in free.items() if c.feature.categories and is_tick_box(c)]
        self.placed: dict[str, Target] = {}
        self._findings = [Finding(name, "tick_box") for name in self.tick_boxes]
        for name, column in free.items():
            if name in (*settings.nominal, *selection.infinite, settings.first_split):
                continue
            others = (other for other in columns.values() if other is not column)
            is_settled = name in (*known.features, *(settings.ordinal or ()))
            if clock := as_clock(column, others, not is_settled):
                self.placed[name] = clock
                self._findings.append(Finding(name, "clock"))
            elif dates := _as_dates(column):
                self.placed[name] = dates
                self._findings.append(Finding(name, "date_digits"))
            elif column.feature.kind == "ordinal":
                self.placed[name] = spaced(column.feature)
        flags = {
            name: as_flag(column) if name in self.tick_boxes else column
            for name, column in columns.items()
            if settings.prepare
        }
        # A weight takes a set apart, and so does a rule that needs only some of it.
        apart = {*(settings.weights or ()), *settings.must_split_on, *selection.scored}
        self.dummies = {
            min(found): found for found in find_dummies(flags) if apart.isdisjoint(found)
        }

    def feature_of(self, column: Column) -> Feature:
        placed = self.placed.get(column.feature.name)
        return placed.feature if placed else column.feature

    def views(self, columns: Mapping[str, Column]) -> dict[str, Column]:
        """The columns to judge: plain numbers for a scale, and one column for a set of dummies."""
        views = {name: self._view(column) for name, column in columns.items()}
        for first, flags in self.dummies.items():
            if first in views:
                views = {n: view for n, view in views.items() if n == first or n not in flags}
                views[first] = as_category(first, flags)
        return views

    def members(self, name: str) -> list[str]:
        """The columns behind a view."""
        return list(self.dummies.get(name, [name]))

    def findings(self, columns: Mapping[str, Column]) -> Iterator[Finding]:
        yield from (finding for finding in self._findings if finding.column in columns)
        for first, flags in self.dummies.items():
            yield from (Finding(name, "dummies", (first,)) for name in flags if first in columns)

    def _view(self, column: Column) -> Column:
        name = column.feature.name
        if name in self.tick_boxes:
            return as_flag(column)
        if not (target := self.placed.get(name)):
            return column
        column = Column(target.feature, column.array)
        numbers = pa.array(target.transformed(column), mask=target.missing(column))
        return Column(Feature(name, "float64"), numbers)


def _as_dates(column: Column) -> Target | None:
    """As digits, 31 December lies 8,870 before 1 January. The knots turn them into eased days."""
    feature = column.feature
    if feature.kind != "quantitative" or feature.type not in NUMBER_TYPES or column.missing.all():
        return None
    numbers = np.sort(column.numbers[~column.missing])
    if not 19e6 < numbers[0] < numbers[-1] < 21e6 or (numbers % 1).any():
        return None
    dates = pd.to_datetime(numbers.astype(int).astype(str), format="%Y%m%d", errors="coerce")
    days = (dates - EPOCH).days.to_numpy(float)
    if np.isnan(days).any() or not (easing := choose_easing(days)):
        return None
    _, at = np.unique(numbers, return_index=True)
    if len(at) > _DATE_KNOTS:
        spread = np.linspace(0, len(numbers) - 1, _DATE_KNOTS).astype(int)
        at = np.unique(np.searchsorted(numbers, numbers[spread]))
    ranks = easing.apply(days[at])
    return Target(feature, knots=tuple(numbers[at].tolist()), ranks=tuple(ranks.tolist()))
