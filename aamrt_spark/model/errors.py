"""The one error and the one warning that users see."""

import difflib
from collections.abc import Iterable


class AamrtError(ValueError):
    """Data, a setting or a model file that cannot be used. The message gives the remedy."""


class AamrtWarning(UserWarning):
    """Something about a fit that its user should know."""


def suggestion(wrong: object, known: Iterable[str]) -> str:
    """A sentence naming the closest of `known`, or listing them."""
    by_folded = {name.casefold(): name for name in known}
    close = difflib.get_close_matches(str(wrong).casefold(), by_folded, n=1)
    if close:
        return f"Did you mean {by_folded[close[0]]!r}?"
    return f"Choose from {listing(by_folded.values())}."


def listing(names: Iterable[object], most: int = 20) -> str:
    quoted = [repr(name) for name in names]
    rest = f" and {len(quoted) - most} more" if len(quoted) > most else ""
    return ", ".join(quoted[:most]) + rest
