"""How a row per entity is made from a log of events, and what the log showed of the segments."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from datetime import date, datetime, timezone
from typing import Any, Literal

from aamrt_spark.model.errors import AamrtError
from aamrt_spark.model.features import Feature, Value

RECENCY, TENURE, ORDERS = "recency_days", "tenure_days", "orders"
SPEND, AVERAGE_ORDER = "spend", "average_order"
RECENT_ORDERS, RECENT_SPEND, RECENT_DAYS = "recent_orders", "recent_spend", 90
NEXT_ORDERS, NEXT_SPEND = "next_orders", "next_spend"
COUNTS = (RECENCY, TENURE, ORDERS, RECENT_ORDERS, NEXT_ORDERS)
SHARE = "share_"
AS_OF = "as_of"
_NAME_BYTES = 50  # PostgreSQL cuts a name at 63

# How a time gives its day: as it reads, in UTC, from digits such as 19970101, or from a count
# since 1970.
Clock = Literal["wall", "utc", "digits", "seconds", "milliseconds"]


@dataclass(frozen=True)
class Events:
    """The features are the log's columns. `category.categories` are those that have a share.

    A line's amount is the product of `amount`, rounded to `decimals` so that its sums are exact.
    `table` is the log's name in SQL, unless another is given. The words `missing` are no ids.
    """

    entity: Feature
    time: Feature
    amount: tuple[Feature, ...] = ()
    order: Feature | None = None
    category: Feature | None = None
    clock: Clock = "wall"
    decimals: int = 2
    window_days: int | None = None
    horizon_days: int | None = None
    table: str = "orders"
    missing: tuple[str, ...] = ()

    @property
    def columns(self) -> list[Feature]:
        return [self.entity, self.time, *self.amount, *filter(None, [self.order, self.category])]

    @property
    def shares(self) -> dict[str, Value]:
        """The category of each share, by its column's name, which any engine can hold."""
        shares: dict[str, Value] = {}
        for category in self.category.categories if self.category else ():
            text = str(category).removesuffix(".0" * isinstance(category, float))
            words = re.sub(r"\W+", "_", text).strip("_") or "blank"
            name = SHARE + words.encode()[:_NAME_BYTES].decode(errors="ignore")
            if name.casefold() in map(str.casefold, shares):
                name += f"__{len(shares) + 1}"
            shares[name] = category
        return shares

    @property
    def features(self) -> list[str]:
        money = [SPEND, AVERAGE_ORDER] if self.amount else []
        recent = [RECENT_ORDERS, RECENT_SPEND][: 1 + bool(self.amount)] if self.has_recent else []
        return [RECENCY, TENURE, ORDERS, *money, *recent, *self.shares]

    @property
    def ageing(self) -> list[str]:
        """The features that reach further as the log grows, though nobody changes their ways."""
        return [RECENCY, TENURE, *([] if self.window_days else [ORDERS, SPEND])]

    @property
    def has_recent(self) -> bool:
        """Unless the window makes all the sums recent."""
        return self.window_days is None or self.window_days > RECENT_DAYS

    @property
    def outcomes(self) -> list[str]:
        return [NEXT_ORDERS, NEXT_SPEND][: 1 + bool(self.amount)] if self.horizon_days else []


@dataclass(frozen=True)
class Sequel:
    """What some entities did in the days after the fit's date."""

    n_rows: int = 0
    n_ordering: int = 0
    spend: float = 0.0

    @classmethod
    def of_all(cls, parts: Iterable["Sequel"]) -> "Sequel":
        return cls(*map(sum, zip(*((p.n_rows, p.n_ordering, p.spend) for p in parts), strict=True)))


@dataclass(frozen=True)
class Snapshot:
    """The log as it was fitted. It went on for `days_after` of the horizon's days.

    `sequels` are by node of the model's largest tree, and there are none without such days.
    """

    as_of: date
    days_after: int = 0
    sequels: Mapping[int, Sequel] = field(default_factory=dict)


@dataclass(frozen=True)
class Move:
    """The entities that went from one cluster to another, or stayed. None is new, or gone.

    The values are their totals on each side.
    """

    before: int | None
    after: int | None
    n_rows: int
    value_before: float = 0.0
    value_after: float = 0.0


@dataclass(frozen=True)
class Timeline:
    """Each cluster's size on `dates`, which are `step_days` apart and end on the table's.

    `moves` are between the last two. Their values are the spend in the `step_days` up to each, or
    the orders if the log has no amounts.
    """

    dates: tuple[date, ...]
    step_days: int
    sizes: tuple[Mapping[int, int], ...]
    moves: tuple[Move, ...]


def comes_before(column: str, outcome: str) -> bool:
    """Whether, by their names, these are a log's feature and what followed it."""
    name = column.casefold()
    own = RECENCY, TENURE, ORDERS, SPEND, AVERAGE_ORDER, RECENT_ORDERS, RECENT_SPEND
    is_feature = name in own or name.startswith(SHARE)
    return is_feature and outcome.casefold() in (NEXT_ORDERS, NEXT_SPEND)


def whole_day(given: Any, name: str) -> date:
    """The day of a date or time, or of its text as 2024-06-30 or 20240630."""
    if isinstance(given, datetime) and given.tzinfo:
        given = given.astimezone(timezone.utc)
    parts = re.fullmatch(r"(\d{4})-?(\d\d)-?(\d\d)([ T].*)?", str(given).strip())
    try:
        return date(*map(int, parts.group(1, 2, 3) if parts else (0, 0, 0)))
    except ValueError:
        raise AamrtError(f"{name}={given!r} is not a date. Write it as 2024-06-30.") from None
