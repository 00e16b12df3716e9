"""A synthetic customer table, for trying things out. No row describes a real person."""

from collections.abc import Iterable, Iterator
from functools import partial
from numbers import Integral
from typing import Any

import numpy as np
import pyarrow as pa

from aamrt_spark.model.errors import AamrtError

__all__ = ["synthetic_customers"]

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


def synthetic_customers(
    n_rows: int = 10_000, *, seed: int = 0, spark: Any = None, messy: bool = False
) -> Any:
    """Four hidden kinds of customer, with skewed amounts, missing values and mixed types.

    A pandas DataFrame or, given a SparkSession, the same rows made on its executors.
    `messy` adds what an export brings: placeholders, slips of the decimal point, a date that
    repeats another column, a postcode, a rare flag and a nearly empty column.
    """
    for name, value, least in (("n_rows", n_rows, 1), ("seed", seed, 0)):
        if not isinstance(value, Integral) or value < least:
            raise AamrtError(f"{name}={value!r} is not a whole number from {least}.")
    if spark is None:
        chunks = (_chunk(start, n_rows, seed, messy) for start in range(0, n_rows, _CHUNK_ROWS))
        return pa.Table.from_batches(chunks).to_pandas()
    starts = spark.range(0, n_rows, _CHUNK_ROWS)
    chunks_of = partial(_chunks, n_rows=n_rows, seed=seed, messy=messy)
    return starts.mapInArrow(chunks_of, _SPARK_SCHEMA + _MESSY_SCHEMA * messy)


def _chunks(
    starts: Iterable[pa.RecordBatch], n_rows: int, seed: int, messy: bool
) -> Iterator[pa.RecordBatch]:
    for batch in starts:
        yield from (_chunk(start, n_rows, seed, messy) for start in batch.column(0).to_pylist())


def _chunk(start: int, n_rows: int, seed: int, messy: bool) -> pa.RecordBatch:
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
