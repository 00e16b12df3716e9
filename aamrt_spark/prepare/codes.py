"""Numbers that name things, such as postcodes and store numbers, and text that holds dates."""

import numpy as np
import pyarrow.compute as pc

from aamrt_spark.model.columns import Column
from aamrt_spark.model.features import NUMBER_TYPES
from aamrt_spark.report.words import words_of

_CODE_WORDS = {
    "code", "cd", "zip", "zipcode", "postcode", "postal", "postalcode", "plz", "fips", "sku", "upc",
    "ean", "isbn", "mcc", "naics", "sic", "key", "type", "category", "class",
}  # fmt: skip
_NUMBER_WORDS = {"no", "nr", "nbr", "num", "number"}
# Alone or before "number", these name one thing; "orders in store" counts something.
_THINGS = {
    "account", "agent", "branch", "card", "contract", "county", "customer", "department", "dept",
    "district", "employee", "invoice", "item", "office", "outlet", "phone", "policy", "product",
    "region", "route", "shop", "site", "state", "store", "supplier", "vendor", "ward", "warehouse",
    "zone",
}  # fmt: skip
_MIN_REPEATS = 5
_MIN_DISTINCT = 5
_CHANCE_REPEATS = 8  # where so many are expected, none occurs once in 3,000 tables
_RISES_WITH_ANOTHER = 0.5  # a rank correlation that arbitrary numbers seldom reach


def is_code(column: Column, strongest_correlation: float) -> bool:
    """Whole numbers that are named like codes, or look like them and follow no other column."""
    feature = column.feature
    if feature.kind != "quantitative" or feature.type not in NUMBER_TYPES:
        return False
    numbers = column.numbers[~column.missing]
    distinct = np.unique(numbers)
    if len(distinct) < 3 or distinct[0] < 0 or (distinct % 1).any():
        return False
    if _is_named_like_a_code(feature.name):
        return True
    is_repeated = _MIN_DISTINCT <= len(distinct) <= len(numbers) / _MIN_REPEATS
    return is_repeated and _are_arbitrary(distinct) and strongest_correlation < _RISES_WITH_ANOTHER


def _is_named_like_a_code(name: str) -> bool:
    *before, last = ["", *(word.lower() for word in words_of(name))]
    if last.rstrip("0123456789") in _CODE_WORDS:
        return not {"of", "per", "n", "count", *_NUMBER_WORDS} & set(before)
    return before[-1] in _THINGS if last in _NUMBER_WORDS else before == [""] and last in _THINGS


def _are_arbitrary(distinct: np.ndarray) -> bool:
    """A quantity that repeats so much fills its range, or takes round values, or has short ones."""
    gaps = np.diff(distinct)
    is_round = np.mean((distinct % 5 == 0) | (distinct % 10 == 9)) > 0.7
    is_irregular = np.median(gaps) > 2 and np.median(gaps) > gaps.min()
    return bool(
        distinct[0] >= 100 and distinct[-1] < 100 * distinct[0] and is_irregular and not is_round
    )


def is_serial(column: Column) -> bool:
    """Whole numbers that never repeat, although so many of a quantity in their range would."""
    if column.feature.kind != "quantitative" or column.feature.type not in NUMBER_TYPES:
        return False
    numbers = column.numbers[~column.missing]
    if len(numbers) < 2 or (numbers % 1).any() or len(np.unique(numbers)) < len(numbers):
        return False
    return bool(len(numbers) ** 2 / 4 / _CHANCE_REPEATS > numbers.max() / 2 - numbers.min() / 2)


def holds_dates(column: Column) -> bool:
    """As categories, dates would give rules that list single days."""
    if column.feature.type != "string" or len(column.feature.categories) <= 12:
        return False
    pattern = r"^(\d{4}[-/]\d\d?[-/]\d\d?|\d\d?[-/.]\d\d?[-/.]\d{4})\b|^\d{4}-\d\d-\d\dT"
    return (
        pc.mean(pc.match_substring_regex(column.array, pattern).cast("int8")).as_py() or 0
    ) > 0.9
