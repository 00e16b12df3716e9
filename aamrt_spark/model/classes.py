"""An outcome's classes, however they are spelled, and the class whose rate is reported."""

import re
from collections.abc import Sequence
from contextlib import suppress
from itertools import compress

from aamrt_spark.model.features import Value

NO, YES = "no", "yes"

# Patterns for whole words in lower case. These are nearly always what a business wants to foresee.
OUTCOME_EVENTS = (
    "churn(ed|er)?|attrit(ion|ed)|exited|defaulted|defaulter|charged? ?off|fraud(ulent)?"
    "|cancell?(ed|ation)?|converted|conversion|responded|responder|lapsed?|no ?show|resigned"
    "|terminated|readmitted|drop(ped)? ?out|(closed )?won"
)
# These may as well describe a row: `default` in an address book, `subscribed` to a newsletter.
OTHER_EVENTS = (
    "default|left|leaver?|quit|exit|response|purchased?|bought|subscribed|unsubscribed|renewed"
    "|retained|clicked|click|convert|delinquent|bankrupt|bad|spam|survived|died|success|failure"
)
_EVENT = re.compile(rf"\b({OUTCOME_EVENTS}|{OTHER_EVENTS}|inactive|positive|lost|expired)\b")
_NEGATION = re.compile(r"\b(no(?! ?show)|not|non|none|never|without|\w+n t)\b")

_ENGLISH = {"yes": YES, "true": YES, "no": NO, "false": NO}
_ANSWERS = {
    **_ENGLISH,
    **dict.fromkeys((
        "1", "y", "t", "j", "ja", "oui", "si", "sí", "sì", "sim", "tak", "ano", "da", "да", "igen",
        "kyllä", "evet", "wahr", "waar", "vrai", "vero", "verdadero", "verdadeiro",
    ), YES),
    **dict.fromkeys((
        "0", "-1", "n", "f", "nein", "nee", "nej", "nei", "non", "não", "nao", "nie", "ne", "nu",
        "нет", "nem", "ei", "hayir", "hay\u0131r", "falsch", "onwaar", "faux", "falso",
    ), NO),
}  # fmt: skip
_MOST_STRAYS = 0.01  # of the rows
_INITIALS = ({"y", "n"}, {"t", "f"}, {"j", "n"})
_UNKNOWN = ("", "-", "?", "n/a", "#n/a", "na", "nan", "null", "missing", "unknown")


def class_keys(values: Sequence[Value], counts: Sequence[int] = ()) -> list[str | None]:
    """For each value, a text that is the same for spellings of one class; None for no answer.

    Where every value is an answer to a yes/no question, the keys are `YES` and `NO`. With the
    `counts` of their rows, a few stray words among yes and no are no answer either.
    """
    keys = [None if key in _UNKNOWN else key for key in map(_folded, values)]
    if counts and {_ANSWERS.get(key or "") for key in keys} >= {YES, NO}:
        strays = [bool(key and key not in _ANSWERS and class_words(key)) for key in keys]
        if sum(compress(counts, strays)) <= _MOST_STRAYS * sum(counts):
            keys = [None if is_stray else key for key, is_stray in zip(keys, strays, strict=True)]
    answers = _ANSWERS if _are_answers({key for key in keys if key}) else _ENGLISH
    return [key and answers.get(key, key) for key in keys]


def class_positions(classes: Sequence[str], values: Sequence[Value]) -> list[int | None]:
    """For each value, which of the classes it spells, if any."""
    known = class_keys(classes)
    own = ["1" if key == YES else NO for key in known] if set(known) == {YES, NO} else classes
    together = class_keys([*own, *values])[len(own) :]
    alone = (class_keys([*own, value])[-1] for value in values)  # beside a stray word
    keys = (one if one in known else other for one, other in zip(together, alone, strict=True))
    return [known.index(key) if key in known else None for key in keys]


def class_of_interest(column: str, classes: Sequence[Value], shares: Sequence[float]) -> int:
    """Its position: yes, or else an event, or what the column's name says, or the rarest.

    A class that denies something, such as "Not remote", comes last.
    """
    keys = class_keys(classes)
    if YES in keys:
        return keys.index(YES)
    texts = [class_words(value) for value in classes]
    named = set(class_words(column).split())

    def interest(at: int) -> tuple[bool, bool, bool, float]:
        text = texts[at]
        is_named = bool(text) and named.issuperset(text.split())
        return not _NEGATION.search(text), bool(_EVENT.search(text)), is_named, -shares[at]

    return max(range(len(classes)), key=interest)


def class_words(value: Value) -> str:
    """`Not_Canceled` and `NotCanceled` are both "not canceled"."""
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", str(value))
    return " ".join(re.findall(r"[^\W\d_]+", spaced.lower()))


def _are_answers(texts: set[str]) -> bool:
    if "-1" in texts and ("0" in texts or "1" not in texts):  # it means no only as 1's opposite
        return False
    if all(len(text) == 1 and text.isalpha() for text in texts):  # T, F, N and Y are some code
        return any(texts <= pair for pair in _INITIALS)
    return texts <= _ANSWERS.keys()


def _folded(value: Value) -> str:
    text = " ".join(str(value).casefold().split())
    with suppress(ValueError):
        return f"{float(text) + 0:.15g}"  # no negative zero
    return text
