"""Columns that are evidently outcomes, such as `churned`. Runs on the driver, on the sample.

Every word of the name must be accounted for, so `previously_defaulted` and `left_handed` are none.
"""

import re
from collections import Counter
from collections.abc import Sequence

import pyarrow as pa

from aamrt_spark.model.classes import NO, OTHER_EVENTS, OUTCOME_EVENTS, YES, class_keys, class_words
from aamrt_spark.model.columns import Column
from aamrt_spark.model.features import TIME_TYPES
from aamrt_spark.prepare.vocabulary import name_words

_MOST_CLASSES = 5
_MOST_SPELLINGS = 30
_CODES = {str(code) for code in range(-1, _MOST_CLASSES + 1)}

_WHO = (
    "account|application|appointment|booking|campaign|claim|client|contract|credit|cust|customer"
    "|deal|employee|employment|lead|loan|member|membership|offer|opportunity|order|payment|policy"
    "|reservation|student|subscriber|subscription|transaction|user"
)
_MARK = "flag|flg|fl|ind|indicator|yn|bool|binary|status|label|target|class|outcome|value|event"
_SPAN = "in|d|m|days?|weeks?|months?|quarter|years?"
_BEFORE = rf"((is|has|was|did|will|made|{_MARK}|{_WHO}) )*"
_AFTER = rf"( ({_MARK}|or not|y n|reported|found|payment|(the )?(company|bank)))*"
_LATER = rf"( (in )?(next|within)( ({_SPAN}))*)?"

_TARGET = re.compile(
    rf"(is )?(target|label|class label|(({_WHO}) )?outcome)( ({_MARK}|variable|var|y))?"
)
_EVENT = re.compile(rf"{_BEFORE}({OUTCOME_EVENTS})( ({_WHO}|{_SPAN}|next|within))*{_AFTER}")
_STATUS = re.compile(rf"(current |final )?(({_WHO}) )*(status|state|stage|result)")
_DOUBTFUL = re.compile(rf"y|class|bad loan|loan status|{_BEFORE}({OTHER_EVENTS}){_AFTER}{_LATER}")
_EVENT_CLASS = re.compile(
    rf"((not|non|{_WHO}) )?({OUTCOME_EVENTS}|default|left)( ({_WHO}))?",
)


def evident_outcomes(columns: Sequence[Column], has_outcome: bool = False) -> list[str]:
    """Their names, the plainest case first. `has_outcome` says that the user named another."""
    names = [" ".join(name_words(column.feature.name)) for column in columns]
    plain: list[tuple[int, str]] = []
    doubtful: list[tuple[int, str]] = []
    repeats = Counter(names)
    for column, words in zip(columns, names, strict=True):
        is_series = repeats[words] > 1  # as `response_1` and `response_2` are
        if (rank := _plainness(column, words, is_series)) is not None:
            plain.append((rank, column.feature.name))
        elif _DOUBTFUL.fullmatch(words) and not is_series and _classes(column) == {YES, NO}:
            doubtful.append((words != "y", column.feature.name))
    # Beside a plainer outcome, a column such as `default` describes the customer.
    found = sorted(plain) if plain or has_outcome else sorted(doubtful)[:1]
    return [name for _, name in found]


def _plainness(column: Column, words: str, is_series: bool) -> int | None:
    """From 0 for the plainest outcome; None for a column that is not plainly one."""
    is_target, is_event = _TARGET.fullmatch(words) and not is_series, _EVENT.fullmatch(words)
    if not (is_target or is_event or _STATUS.fullmatch(words) or _DOUBTFUL.fullmatch(words)):
        return None
    classes = _classes(column)
    if not 2 <= len(classes) <= _MOST_CLASSES:
        return None
    if is_event and classes == {YES, NO}:
        return 0
    if column.feature.type != "string":
        return 1 if is_target and classes <= {YES, NO, *_CODES} else None
    if is_target:
        return 1
    return 2 if any(_EVENT_CLASS.fullmatch(class_words(key)) for key in classes) else None


def _classes(column: Column) -> set[str]:
    """Empty for times, and for a column with many values."""
    values, counts = column.array.filter(pa.array(~column.missing)).value_counts().flatten()
    if column.feature.type in TIME_TYPES or len(values) > _MOST_SPELLINGS:
        return set()
    return {key for key in class_keys(values.to_pylist(), counts.to_pylist()) if key}
