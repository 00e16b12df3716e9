"""Checking one setting's value, and bringing it to one form."""

import math
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import Field
from decimal import Decimal
from numbers import Integral, Real
from typing import Any, get_args

from aamrt_spark.model.errors import AamrtError, suggestion
from aamrt_spark.model.features import MAX_TERMS, Value
from aamrt_spark.model.targets import Scale

SCALES: tuple[Scale, ...] = get_args(Scale)
NAME_LISTS = ("features", "exclude", "describe", "nominal", "targets", "split_on", "values")
BY_COLUMN = ("ordinal", "weights", "scale", "placeholders", "display_names")
NAMES = ("target", "explain", "row_weights", "first_split", "outcome")


def validate(setting: Field[Any], value: Any) -> Any:
    check = _STRUCTURED.get(setting.name)
    return check(setting.name, value) if check else _scalar(setting, value)


def _refuse(name: str, value: Any, wanted: str) -> AamrtError:
    return AamrtError(f"{name}={value!r} is not allowed: it must be {wanted}.")


def _scalar(setting: Any, value: Any) -> Any:
    allowed = setting.metadata
    if "flag" in allowed:
        if isinstance(value, bool):
            return value
        raise _refuse(setting.name, value, "true or false")
    if isinstance(value, str) and "words" in allowed:
        return _word(setting.name, value, allowed["words"])
    if "share" in allowed and isinstance(value, str) and value.endswith("%"):
        return _percentage(setting.name, value, *allowed["real"])
    wanted = [f"one of {', '.join(allowed['words'])}"] if "words" in allowed else []
    for key, kind, convert, noun in (("whole", Integral, int, "whole "), ("real", Real, float, "")):
        if key in allowed:
            low, high = allowed[key]
            is_number = isinstance(value, kind) and not isinstance(value, bool)
            if is_number and low <= value <= high and _fits_a_float(value):
                return convert(value)
            wanted.append(f"a {noun}number from {low}" + (f" to {high}" if high < math.inf else ""))
    raise _refuse(setting.name, value, " or ".join(wanted))


def _percentage(name: str, text: str, low: float, high: float) -> float:
    """Where numbers from 1 count rows, 100% would mean one row."""
    with suppress(ValueError):
        share = float(f"{text[:-1].strip()}e-2")
        if low <= share < 1 or share == high == 1:
            return share
    raise _refuse(name, text, "a percentage " + ("up to 100%" if high == 1 else "below 100%"))


def _fits_a_float(number: Any) -> bool:
    try:
        return math.isfinite(number)
    except OverflowError:  # an int has no limit
        return False


def _word(name: str, value: Any, words: Sequence[str]) -> str:
    if value not in words:
        raise AamrtError(f"{name}={value!r} is not known. {suggestion(value, words)}")
    return value


def _as_tuple(value: Any) -> tuple[Any, ...] | None:
    """Any list-like, such as a pandas Index, with NumPy scalars made plain."""
    if isinstance(value, str | Mapping) or not hasattr(value, "__iter__"):
        return None
    return tuple(item.item() if hasattr(item, "item") else item for item in value)


def _names(name: str, value: Any) -> tuple[str, ...]:
    names = (value,) if isinstance(value, str) else _as_tuple(value)
    if names is None or not all(isinstance(item, str | int) for item in names):
        raise _refuse(name, value, "a list of column names")
    if name == "split_on" and not names:
        raise _refuse(name, value, "a list of one or more columns")
    return tuple(dict.fromkeys(str(item) for item in names))


def _name(name: str, value: Any) -> str:
    if not isinstance(value, str | int) or value == "":
        raise _refuse(name, value, "the name of one column")
    return str(value)


def _per_column(name: str, value: Any) -> dict[str, Any]:
    if not isinstance(value, Mapping):
        raise _refuse(name, value, "a mapping from column names")
    return {str(column): item for column, item in value.items()}


def _levels(name: str, value: Any) -> dict[str, tuple[Value, ...]]:
    valid = {}
    for column, given in _per_column(name, value).items():
        levels = _as_tuple(given) or ()
        if len(levels) < 2 or not all(isinstance(level, Value) for level in levels):
            raise _refuse(f"{name}[{column!r}]", given, "a list of two or more levels")
        if len(set(levels)) < len(levels):
            raise _refuse(f"{name}[{column!r}]", given, "a list with no level twice")
        valid[column] = levels
    return valid


def _placeholders(name: str, value: Any) -> dict[str, tuple[Value, ...]]:
    valid = {}
    for column, given in _per_column(name, value).items():
        listed = _as_tuple([given] if isinstance(given, Value | Real) else given)
        if listed is None or not all(map(_is_finite_value, listed)):
            raise _refuse(f"{name}[{column!r}]", given, "a list of finite values, or empty")
        valid[column] = tuple(dict.fromkeys(listed))
    return valid


def _is_finite_value(value: Any) -> bool:
    return math.isfinite(value) if isinstance(value, float | Decimal) else isinstance(value, Value)


def _weights(name: str, value: Any) -> dict[str, float]:
    weights = _per_column(name, value)
    for column, weight in weights.items():
        if not isinstance(weight, Real) or not _fits_a_float(weight) or weight < 0:
            raise _refuse(f"{name}[{column!r}]", weight, "a number from 0")
    return {column: float(weight) for column, weight in weights.items()}


def _display_names(name: str, value: Any) -> dict[str, str]:
    shown = _per_column(name, value)
    for column, text in shown.items():
        if not (isinstance(text, str) and text.strip()):
            raise _refuse(f"{name}[{column!r}]", text, "some text")
    return shown


def _scales(name: str, value: Any) -> str | dict[str, str]:
    if isinstance(value, str):
        return _word(name, value, SCALES)
    return {c: _word(f"{name}[{c!r}]", s, SCALES) for c, s in _per_column(name, value).items()}


def _scores(name: str, value: Any) -> Any:
    if value is False or (isinstance(value, str) and value == "auto"):
        return value
    if not isinstance(value, Mapping):
        raise _refuse(name, value, "'auto', False, or a mapping from a score's name to its columns")
    scores: dict[str, tuple[str, ...]] = {}
    for score, given in value.items():
        if not (isinstance(score, str) and score.strip()):
            raise AamrtError(f"{score!r} is no name for a score. Give it some text.")
        if score.casefold() in map(str.casefold, scores):
            raise AamrtError(f"Two scores are named {score!r}. Rename one.")
        scores[score] = columns = _names(f"{name}[{score!r}]", given)
        if not 1 < len(columns) <= MAX_TERMS:
            raise AamrtError(
                f"The score {score!r} has {len(columns):,} column(s). List 2 to {MAX_TERMS}."
            )
    return scores or False


_STRUCTURED = {
    **dict.fromkeys(NAME_LISTS, _names),
    **dict.fromkeys(NAMES, _name),
    "ordinal": _levels,
    "placeholders": _placeholders,
    "weights": _weights,
    "scale": _scales,
    "scores": _scores,
    "display_names": _display_names,
}
