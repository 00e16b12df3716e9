"""The one definition of a log's features, as steps of SQL that every engine runs alike.

Times become whole days, and amounts whole multiples of a small unit, which doubles add up exactly
in any order.
"""

from collections.abc import Sequence
from datetime import date
from functools import cache

from aamrt_spark.model.events import (
    AVERAGE_ORDER,
    NEXT_ORDERS,
    NEXT_SPEND,
    ORDERS,
    RECENCY,
    RECENT_DAYS,
    RECENT_ORDERS,
    RECENT_SPEND,
    SPEND,
    TENURE,
    Events,
)
from aamrt_spark.model.features import FLOAT_TYPES, Feature
from aamrt_spark.model.rules import Among
from aamrt_spark.sql.conditions import ConditionWriter
from aamrt_spark.sql.functions import FUNCTIONS
from aamrt_spark.sql.literals import double_literal, string_literal
from aamrt_spark.sql.names import unused_name
from aamrt_spark.sql.steps import Step, passed

# With `days_back`, the columns that say which date a row is of, and what was bought just before it.
DAYS_BACK, PERIOD_VALUE = "days_back", "period_value"
MAX_AMOUNT = 1e15  # which no true line reaches. NaN and infinity fail the test on every engine.
_MAX_UNITS = 1e18  # Spark's FLOOR gives 64 bits, and a larger double is whole already
_TICKS_A_DAY = {"utc": 86_400e6, "milliseconds": 86_400e3, "seconds": 86_400.0}


class EventSteps:
    """`writer.columns` has the SQL of the log's columns."""

    def __init__(self, events: Events, writer: ConditionWriter) -> None:
        self._events, self._writer = events, writer
        self._dialect, self._functions = writer.dialect, FUNCTIONS[writer.dialect.name]
        taken = [*writer.columns, *(sql.strip('"`[]') for sql in writer.columns.values())]
        self.named = cache(lambda name: unused_name(name, taken))

    def lines(self, with_category: bool = False) -> list[Step]:
        """Each line's `entity`, `day_number`, `order_key`, `line_total` and `line_category`.

        The category is its share's number, unless it is asked for as it is.
        """
        events, n = self._events, self.named
        own = {n("entity"): self._key(events.entity)}
        if events.order:
            own[n("order_key")] = self._key(events.order)
        if events.amount:
            own[n("line_total")] = " * ".join(map(self._double, events.amount))
        if (category := events.category) and with_category:
            own[n("line_category")] = key_sql(category, self._writer)
        elif category and category.categories:
            tests = (self._writer.test(Among(category, (c,), False)) for c in category.categories)
            whens = " ".join(f"WHEN {test} THEN {i}" for i, test in enumerate(tests, 1))
            own[n("line_category")] = f"CASE {whens} END"
        if events.clock != "digits":
            return [Step("log_lines", {**own, n("day_number"): self._day()})]
        digits, year, month, day = self._double(events.time), n("yyyy"), n("mm"), n("dd")
        parts = {
            year: f"FLOOR({digits} / 10000)",
            month: f"FLOOR({digits} / 100) - 100 * FLOOR({digits} / 10000)",
            day: f"FLOOR({digits}) - 100 * FLOOR({digits} / 100)",
        }
        dated = {**passed(*own), n("day_number"): self._calendar_day(year, month, day)}
        return [Step("log_digits", own | parts), Step("log_lines", dated)]

    def features(
        self, as_of: date | None, days_back: Sequence[int] = (), period_days: int | None = None
    ) -> list[Step]:
        """A row per entity as of a date, or of today; with `days_back`, of each so much earlier."""
        events, n = self._events, self.named
        *read, last = self.lines()
        entity, age, order, units = map(n, ("entity", "age_days", "order_key", "line_units"))
        back = [n(DAYS_BACK)] * bool(days_back)
        lines = passed(*(name for name in last.outputs if name != n("day_number")), *back)
        lines[age] = " - ".join([self._today(as_of), n("day_number"), *back])
        if events.amount:
            lines[units] = self._units(lines.pop(n("line_total")))
        keys = [age]
        if events.order:  # a line with no order's id is part of its day's order
            keys = [order, n("unnamed_order")]
            lines[keys[1]] = f"CASE WHEN {order} IS NULL THEN {n('day_number')} END"
        sums = self._sums(period_days)
        of_orders = {n("order_age"): f"MAX({age})", **{n(f"order_{s}"): sums[s] for s in sums}}
        of_entities = self._counts(period_days) | {
            n(f"total_{name}"): f"SUM({n(f'order_{name}')})" for name in sums
        }
        columns = {events.entity.name: entity, **({DAYS_BACK: back[0]} if back else {})}
        is_seen = f"{entity} IS NOT NULL AND {age} >= {-(events.horizon_days or 0)}"
        return [
            *read,
            last,
            Step("log_ages", lines, copies=(back[0], days_back) if back else None),
            Step("log_orders", of_orders, is_seen, [entity, *back, *keys]),
            Step("log_totals", of_entities, groups=[entity, *back]),
            Step(
                "log_features", columns | self._columns(period_days), f"{n('newest')} IS NOT NULL"
            ),
        ]

    def _sums(self, period_days: int | None) -> dict[str, str]:
        """Over an order's lines. With no amounts, a share is of the lines."""
        events, n = self._events, self.named
        age, units = n("age_days"), n("line_units") if events.amount else "1"
        in_window = _within(age, events.window_days)
        tests = {}
        if events.amount:
            tests["net"] = _within(age, None)
            tests |= {"window": in_window} if events.window_days else {}
            tests |= {"recent": _within(age, RECENT_DAYS)} if events.has_recent else {}
            tests |= {"next": f"{age} < 0"} if events.horizon_days else {}
            tests |= {"period": _within(age, period_days)} if period_days else {}
        if events.shares:  # of what was bought, so that returns cannot take one below 0
            tests["gross"] = bought = in_window + f" AND {units} > 0" * bool(events.amount)
            for i in range(1, len(events.shares) + 1):
                tests[f"part{i}"] = f"{bought} AND {n('line_category')} = {i}"
        return {name: f"SUM(CASE WHEN {t} THEN {units} ELSE 0 END)" for name, t in tests.items()}

    def _counts(self, period_days: int | None) -> dict[str, str]:
        """Over an entity's orders, each of which is as old as its first line."""
        events, n = self._events, self.named
        age = n("order_age")

        def placed(test: str, total: str = "net") -> str:
            is_positive = f" AND {n(f'order_{total}')} > 0" * bool(events.amount)
            return f"CASE WHEN {test}{is_positive} THEN {age} END"

        counts = {
            n("newest"): f"MIN({placed(_within(age, None))})",
            n("oldest"): f"MAX({placed(_within(age, None))})",
            n("placed"): f"COUNT({placed(_within(age, events.window_days))})",
        }
        if events.has_recent:
            counts[n("placed_recent")] = f"COUNT({placed(_within(age, RECENT_DAYS))})"
        if events.horizon_days:
            counts[n("placed_next")] = f"COUNT({placed(f'{age} < 0', 'next')})"
        if period_days and not events.amount:
            counts[n("placed_period")] = f"COUNT({placed(_within(age, period_days))})"
        return counts

    def _columns(self, period_days: int | None) -> dict[str, str]:
        events, n, double = self._events, self.named, self._functions.double.format

        def money(total: str) -> str:
            return f"{n(f'total_{total}')} / {self._number(10.0**events.decimals)}"

        columns = {RECENCY: n("newest"), TENURE: n("oldest"), ORDERS: n("placed")}
        if events.amount:
            columns[SPEND] = money("window" if events.window_days else "net")
            columns[AVERAGE_ORDER] = f"{columns[SPEND]} / NULLIF({n('placed')}, 0)"
        if events.has_recent:
            columns[RECENT_ORDERS] = n("placed_recent")
            columns |= {RECENT_SPEND: money("recent")} if events.amount else {}
        for i, name in enumerate(events.shares, 1):
            columns[name] = f"{double(n(f'total_part{i}'))} / NULLIF({n('total_gross')}, 0)"
        if events.horizon_days:
            columns[NEXT_ORDERS] = n("placed_next")
            columns |= {NEXT_SPEND: money("next")} if events.amount else {}
        if period_days:
            columns[PERIOD_VALUE] = money("period") if events.amount else double(n("placed_period"))
        return columns

    def _key(self, feature: Feature) -> str:
        return key_sql(feature, self._writer, self._events.missing)

    def _units(self, amount: str) -> str:
        """ROUND would not do: engines differ over halves."""
        scale = 10.0**self._events.decimals
        units = f"{amount} * {self._number(scale)}"
        whole = self._functions.double.format(f"FLOOR({units} + {self._number(0.5)})")
        small, sound = (self._number(min(n, MAX_AMOUNT)) for n in (_MAX_UNITS / scale, MAX_AMOUNT))
        size = f"ABS({amount})"
        return f"CASE WHEN {size} < {small} THEN {whole} WHEN {size} < {sound} THEN {units} END"

    def _day(self) -> str:
        time, clock, functions = self._events.time, self._events.clock, self._functions
        column = self._writer.columns[time.name]
        if self._is_by_the_wall:
            return functions.days.format(functions.date.format(column))
        return self._whole_days(
            functions.micros.format(column) if clock == "utc" else column, clock
        )

    def _today(self, as_of: date | None) -> str:
        functions = self._functions
        if as_of:
            return functions.days.format(self._dialect.date.format(as_of.isoformat()))
        if self._is_by_the_wall or self._events.clock == "digits":
            return functions.days.format(functions.today)
        return self._whole_days(functions.micros.format(functions.now), "utc")

    @property
    def _is_by_the_wall(self) -> bool:
        """Where times are text, the function of dates brings a zone to UTC."""
        clock = self._events.clock
        return clock == "wall" or (clock == "utc" and bool(self._dialect.text_times))

    def _whole_days(self, ticks: str, clock: str) -> str:
        days = f"{self._functions.double.format(ticks)} / {self._number(_TICKS_A_DAY[clock])}"
        return self._functions.integer.format(f"FLOOR({days})")

    def _calendar_day(self, year: str, month: str, day: str) -> str:
        """By arithmetic, which holds from 1901 to 2099: in most engines a bad date is an error."""
        february = f"CASE WHEN {year} = 4 * FLOOR({year} / 4) THEN 29 ELSE 28 END"
        short = f"WHEN {month} = 2 THEN {february} WHEN {month} IN (4, 6, 9, 11) THEN 30"
        is_date = (
            f"{year} BETWEEN 1901 AND 2099 AND {month} BETWEEN 1 AND 12 "
            f"AND {day} BETWEEN 1 AND CASE {short} ELSE 31 END"
        )
        days = (
            f"367 * {year} - FLOOR(7 * ({year} + FLOOR(({month} + 9) / 12)) / 4) "
            f"+ FLOOR(275 * {month} / 9) + {day} - 719574"
        )
        return f"CASE WHEN {is_date} THEN {self._functions.integer.format(days)} END"

    def _double(self, feature: Feature) -> str:
        return self._functions.double.format(self._writer.columns[feature.name])

    def _number(self, value: float) -> str:
        return double_literal(value, self._dialect)


def key_sql(feature: Feature, writer: ConditionWriter, missing: Sequence[str] = ()) -> str:
    """A column to group by, which is NULL where it is empty, NaN or one of the words `missing`."""
    dialect, column = writer.dialect, writer.columns[feature.name]
    is_text = feature.type == "string"
    key = dialect.exact_text.format(column) if is_text and writer.exact_text else column
    # The words catch a file's NaN, also where the engine has loaded the column as text.
    may_be_nan = feature.type in dialect.nan_types and not {"NaN", "nan"} <= set(missing)
    tests = [dialect.is_nan.format(column)] * may_be_nan
    as_floats = [
        f"{w}.0" for w in missing if w.lstrip("-").isdigit() and feature.type in FLOAT_TYPES
    ]
    if words := [*[""] * is_text, *missing, *as_floats]:
        listed = ", ".join(string_literal(word, dialect) for word in dict.fromkeys(words))
        text = FUNCTIONS[dialect.name].text.format(column)
        tests.append(f"{f'TRIM({text})' if missing else text} IN ({listed})")
    return f"CASE WHEN {' OR '.join(tests)} THEN NULL ELSE {key} END" if tests else key


def _within(age: str, days: int | None) -> str:
    return f"{age} BETWEEN 0 AND {days - 1}" if days else f"{age} >= 0"
