"""A column's name and a level of it, as people would say them: "few orders", "no partner"."""

import re
from collections.abc import Callable
from functools import lru_cache

from aamrt_spark.model.features import TIME_TYPES, Feature, Value
from aamrt_spark.report.words import ends_of_run, value_text, words_of

_LONGEST_WORDS = 40
_COUNT_WORDS = {"n", "nb", "nbr", "num", "number", "cnt", "count"}
_TIME_UNITS = {"seconds", "minutes", "hours", "days", "weeks", "months", "years"}
_DURATIONS = {"duration", "recency", "tenure"}
_AMOUNTS = {
    "amount", "charges", "costs", "assets", "earnings", "expenses", "fees", "sales", "savings",
    "wages",
}  # fmt: skip
_GRADES = {"low", "medium", "high", "very low", "very high", "small", "large"}
# The last word of a flag tells whether its opposite is "not active" or "no insurance".
_IS_A = re.compile(
    r".+(ed|ive|ble|ful|ous)|(fe)?male|member|citizen|student|guest|customer|user|owner|left|new"
)
_HAS_A = re.compile(r".+(tion|sion|ment|age|ity|ance|ence|ing|ship|[^sui]s)")
_NEGATIONS = {"no", "not", "non", "never", "without"}
_AGE = re.compile(r"(customer )?age( in)?( years)?")
_COMPASS = {"latitude": ("southern", "northern"), "longitude": ("western", "eastern")}
_ANSWERS = {"yes": True, "y": True, "true": True, "no": False, "n": False, "false": False}


def answer_of(value: Value) -> bool | None:
    """True for a yes or a 1, and False for a no."""
    return True if value == 1 else _ANSWERS.get(str(value).lower())


def words(column: str) -> list[str]:
    """As they are spelled, but for their case."""
    return _words(column).copy()


@lru_cache(maxsize=4096)  # every cluster asks about every column
def _words(column: str) -> list[str]:
    text = re.sub(r"^X(?=\d\w*[a-z])", "", _text(column))  # R adds an X
    # A spreadsheet would take a name that begins with a sign for a formula.
    spelled = words_of(text.lstrip("=@ _."))
    if spelled and spelled[0][0] in "=+-@":
        spelled.insert(0, "column")
    # Capitals among other words, or a few by themselves, are an abbreviation.
    keeps_capitals = not column.isupper() or len(column) <= 3
    found = [w if w.isupper() and (keeps_capitals or not w[1:]) else w.lower() for w in spelled]
    return found or ["column"]


def level(feature: Feature, is_high: bool, typical: float) -> str:
    """`typical` is the column's average, which tells a year from a number of years."""
    name = words(feature.name)
    if feature.terms:
        return f"{'high' if is_high else 'low'} {' '.join(name)}"
    noun = _counted_thing(name)
    if feature.type in TIME_TYPES or is_year(name, typical):
        pair = "earlier", "later"  # a date may lie in the future
    elif _AGE.fullmatch(" ".join(name).lower()):
        return ("younger", "older")[is_high]
    elif name[-1] in _TIME_UNITS and _DURATIONS & set(name):
        pair, name = ("short", "long"), name[:-1]
    elif name[-1] in _COMPASS:
        pair = _COMPASS[name[-1]]
    elif name[-1] in ("duration", "tenure"):
        pair = "short", "long"
    elif noun or name[0] in _TIME_UNITS or _counts(feature, name):
        pair, name = ("few", "many"), noun or name
    else:
        pair = "low", "high"
    return f"{pair[is_high]} {' '.join(name)}"


def very(level: Callable[[Feature], str]) -> Callable[[Feature], str]:
    def graded(feature: Feature) -> str:
        text = level(feature)
        return f"{'much' if text.split()[0].endswith('er') else 'very'} {text}"

    return graded


def with_word(word: str, feature: Feature) -> str:
    """Such as "no orders" or "mid income"."""
    name = words(feature.name)
    if word == "mid" and (_counted_thing(name) or _counts(feature, name)):
        return f"some {' '.join(_counted_thing(name) or name)}"
    return f"{word} {' '.join(_counted_thing(name) or name)}"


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
    if text.lower() in _GRADES:
        return f"{text.lower()} {' '.join(name)}"
    return f"{' '.join(name)}: {text if isinstance(value, str) else value_text(value)}"


def categories(feature: Feature, values: tuple[Value, ...], negated: bool) -> str:
    if feature.kind == "ordinal":
        values, negated = tuple(c for c in feature.categories if (c in values) != negated), False
    if ends := ends_of_run(feature, values, shortest=3):
        first, last = (_text(v) if isinstance(v, str) else value_text(v) for v in ends)
        return f"{' '.join(words(feature.name))}: {first} to {last}"
    listed = " or ".join(_text(str(value)) or "blank" for value in values)
    return f"{' '.join(words(feature.name))}: {'not ' * negated}{listed}"


def around(feature: Feature, value: Value | None) -> str:
    """On a clock or in a calendar."""
    text = str(round(value) % 24) if isinstance(value, float) else _text(str(value))
    return f"{' '.join(words(feature.name))} around {text}"


def flag(feature: Feature, holds: bool) -> str:
    """Where the name does not show how to deny it, as in "partner: no", which is always right."""
    name = words(feature.name)
    verb, rest = (name[0], name[1:]) if name[0] in ("is", "has") and name[1:] else ("", name)
    text = " ".join(rest)
    if holds:
        return f"has {text}" if verb == "has" else text
    is_clause = _NEGATIONS & {*rest} or (not verb and rest[1:] and _is_plural(rest[:1]))
    if verb != "has" and not is_clause and (verb or _IS_A.fullmatch(rest[-1])):
        return f"not {text}"
    is_noun = verb or _HAS_A.fullmatch(rest[-1]) or len(rest) == 2
    return f"no {text}" if is_noun and not is_clause else f"{text}: no"


def missing(feature: Feature, is_missing: bool = True) -> str:
    return f"{' '.join(words(feature.name))} {'missing' if is_missing else 'known'}"


def bounds(feature: Feature, above: Value | None, at_most: Value | None) -> str:
    name = " ".join(_counted_thing(words(feature.name)) or words(feature.name))
    if above is None:
        return missing(feature, False) if at_most is None else f"{name} up to {value_text(at_most)}"
    if at_most is None:
        is_time = feature.type in TIME_TYPES or is_year(name.split(), above)
        return f"{name} {'after' if is_time else 'over'} {value_text(above)}"
    least = above + 1 if feature.type == "integer" and isinstance(above, int) else above
    if least == at_most:
        return f"{name}: {value_text(at_most)}"
    return f"{name} {value_text(least)} to {value_text(at_most)}"


def is_year(name: list[str], value: object) -> bool:
    return bool({"year", "yr"} & {*name}) and isinstance(value, int | float) and 1500 < value < 2200


def _counted_thing(name: list[str]) -> list[str]:
    """ "reviews", of `number_of_reviews`, `n_reviews` or `reviews_count`; or else nothing."""
    is_count = name[0] in _COUNT_WORDS or name[:2] == ["no", "of"]
    rest = name[1 + (name[1:2] == ["of"]) :] if is_count else []
    rest = name[:-1] if name[-1] in ("cnt", "count") else rest
    if rest and name[1:2] == ["of"]:
        return rest
    return rest if any(_is_plural([word]) for word in rest) else []


def _counts(feature: Feature, name: list[str]) -> bool:
    """As `orders` does. A word before the plural may make it an amount."""
    return feature.type == "integer" and _is_plural(name) and name[:-1] in ([], ["recent"])


def _is_plural(name: list[str]) -> bool:
    last = name[-1]
    if last in ("children", "people"):
        return True
    return len(last) > 3 and last[-1] == "s" and last[-2] not in "sui" and not _AMOUNTS & set(name)


def _text(text: str) -> str:
    text = " ".join("".join(c if c.isprintable() else " " for c in text).split())
    return text if len(text) <= _LONGEST_WORDS else text[: _LONGEST_WORDS - 3] + "..."
