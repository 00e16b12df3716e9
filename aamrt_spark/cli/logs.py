"""The flags that make INPUT a log of events. They are the keywords of `from_events`."""

from datetime import date
from typing import Any

import click


class _Day(click.ParamType):
    name = "date"

    def convert(self, value: Any, param: Any, ctx: Any) -> date:
        try:
            return date.fromisoformat(str(value))
        except ValueError:
            self.fail(f"{value!r} is not a date such as 2024-06-30.", param, ctx)


DAY = _Day()
_COLUMN, _DAYS = {"metavar": "COLUMN"}, {"metavar": "N", "type": click.IntRange(1)}
_FLAGS: dict[str, tuple[dict[str, Any], str]] = {
    "entity": (_COLUMN, "Whose each line is, if INPUT is a log such as orders."),
    "time": (_COLUMN, "When each line of the log happened."),
    "amount": ({"metavar": "A,B", "multiple": True}, "A line's amount. Several are multiplied."),
    "order": (_COLUMN, "The order that a line is part of. By default, a day is one order."),
    "category": (_COLUMN, "Gives a share for each of its commonest values."),
    "as_of": ({"type": DAY}, "The last day that features see. By default, from the log."),
    "window_days": (_DAYS, "Count and sum only the last N days."),
    "horizon_days": (_DAYS, "Hold back N days for next_orders and next_spend, unless labelling."),
}
LOG_KEYS = tuple(_FLAGS)


def flag_of(keyword: str) -> str:
    return "--" + keyword.replace("_", "-")


LOG_OPTIONS = tuple(
    click.option(flag_of(key), help=text, **kind) for key, (kind, text) in _FLAGS.items()
)
