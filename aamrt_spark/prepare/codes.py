"""Numbers that name things, such as postcodes and store numbers."""

import numpy as np

from aamrt_spark.model.columns import Column
from aamrt_spark.model.features import NUMBER_TYPES
from aamrt_spark.prepare.vocabulary import (
    CODE_WORDS,
    NUMBER_WORDS,
    THINGS,
    name_words,
    names_a_measure,
)

_KINDS = {"category", "center", "centre", "channel", "class", "key", "method", "rep", "type"}
_VERSIONS = {"firmware", "ver", "version"}
_MIN_REPEATS = 5
_MIN_DISTINCT = 5
_RISES_WITH_ANOTHER = 0.5  # a rank correlation that arbitrary numbers seldom reach


def is_code(column: Column, strongest_correlation: float) -> bool:
    """Numbers that are plainly named as codes, or whole ones that seem so and follow no other."""
    feature = column.feature
    if feature.kind != "quantitative" or feature.type not in NUMBER_TYPES:
        return False
    numbers = column.numbers[~column.missing]
    distinct = np.unique(numbers)
    if len(distinct) < 3 or distinct[0] < 0:
        return False
    is_repeated = len(distinct) <= len(numbers) / _MIN_REPEATS
    if (np.floor(distinct) != distinct).any():  # version 1.10 follows 1.9, so it is no fraction
        is_version = not _VERSIONS.isdisjoint(name_words(feature.name)[-1:])
        return is_repeated and (is_version or names_a_code(feature.name))
    if names_a_code(feature.name):
        return True
    if names_a_measure(feature.name):
        return False
    is_likely = names_a_kind(feature.name) or _are_arbitrary(distinct)
    return bool(is_likely and is_repeated and strongest_correlation < _RISES_WITH_ANOTHER)


def names_a_code(name: str) -> bool:
    *_, before, last = ["", "", *name_words(name)]
    if names_a_measure(name):
        return (before, last) == ("area", "code")
    return last in CODE_WORDS or (last in NUMBER_WORDS and before in THINGS)


def names_a_kind(name: str) -> bool:
    *before, last = ["", *name_words(name)]
    return last in _KINDS or (not any(before) and last in THINGS)


def _are_arbitrary(distinct: np.ndarray) -> bool:
    """A quantity that repeats so much fills its range, or takes round values, or has short ones."""
    gaps = np.diff(distinct)
    is_round = np.mean((distinct % 5 == 0) | (distinct % 10 == 9)) > 0.7
    is_irregular = np.median(gaps) > 2 and np.median(gaps) > gaps.min()
    is_long = len(distinct) >= _MIN_DISTINCT and 100 <= distinct[0] > distinct[-1] / 100
    return bool(is_long and is_irregular and not is_round)
