"""A log in its engine, and what a first pass over it finds."""

import math
import re
from dataclasses import dataclass, replace
from datetime import date
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from aamrt_spark.backends.derived import SqlBackend, collected, derived
from aamrt_spark.events.days import EPOCH, day_of, last_true_day
from aamrt_spark.model.disclosure import fewest_rows
from aamrt_spark.model.errors import AamrtError
from aamrt_spark.model.events import Clock, Events
from aamrt_spark.model.features import NUMBER_TYPES, TIME_TYPES, Feature, Value
from aamrt_spark.model.reading import Reading
from aamrt_spark.sql.conditions import ConditionWriter
from aamrt_spark.sql.events import MAX_AMOUNT, EventSteps
from aamrt_spark.sql.steps import Step, passed

_SHARES = 8
_TIES = 1000  # categories that are fetched, so that engines need not agree on the order of text
_FIRST_VALUES = 1000
# A usual amount keeps this many digits, so that the sum of nine million is exact in a double.
_DIGITS = 9
# The years from 1901 to 2099, or from 1980 for a count.
_CLOCKS: dict[Clock, tuple[float, float]] = {
    "digits": (1.901e7, 2.1e7), "seconds": (3.2e8, 4.1e9), "milliseconds": (3.2e11, 4.1e12),
}  # fmt: skip


@dataclass(frozen=True)
class Log:
    """`events` names its columns, and `given` is the table as it came."""

    backend: SqlBackend
    events: Events
    given: Any
    reading: Reading

    def steps(self, events: Events) -> EventSteps:
        conditions = self.backend._conditions
        columns = {f.name: conditions.column_named(f.name).sql for f in events.columns}
        writer = ConditionWriter(conditions.dialect, columns, self.backend.has_loose_text)
        return EventSteps(events, writer)

    def type_of(self, feature: Feature) -> pa.DataType | None:
        return self.backend._conditions.column_named(feature.name).type

    @cached_property
    def span(self) -> tuple[date, date]:
        """The first day and the last, strays apart."""
        dated = self._days.dropna(subset="day").sort_values("day")
        if not dated["named"].any():
            entity, time = self.events.entity.name, self.events.time.name
            raise AamrtError(f"No line of the log has both {entity!r} and a date in {time!r}.")
        days, counts = dated["day"].to_numpy(np.int64), dated["lines"].to_numpy()
        return day_of(-last_true_day(-days[::-1], counts[::-1])), day_of(
            last_true_day(days, counts)
        )

    @property
    def n_lines(self) -> int:
        return int(self._days["lines"].sum())

    def decimals(self, as_of: date) -> int:
        days = self._until(as_of)
        usual = (days["size"] / days["priced"])[days["size"] > 0].median()
        return min(max(2, _DIGITS - math.ceil(math.log10(usual))), 15) if usual > 0 else 2

    def commonest(self, as_of: date) -> tuple[Value, ...]:
        """The categories with the most lines."""
        assert self.events.category
        steps = self.steps(self.events)
        n = steps.named
        category, lines = n("line_category"), n("n_lines")
        seen = f"{n('day_number')} <= {(as_of - EPOCH).days} AND {n('entity')} IS NOT NULL"
        counting = [
            *steps.lines(with_category=True),
            Step("counts", {lines: "COUNT(*)"}, f"{seen} AND {category} IS NOT NULL", [category]),
            Step("result", {"category": category, "lines": lines}),
        ]
        types = {"category": self.type_of(self.events.category), "lines": pa.int64()}
        found = collected(derived(self.backend, counting, types), "lines", _TIES)
        pairs = sorted(zip(-found[1].to_numpy(), found[0].to_pylist(), strict=True))
        least = fewest_rows(int(self._until(as_of)["lines"].sum()))
        return tuple(value for count, value in pairs[:_SHARES] if -count >= least)

    def omissions(self, last: date) -> list[str]:
        """Of the lines up to a day, and those with no date."""
        days, events = self._until(last), self.events
        n_lines, n_named, n_priced = (
            int(days[name].sum()) for name in ("lines", "named", "priced")
        )
        n_undated = int(self._days["lines"][self._days["day"].isna()].sum())
        amount = " or ".join(repr(feature.name) for feature in events.amount)
        notes = {
            f"Left out {{}} of the {n_lines:,} lines up to {last}, which have no "
            f"{events.entity.name!r}.": n_lines - n_named,
            f"Left out {{}} line(s) with no date in {events.time.name!r}.": n_undated,
            f"Counted {{}} line(s) with no number in {amount} as 0.": (
                n_lines - n_priced if amount else 0
            ),
        }
        return [note.replace("{}", f"{count:,}", 1) for note, count in notes.items() if count]

    def strays(self, is_ended: bool) -> list[str]:
        """Later ones matter only if the log `is_ended` where they are not."""
        (first, last), days, time = self.span, self._days, self.events.time.name
        notes = []
        if len(earlier := days[days["day"] < (first - EPOCH).days]):
            notes.append(
                f"Column {time!r} dates {earlier['lines'].sum():,} line(s) long before the others, "
                f"from {day_of(earlier['day'].min())}. They count towards tenure. If that stands "
                "for an unknown date, take those lines out."
            )
        if is_ended and len(later := days[days["day"] > (last - EPOCH).days]):
            notes.append(
                f"The log is taken to end on {last}. Left out {later['lines'].sum():,} line(s) "
                f"that {time!r} dates long after, from {day_of(later['day'].min())}. To count "
                "them, give `as_of`."
            )
        return notes

    def _until(self, last: date) -> pd.DataFrame:
        return self._days[self._days["day"] <= (last - EPOCH).days]

    @cached_property
    def _days(self) -> pd.DataFrame:
        """Each day's lines, those with an entity, those with an amount, and the amounts' sum."""
        steps = self.steps(replace(self.events, order=None, category=None))
        n = steps.named
        size = f"ABS({n('line_total')})"
        size = f"CASE WHEN {size} < {MAX_AMOUNT:.0f} THEN {size} END" if self.events.amount else "1"
        sums = {
            "lines": "COUNT(*)",
            "named": f"COUNT({n('entity')})",
            "priced": f"COUNT({size})",
            "size": f"SUM({self.backend._conditions.functions.double.format(size)})",
        }
        outputs = {"day": n("day_number"), **{name: n(f"n_{name}") for name in sums}}
        counting = [
            *steps.lines(),
            Step("days", {outputs[name]: sums[name] for name in sums}, groups=[outputs["day"]]),
            Step("result", outputs),
        ]
        types = dict.fromkeys(outputs, pa.int64()) | {"size": pa.float64()}
        found = collected(derived(self.backend, counting, types))
        return found.rename_columns(list(outputs)).to_pandas()


def clock_of(backend: SqlBackend, time: Feature) -> Clock:
    """Numbers and a database's text show by their first values what they mean."""
    if time.type in TIME_TYPES:
        return "utc" if time.type == "timestamp" else "wall"
    column = backend._conditions.column_named(time.name)
    name = backend._conditions.unused_prefix
    known = [Step("known", {name: column.sql}, f"{column.sql} IS NOT NULL")]
    known.append(Step("result", passed(name)))
    found = collected(derived(backend, known, {name: column.type}), limit=_FIRST_VALUES)
    values = sorted(value for value in found[0].to_pylist() if value == value)
    if not values:
        raise AamrtError(f"Column {time.name!r} has no values. Give `time` the column of dates.")
    usual = values[len(values) // 2]
    if time.type in NUMBER_TYPES or re.fullmatch("[0-9]+", str(usual)):
        for clock, (low, high) in _CLOCKS.items():
            if low <= float(usual) < high:
                return clock
    elif iso := re.fullmatch(r"\d{4}-\d\d-\d\d(?:[ T][\d:.]+(?:Z|([-+]\d\d:\d\d))?)?", str(usual)):
        if not iso[1]:
            return "wall"
        if backend._conditions.dialect.text_times:
            return "utc"
    raise AamrtError(
        f"Column {time.name!r} holds {usual!r}, which is not read as a date. Give `time` a column "
        "of dates or times, of numbers such as 20240630, or of seconds or milliseconds since 1970."
    )
