"""The order of answers, from their labels: "Strongly agree", "4 - Agree", "3 stars" or "18-24".

A worded answer is a pole (agree, high, often), times an intensifier, and perhaps negated. Any
adjective can be the pole, so few need listing.
"""

import math
import re
from collections.abc import Collection, Iterable, Mapping
from itertools import accumulate, pairwise
from typing import NamedTuple

Places = dict[str, float]  # of each label on its scale


def _by_word(values: Mapping[float, str]) -> dict[str, float]:
    return {word: value for value, words in values.items() for word in words.split()}


_POLES = _by_word({
    -3: "never none xxs",
    -2: "terrible awful tiny xs worst",
    -1: "bad below difficult hard less low lower negative oppose poor rarely s seldom small worse",
    -0.3: "occasionally",
    0: "average fair half m maybe med medium mid middle might moderate neither neutral normal ok "
    "okay same sometimes undecided",
    1: "above better big easy favor favour frequently good high higher l large more often positive "
    "regularly support",
    1.8: "great most usually",
    2: "best excellent huge xl",
    3: "always critical essential outstanding xxl",
    4: "xxxl",
})  # fmt: skip
_INTENSIFIERS = _by_word({
    0.4: "bit little possibly slightly",
    0.6: "fairly mildly partly rather somewhat tend",
    0.7: "moderately",
    0.8: "almost mostly probably quite",
    1.5: "extra highly lot much so strongly too very x",
    1.9: "absolutely completely definitely entirely extremely fully totally xx",
})  # fmt: skip
_FILLERS = {"a", "about", "all", "at", "of", "the", "time", "to", "yes"}
_A_YEAR = _by_word({
    1: "year yearly annually", 4: "quarter quarterly", 12: "month monthly", 26: "fortnightly",
    52: "week weekly", 365: "day daily",
})  # fmt: skip
_TIMES = _by_word({0.5: "less", 1: "once every", 2: "twice more", 3: "few several times"})
_NO_ANSWER = re.compile(
    r"(\d+ ?)?((i )?(do ?n.?t|do not|can ?t|cannot) (know|say)|dk|not sure|unsure|n ?a|unknown"
    r"|no (opinion|answer|response)|not (applicable|answered|stated)|does ?n.?t apply|refused"
    r"|(i |id )?(prefer|rather) not( to)? (say|answer)|declined|missing|skipped| |or)*"
)
_NUMBER = r"(\d{1,3}(?:,\d{3})+|\d+(?:\.\d+)?)(k\b|st\b|nd\b|rd\b|th\b|(?![a-z\d]))"
_UNDER = re.compile(r"<=?|≤|\b(under|less|fewer|below|up|younger)\b")
_OVER = re.compile(r">=?|≥|\+|\b(over|more|greater|above|older|plus|least|(?<=and )up)\b")
_NUMBERED = re.compile(r"[(\[]?(-?\d+)\b[-\u2013.:=)\] ]*(\D*)|(\D+?) *[(\[](-?\d+)[)\]]")


def words_in(label: str) -> list[str]:
    parted = re.sub("(?<=[a-z]{2})(?=[A-Z][a-z])|(?i:(?<=not)(?=very))", " ", label)
    return re.findall(r"[^\W_]+", re.sub("['\u2019]", "", parted.casefold()))


def is_no_answer(label: str) -> bool:
    text = " ".join(words_in(label))
    return len(text) < 60 and not text.isdigit() and bool(_NO_ANSWER.fullmatch(text))


def places_of(labels: Collection[str]) -> Places | None:
    """None unless they lie on one scale. A step that no label takes is left open."""
    return _by_ranges(labels) or _by_numbers(labels) or _by_words(labels)


def is_in_plain_words(label: str, others: Iterable[str]) -> bool:
    """Whether it has only numbers, the words of scales, and those of the other labels."""
    known = {*_POLES, *_INTENSIFIERS, *_FILLERS, "no", "nor", "not", "or", "than"}
    known.update(_stem(word) for other in others for word in words_in(other))
    words = words_in(_OVER.sub("", _UNDER.sub("", label.casefold())))
    return all(word in known or _stem(word) in known or word[0].isdigit() for word in words)


def _stem(word: str) -> str:
    return re.sub("^(dis|un|non)(?=...)|(?<=..)s$", "", word)


class _Answer(NamedTuple):
    value: float
    pole: float | None  # if it is a listed one
    subject: tuple[str, ...]  # its other words


def _answer(label: str, vocabulary: Collection[str]) -> _Answer:
    words = " ".join(words_in(label)).replace("quite a bit", "quite a lot").split()
    if words and words[-1] in _A_YEAR and set(words[:-1]) <= {*_TIMES, "a", "per", "than"}:
        rate = _A_YEAR[words[-1]] * next((_TIMES[w] for w in words if w in _TIMES), 1)
        return _Answer(math.log10(rate) - 0.65, rate, ())  # from after "rarely" to before "always"
    if words[:1] in (["neither"], ["might"]):
        return _Answer(0, 0, ())
    sign, strength, pole, subject = 1, 1.0, None, []
    is_slight = not {"little", "slightly"}.isdisjoint(words)  # and "very little" is less still
    for word in words:
        if word in ("no", "not"):
            sign = -sign
        elif word in _INTENSIFIERS:  # "not very" is milder than "not"
            is_less = words[0] == "not" or (_INTENSIFIERS[word] > 1 and is_slight)
            strength *= _INTENSIFIERS[word] ** (-1 if is_less else 1)
        elif word in _POLES:
            pole = pole or _POLES[word]
        elif word not in _FILLERS:
            is_opposite = word[:2] in ("in", "im", "ir") and word[2:] in vocabulary
            stem = word[2:] if is_opposite else re.sub("^(dis|un)(?=...)", "", word)
            sign *= 1 if stem == word else -1
            subject.append(stem)
    strength *= 3 if "at all" in " ".join(words) else 1
    return _Answer(sign * strength * (1 if pole is None else pole), pole, tuple(subject))


def _by_words(labels: Collection[str]) -> Places | None:
    vocabulary = {word for label in labels for word in words_in(label)}
    answers = {label: _answer(label, vocabulary) for label in labels}
    poles = {answer.pole for answer in answers.values() if answer.pole}
    values = {answer.value for answer in answers.values()}
    wordings = {"".join(words_in(label)) if a.value else "" for label, a in answers.items()}
    is_mixed = poles & {-1, 1} and any(a.subject and a.pole is None for a in answers.values())
    if is_mixed or len({a.subject for a in answers.values()} - {()}) > 1:
        return None
    if len(wordings) > len(values):  # two answers would have one place
        return None
    below, above = ({sign * v for v in values if sign * v > 0} for sign in (-1, 1))
    is_bipolar = poles <= {-1, 1} and vocabulary.isdisjoint(("no", "not"))
    if is_bipolar and (below < above or above < below):  # one side shows the other's steps
        values |= {-value for value in values}
    return {label: sorted(values).index(answer.value) for label, answer in answers.items()}


def _by_numbers(labels: Collection[str]) -> Places | None:
    """Any list may be numbered, so its words must be in order too, or stand only at its ends."""
    numbers, texts = dict[str, float](), {}
    for label in labels:
        if not (found := _NUMBERED.fullmatch(label.strip())):
            return None
        numbers[label], texts[label] = int(found[1] or found[4]), found[2] or found[3]
    worded = sorted(filter(texts.__getitem__, labels), key=numbers.__getitem__)
    if places := _by_words([texts[label] for label in worded]):
        order = [places[texts[label]] for label in worded]
        if order == sorted(order):
            return numbers
        if order == sorted(order, reverse=True):  # so that "high" means agreeing
            return {label: -number for label, number in numbers.items()}
    ends = sorted(numbers[label] for label in worded)
    has_anchors = labels and ends == [min(numbers.values()), max(numbers.values())]
    return numbers if has_anchors and len(worded) < len(labels) else None


class _Range(NamedTuple):
    low: float
    high: float
    unit: tuple[str, ...]


def _range(label: str) -> _Range | None:
    text = "0" if words_in(label) == ["none"] else label.casefold().strip()
    found, rest = re.findall(_NUMBER, text), re.sub(_NUMBER, " ", text)
    if not 1 <= len(found) <= 2 or re.search(r"\d|^-", rest):
        return None
    numbers = [float(digits.replace(",", "")) * (1000 if k == "k" else 1) for digits, k in found]
    low, high = numbers[0], numbers[-1]
    if found[1:]:
        low *= 1000 if found[1][1] == "k" and low * 1000 < high else 1  # 30-60k
        if low >= high or not re.search(r"[-\u2013\u2014]|\b(to|and)\b", rest):
            return None
    elif _OVER.search(rest):
        high = math.inf
    elif _UNDER.search(rest):
        low = -math.inf
    elif text[0].isalpha():  # "Plan 2" is a name
        return None
    words = words_in(_UNDER.sub("", _OVER.sub("", rest)))
    unit = (_stem(w) for w in words if w not in ("and", "at", "between", "or", "than", "to"))
    return _Range(low, high, tuple(unit))


def _by_ranges(labels: Collection[str]) -> Places | None:
    ranges = {label: found for label in labels if (found := _range(label))}
    units = {each.unit for each in ranges.values()} - {()}
    spans = sorted({each[:2] for each in ranges.values()})
    if len(ranges) < len(labels) or len(units) > 1:
        return None
    if any(a[1] > b[0] for a, b in pairwise(spans)):
        return None
    if all(low == high for low, high in spans):
        return {label: each.low for label, each in ranges.items()}
    skips = (b[0] - a[1] > max(1, min(a[1] - a[0], b[1] - b[0]) / 2) for a, b in pairwise(spans))
    places = dict(zip(spans, accumulate((1 + skip for skip in skips), initial=0), strict=True))
    return {label: places[each[:2]] for label, each in ranges.items()}
