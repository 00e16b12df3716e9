"""Synthetic customers and orders, for trying things out. No row describes a real person."""

from collections.abc import Callable, Iterable, Iterator
from functools import partial
from numbers import Integral
from typing import Any

import numpy as np
import pyarrow as pa

from aamrt_spark.model.errors import AamrtError

__all__ = ["synthetic_customers", "synthetic_orders"]

_CHUNK_ROWS = 50_000
_SPARK_SCHEMA = (
    "customer_id long, age long, region string, joined date, income double, orders long, "
    "basket_value double, days_since_order long, discount_share double, channel string, "
    "member boolean, churned boolean"
)
_MESSY_SCHEMA = ", last_order date, postcode long, complained boolean, refund double"
_REGIONS = ["north", "south", "east", "west", "abroad"]
_CHANNELS = ["app", "web", "store"]
_LAST_DAY = np.datetime64("2025-12-31")
_SHARES = [0.36, 0.27, 0.12, 0.25]
# The middle value for each kind of customer: regulars, bargain hunters, big spenders, the lapsed.
_KINDS: dict[str, list[float]] = {
    "age": [42, 29, 51, 45],
    "income": [52_000, 36_000, 105_000, 47_000],
    "orders": [22, 13, 9, 1.2],
    "basket": [48, 21, 260, 42],
    "days": [9, 16, 24, 260],
    "discount": [0.08, 0.62, 0.04, 0.15],
    "channel": [1.0, -1.3, 0.3, 0.3],
    "member": [0.75, 0.35, 0.6, 0.15],
    "churn": [0.04, 0.16, 0.06, 0.62],
}

_ORDERS_SCHEMA = (
    "customer_id long, order_id long, ordered_at timestamp_ntz, department string, "
    "quantity long, price double"
)
_LOG_DAYS = 730
_PRICES = {"grocery": 6, "beauty": 14, "toys": 18, "clothing": 27, "home": 33, "electronics": 55}
_DEPARTMENT_SHARES = [0.28, 0.14, 0.1, 0.24, 0.15, 0.09]
_BUYER_SHARES = [0.28, 0.1, 0.34, 0.28]
# The middle value for each kind of buyer: regulars, big spenders, occasional ones, passers-by.
_BUYERS: dict[str, list[float]] = {
    "days_between": [18, 35, 80, 60],
    "days_active": [1100, 1100, 550, 25],
    "more_lines": [1.6, 3.2, 1.0, 0.6],
    "price_level": [0.9, 2.6, 1.0, 0.9],
}


def synthetic_customers(
    n_rows: int = 10_000, *, seed: int = 0, spark: Any = None, messy: bool = False
) -> Any:
    """Four hidden kinds of customer, with skewed amounts, missing values and mixed types.

    A pandas DataFrame or, given a SparkSession, the same rows made on its executors.
    `messy` adds what an export brings: placeholders, slips of the decimal point, a date that
    repeats another column, a postcode, a rare flag and a nearly empty column.
    """
    _check_counts(seed, n_rows=n_rows)
    chunk = partial(_customers, n_rows=n_rows, seed=seed, messy=messy)
    return _table(chunk, n_rows, spark, _SPARK_SCHEMA + _MESSY_SCHEMA * messy)


def synthetic_orders(n_customers: int = 5_000, *, seed: int = 0, spark: Any = None) -> Any:
    """A shop's order lines of 2024 and 2025, about 20 for each customer.

    Customers join over time, differ in pace, basket and favourite department, and drop out.
    A return has a negative `quantity`, and a guest's lines have no `customer_id`.
    A pandas DataFrame or, given a SparkSession, the same rows made on its executors.
    """
    _check_counts(seed, n_customers=n_customers)
    chunk = partial(_order_lines, n_customers=n_customers, seed=seed)
    lines = _table(chunk, n_customers, spark, _ORDERS_SCHEMA)
    return lines.astype({"customer_id": "Int64"}) if spark is None else lines


def _check_counts(seed: int, **sizes: int) -> None:
    for name, value in {**sizes, "seed": seed}.items():
        least = int(name in sizes)
        if not isinstance(value, Integral) or value < least:
            raise AamrtError(f"{name}={value!r} is not a whole number from {least}.")


def _table(chunk: Callable[[int], pa.RecordBatch], size: int, spark: Any, schema: str) -> Any:
    if spark is None:
        return pa.Table.from_batches(map(chunk, range(0, size, _CHUNK_ROWS))).to_pandas()
    return spark.range(0, size, _CHUNK_ROWS).mapInArrow(partial(_chunks, chunk), schema)


def _chunks(
    chunk: Callable[[int], pa.RecordBatch], starts: Iterable[pa.RecordBatch]
) -> Iterator[pa.RecordBatch]:
    for batch in starts:
        yield from map(chunk, batch.column(0).to_pylist())


def _customers(start: int, n_rows: int, seed: int, messy: bool) -> pa.RecordBatch:
    rng, size = np.random.default_rng([seed, start]), min(_CHUNK_ROWS, n_rows - start)
    kinds = rng.choice(len(_SHARES), size, p=_SHARES)
    middle = {name: np.take(values, kinds) for name, values in _KINDS.items()}

    def skewed(name: str, spread: float) -> np.ndarray:
        return middle[name] * rng.lognormal(0, spread, size)

    def with_nulls(values: np.ndarray, share: float) -> pa.Array:
        return pa.array(values, mask=rng.random(size) < share)

    days = skewed("days", 0.45).astype(np.int64)
    channels = np.digitize(middle["channel"] + rng.normal(size=size), [-0.5, 0.8])
    columns = {
        "customer_id": 100_001 + start + np.arange(size, dtype=np.int64),
        "age": skewed("age", 0.22).clip(18, 95).astype(np.int64),
        "region": pa.array(_REGIONS).take(with_nulls(rng.binomial(4, 0.4, size), 0.03)),
        "joined": _LAST_DAY - days - rng.gamma(2, 450, size).astype(np.int64),
        "income": with_nulls(skewed("income", 0.35).round(-2), 0.12),
        "orders": 1 + rng.poisson(skewed("orders", 0.25)).astype(np.int64),
        "basket_value": skewed("basket", 0.33).round(2),
        "days_since_order": days,
        "discount_share": rng.beta(16 * middle["discount"], 16 * (1 - middle["discount"])).round(2),
        "channel": pa.array(_CHANNELS).take(channels),
        "member": rng.random(size) < middle["member"],
        "churned": rng.random(size) < middle["churn"],
    }
    if messy:
        columns["income"] = columns["income"].fill_null(-999)
        columns["basket_value"] *= np.where(rng.random(size) < 0.002, 100, 1)
        columns["last_order"] = _LAST_DAY - days
        columns["postcode"] = 10_115 + 2113 * rng.integers(30, size=size, dtype=np.int64)
        columns["complained"] = rng.random(size) < 0.03
        columns["refund"] = with_nulls(skewed("basket", 0.5).round(2), 0.97)
    return pa.RecordBatch.from_pydict(columns)


def _order_lines(start: int, n_customers: int, seed: int) -> pa.RecordBatch:
    rng, size = np.random.default_rng([seed, start]), min(_CHUNK_ROWS, n_customers - start)
    kinds = rng.choice(len(_BUYER_SHARES), size, p=_BUYER_SHARES)
    habit = {
        name: np.take(values, kinds) * rng.lognormal(0, 0.3, size)
        for name, values in _BUYERS.items()
    }
    favourite = rng.choice(len(_PRICES), size, p=_DEPARTMENT_SHARES)
    joined = rng.uniform(0, _LOG_DAYS, size)
    days_active = np.minimum(rng.exponential(habit["days_active"]), _LOG_DAYS - joined)

    # By order: one on joining, and the others at random until the customer drops out.
    buyer = np.repeat(np.arange(size), 1 + rng.poisson(days_active / habit["days_between"]))
    is_repeat = np.diff(buyer, prepend=-1) == 0
    day = (joined[buyer] + is_repeat * rng.uniform(0, days_active[buyer])).astype(np.int64)
    is_guest = is_repeat & (rng.random(len(buyer)) < 0.03)

    # By line.
    order = np.repeat(np.arange(len(buyer)), 1 + rng.poisson(habit["more_lines"][buyer]))
    n_lines = len(order)
    any_department = rng.choice(len(_PRICES), n_lines, p=_DEPARTMENT_SHARES)
    department = np.where(rng.random(n_lines) < 0.5, favourite[buyer[order]], any_department)
    price = np.take(list(_PRICES.values()), department) * habit["price_level"][buyer[order]]
    price = (np.ceil(price * rng.lognormal(0, 0.4, n_lines)) - 0.01).round(2)
    quantity = rng.geometric(0.7, n_lines).astype(np.int64)

    # A return repeats its line some days later, under an order number of its own.
    returned_on = day[order] + rng.integers(2, 22, n_lines)
    returned = np.flatnonzero((rng.random(n_lines) < 0.025) & (returned_on < _LOG_DAYS))
    line = np.r_[np.arange(n_lines), returned]
    receipt = np.r_[order, len(buyer) + np.arange(len(returned))]
    day = np.r_[day, returned_on[returned]]
    second = 86_400 * day + rng.triangular(6 * 3600, 19 * 3600, 86_399, len(day)).astype(np.int64)
    number = second.argsort(kind="stable").argsort()
    midnight = (_LAST_DAY - (_LOG_DAYS - 1)).astype("datetime64[s]")
    columns = {
        "customer_id": pa.array(100_001 + start + buyer[order[line]], mask=is_guest[order[line]]),
        "order_id": 5_000_001 + 100 * start + number[receipt],
        "ordered_at": (midnight + second[receipt]).astype("datetime64[us]"),
        "department": pa.array(list(_PRICES)).take(department[line]),
        "quantity": np.r_[quantity, -quantity[returned]],
        "price": price[line],
    }
    return pa.RecordBatch.from_pydict(columns).take(number[receipt].argsort(kind="stable"))
