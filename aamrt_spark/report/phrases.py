"""A column's name and a level of it, as people would say them: "few orders", "no partner"."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache

from aamrt_spark.model.features import TIME_TYPES, Feature, Value
from aamrt_spark.model.rules import Between
from aamrt_spark.report.words import ends_of_run, value_text, words_of

_LONGEST_WORDS = 40
_SPELLED_OUT = {
    "amt": "amount", "mnt": "amount", "avg": "average", "freq": "frequency", "pct": "percent",
    "prc": "percent", "qty": "quantity", "trx": "transactions", "txn": "transactions", "yr": "year",
    "flr": "floor",
}  # fmt: skip
_COUNT_WORDS = {"n", "nb", "nbr", "num", "number", "cnt", "count"}
_TIME_UNITS = {"seconds", "minutes", "hours", "days", "weeks", "months", "years"}
_DURATIONS = {"duration", "recency", "tenure"}
_AMOUNTS = {
    "amount",
    "charges",
    "costs",
    "assets",
    "earnings",
    "expenses",
    "fees",
    "sales",
    "savings",
    "wages",
}
_COMPASS = {"latitude": ("southern", "northern"), "longitude": ("western", "eastern")}
_ANSWERS = {"yes": True, "y": True, "true": True, "no": False, "n": False, "false": False}


@dataclass(frozen=True)
class Phrase:
    column: str
    text: str
    strength: float = 0.0


def answer_of(value: Value) -> bool | None:
    """True for a yes or a 1, and False for a no."""
    return True if value == 1 else _ANSWERS.get(str(value).lower())


def joined(chosen: Sequence[Phrase]) -> str:
    return ", ".join(phrase.text for phrase in chosen) or "mixed"


def words(column: str) -> list[str]:
    """In lower case, apart from an abbreviation such as `SF` among other words."""
    return _words(column).copy()


@lru_cache(maxsize=4096)  # every cluster asks about every column
def _words(column: str) -> list[str]:
    # A spreadsheet would take a name that begins with a sign for a formula.
    spelled = words_of(
        re.sub(r"^X(?=\d\w*[a-z])", "", _text(column)).lstrip("=+-@ _.")
    )  # R adds an X
    if spelled and spelled[0][0] in "=+-@":
        spelled.insert(0, "column")
    plain = (w if w.isupper() and w[1:] and not column.isupper() else w.lower() for w in spelled)
    found = [_SPELLED_OUT.get(word.lower(), word) for word in plain] or ["column"]
    return [*found[1:], found[0]] if found[0] == "amount" and found[1:2] != ["of"] else found


def _named(feature: Feature) -> list[str]:
    """A letter in a score's name stands for a scale, as in "N score"."""
    name = words(feature.name)
    return [word if word[1:] else word.upper() for word in name] if feature.terms else name


def level(feature: Feature, is_high: bool, typical: float) -> str:
    """`typical` is the column's average, which tells a year from a number of years."""
    name = _named(feature)
    if feature.terms:
        return f"{'high' if is_high else 'low'} {' '.join(name)}"
    noun = _counted_thing(name)
    if feature.type in TIME_TYPES or is_year(name, typical):
        pair = "early", "recent"
    elif name[-1] in _TIME_UNITS and _DURATIONS & set(name):
        pair, name = ("short", "long"), name[:-1]
    elif name[-1] in _COMPASS:
        pair = _COMPASS[name[-1]]
    elif name[-1] in ("duration", "tenure"):
        pair = "short", "long"
    elif noun or name[0] in _TIME_UNITS or (feature.type == "integer" and _is_plural(name)):
        pair, name = ("few", "many"), noun or name
    else:
        pair = "low", "high"
    return f"{pair[is_high]} {' '.join(name)}"


def with_word(word: str, feature: Feature) -> str:
    """Such as "no orders" or "moderate income"."""
    name = words(feature.name)
    return f"{word} {' '.join(name if word == 'moderate' else _counted_thing(name) or name)}"


def category(feature: Feature, value: Value) -> str:
    name, text = words(feature.name), _text(str(value)) or "blank"
    if isinstance(value, bool):
        return flag(feature, value)
    if feature.categories == (1,):  # a tick box
        return flag(feature, True)
    are_answers = all(str(each).lower() in _ANSWERS for each in feature.categories)
    if text.lower() in _ANSWERS and (
        are_answers or text in ("Yes", "No", "yes", "no")
    ):  # not Norway
        return flag(feature, _ANSWERS[text.lower()])
    return f"{' '.join(name)}: {text if isinstance(value, str) else value_text(value)}"


def categories(feature: Feature, values: tuple[Value, ...], negated: bool) -> str:
    if feature.kind == "ordinal":
        values, negated = tuple(c for c in feature.categories if (c in values) != negated), False
    if ends := ends_of_run(feature, values, shortest=3):
        first, last = (_text(v) if isinstance(v, str) else value_text(v) for v in ends)
        return f"{' '.join(words(feature.name))}: {first} to {last}"
    listed = _text(" or ".join(_text(str(value)) or "blank" for value in values))
    return f"{' '.join(words(feature.name))}: {'not ' * negated}{listed}"


def around(feature: Feature, value: Value | None) -> str:
    """On a clock or in a calendar."""
    text = str(round(value) % 24) if isinstance(value, float) else _text(str(value))
    return f"{' '.join(words(feature.name))} around {text}"


def flag(feature: Feature, holds: bool) -> str:
    name = words(feature.name)
    verb, rest = (name[0], name[1:]) if name[0] in ("is", "has") and name[1:] else ("", name)
    text = " ".join(rest)
    if holds:
        return f"has {text}" if verb == "has" else text
    describes = verb == "is" or any(
        w.endswith(("ed", "ive", "member", "citizen", "student")) for w in rest
    )
    return f"{'not' if describes else 'no'} {text}"


def missing(feature: Feature, is_missing: bool = True) -> str:
    return f"{' '.join(words(feature.name))} {'missing' if is_missing else 'known'}"


def bounds(test: Between) -> str:
    name = " ".join(_named(test.feature))
    is_time = test.feature.type in TIME_TYPES or is_year(name.split(), test.above)
    above, at_most = (None if b is None else value_text(b) for b in (test.above, test.at_most))
    if above and at_most:
        return f"{name} {above} to {at_most}"
    if above:
        return f"{name} {'after' if is_time else 'over'} {above}"
    return f"{name} up to {at_most}" if at_most else missing(test.feature, False)


def is_year(name: list[str], value: object) -> bool:
    return "year" in name and isinstance(value, int | float) and 1500 < value < 2200


def _counted_thing(name: list[str]) -> list[str]:
    """ "reviews", of `number_of_reviews`, `n_reviews` or `reviews_count`; or else nothing."""
    is_count = name[0] in _COUNT_WORDS or name[:2] == ["no", "of"]
    rest = name[1 + (name[1:2] == ["of"]) :] if is_count else []
    rest = name[:-1] if name[-1] in ("cnt", "count") else rest
    return rest if any(_is_plural([word]) for word in rest) else []


def _is_plural(name: list[str]) -> bool:
    last = name[-1]
    if last in ("children", "people"):
        return True
    return len(last) > 3 and last[-1] == "s" and last[-2] not in "sui" and not _AMOUNTS & set(name)


def _text(text: str) -> str:
    text = " ".join("".join(c if c.isprintable() else " " for c in text).split())
    return text if len(text) <= _LONGEST_WORDS else text[: _LONGEST_WORDS - 3] + "..."
