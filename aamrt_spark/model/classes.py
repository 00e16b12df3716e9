"""An outcome's classes, however they are spelled, and the class whose rate is reported."""

from collections.abc import Sequence
from contextlib import suppress

import numpy as np

from aamrt_spark.model.features import Value

NO, YES = "no", "yes"
_ANSWERS = {
    **dict.fromkeys(("yes", "y", "true", "t", "1"), YES),
    **dict.fromkeys(("no", "n", "false", "f", "0", "-1"), NO),
}
_UNKNOWN = ("", "-", "?", "n/a", "na", "nan", "null", "missing", "unknown")


def class_keys(values: Sequence[Value]) -> list[str | None]:
    """For each value, a text that is the same for spellings of one class; None for no answer.

    Where every value is an answer to a yes/no question, the keys are `YES` and `NO`.
    """
    keys = [None if key in _UNKNOWN else key for key in map(_folded, values)]
    if all(key is None or key in _ANSWERS for key in keys):
        return [key and _ANSWERS[key] for key in keys]
    return keys


def class_of_interest(column: str, classes: Sequence[Value], shares: Sequence[float]) -> int:
    """Its position: yes, if there is one, and otherwise the rarest."""
    keys = class_keys(classes)
    return keys.index(YES) if YES in keys else int(np.argmin(shares))


def _folded(value: Value) -> str:
    text = " ".join(str(value).casefold().split())
    with suppress(ValueError):
        return f"{float(text):.15g}"
    return text
