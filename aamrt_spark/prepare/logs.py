"""Whether a table has several rows for each customer, and which columns `from_events` would take.

Runs on the driver, on the sample. Names must say who the customer is, since the id of a store or
a manager repeats just as much in a table that has a row for each customer.
"""

import re
from collections.abc import Sequence

import numpy as np
import pandas as pd

from aamrt_spark.model.columns import Column
from aamrt_spark.model.features import FEW_VALUES, NUMBER_TYPES
from aamrt_spark.model.findings import Finding
from aamrt_spark.prepare.identifiers import holds_times
from aamrt_spark.prepare.vocabulary import name_words, names_a_loading, names_upkeep

# These match a name's words, joined by spaces. Of several, the earlier is the likelier.
_CUSTOMER = (
    "(customer|cust|client|user|member|buyer|shopper|subscriber|guest|visitor|donor|patient|player"
    "|passenger|rider|student|person|payer|household|account|acct|card|loyalty)"
)
_ID = "(id|uid|uuid|guid|key|sk|fk|no|nr|nbr|num|number|code|ref|hash|email)"
_ENTITIES = (rf"(.* )?{_CUSTOMER} (unique )?{_ID}", rf"((id|fk) )?{_CUSTOMER}|email")
_TIME = r".*(date|time|timestamp|\b(day|at|on|ts|dt|created))\b.*"
_AMOUNTS = (
    r"(.* )?(amount|amt|total|sales|revenue|spend|spent|paid|payment|value)( usd| eur| gbp)?",
    r"total (price|cost)|(amount|revenue|sales) .*",
)
_PRICE, _QUANTITY = r"(.* )?price", r"(.* )?(quantity|qty|units)( ordered| sold)?"
_NO_SALE = {"discount", "tax", "shipping", "refund", "lifetime"}
_REPEATING_SHARE = 0.1  # fewer are slips in a table of customers
_MIN_REPEATING = 3  # one or two may stand for "unknown"


def repeated_id(columns: Sequence[Column], n_rows: int) -> Finding | None:
    """`columns` are a sample of the table's `n_rows`."""
    named = [(column, _ids(column)) for column in _named(columns, *_ENTITIES)]
    entities = [(column, ids) for column, ids in named if ids.nunique() > FEW_VALUES]
    # Where each row has a customer of its own, a household or a referrer may well repeat.
    if not entities or not all(_repeat(ids, n_rows) for _, ids in entities):
        return None
    entity, ids = entities[0]

    def varying(candidates: Sequence[Column]) -> list[str]:
        """What is the same in all of a customer's rows, as a date of birth is, is of no event."""
        return [c.feature.name for c in candidates if _ids(c).groupby(ids).nunique().max() > 1]

    others = [column for column in columns if column is not entity]
    dated = [*(c for c in others if c.feature.type not in NUMBER_TYPES), *_named(others, _TIME)]
    times = varying([column for column in dated if holds_times(column)])
    time = min(times, key=lambda name: (names_a_loading(name), names_upkeep(name)), default=None)
    numbers = [
        column
        for column in others
        if column.feature.type in NUMBER_TYPES
        and _NO_SALE.isdisjoint(name_words(column.feature.name))
    ]
    amount = varying(_named(numbers, *_AMOUNTS))[:1]
    if not amount and (price := _named(numbers, _PRICE)[:1]):
        amount = [column.feature.name for column in _named(numbers, _QUANTITY)[:1] + price]
    return Finding(entity.feature.name, "repeated_id", (time, *amount))


def _named(columns: Sequence[Column], *patterns: str) -> list[Column]:
    words = [(column, " ".join(name_words(column.feature.name))) for column in columns]
    return [column for each in patterns for column, text in words if re.fullmatch(each, text)]


def _ids(column: Column) -> pd.Series:
    """A number for each distinct value, and NaN where it is missing."""
    codes = column.array.dictionary_encode().indices.fill_null(0).to_numpy()
    return pd.Series(np.where(column.missing, np.nan, codes))


def _repeat(ids: pd.Series, n_rows: int) -> bool:
    """A sample of a hundredth of the rows has a row's fellow only once in a hundred times."""
    counts = ids.value_counts()
    expected = _REPEATING_SHARE * len(counts) * len(ids) / n_rows
    return bool((counts > 1).sum() >= max(_MIN_REPEATING, expected))
