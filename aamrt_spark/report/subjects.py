"""Shorter ways to say a phrase, which leave no doubt about its column."""

import re
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import replace

from aamrt_spark.model.features import Feature
from aamrt_spark.model.fit import Fit
from aamrt_spark.model.scores import SCORE_SUFFIX
from aamrt_spark.report import phrases
from aamrt_spark.report.trade import in_log_words

# Words that say how a thing is measured, and not what it is.
_QUALIFIERS = {
    "total", "overall", "average", "avg", "mean", "estimated", "calculated", "annual", "yearly",
    "monthly", "weekly", "daily", "customer",
}  # fmt: skip
_MEASURES = {"level", "ratio", "index"}
_LINKS = {"of", "per", "in", "to", "on", "for", "by", "at"}
# Values that mean nothing without their column.
_VAGUE = {
    "other", "others", "none", "unknown", "missing", "blank", "null", "true", "false", "good",
    "poor", "fair", "high", "medium", "small", "large", "never", "always", "often", "sometimes",
    "rarely", "agree", "disagree", "neutral", "average", "normal", "first", "second", "third",
    "low", "big", "bad", "all",
}  # fmt: skip


class Subjects:
    """`shown` is the `fit` under its display names."""

    def __init__(self, fit: Fit, shown: Fit) -> None:
        self._fit, columns = fit, (*shown.columns, *shown.tree.scores)
        self._names = {f.name: f" {' '.join(phrases.words(f.name))}".lower() for f in columns}
        self._values = Counter(str(value).lower() for f in columns for value in f.categories)
        self._subjects: dict[str, list[str]] = {}

    def forms(self, feature: Feature, words: Callable[[Feature], str]) -> tuple[str, ...]:
        if feature.name not in self._subjects:
            self._subjects[feature.name] = [feature.name, *self._shorter(feature)]
        forms = [words(replace(feature, name=name)) for name in self._subjects[feature.name]]
        if self._fit.events:  # whose columns are short already
            return (in_log_words(forms[0], self._fit),)
        value = forms[0].removeprefix(f"{' '.join(phrases.words(feature.name))}: ")
        if value != forms[0] and self._speaks_for_itself(value.removeprefix("not ")):
            forms.append(value)
        return tuple(dict.fromkeys(forms))

    def is_mixed(self, feature: Feature) -> bool:
        """Whether it is a score that is named after one or two of its columns."""
        leading = feature.name.removesuffix(SCORE_SUFFIX).split(" & ")[0]
        return any(term.feature.name == leading for term in feature.terms)

    def _shorter(self, feature: Feature) -> Iterator[str]:
        """Until another column has the words that are left."""
        words, last = phrases.words(feature.name), {"score"} if feature.terms else _MEASURES
        while True:
            if words[1:] and re.fullmatch(r"[(\[].*[)\]]", words[-1]):  # a unit
                words = words[:-1]
            elif words[1:] and words[0] in _QUALIFIERS and words[1] not in _LINKS:
                words = words[1:]
            elif words[1:] and words[-1] in last and not self.is_mixed(feature):
                words = words[:-1]
            else:
                return
            left = f" {' '.join(words)}".lower()
            is_shared = any(
                left in own for name, own in self._names.items() if name != feature.name
            )
            # A score's columns share its word.
            if len(left) < 4 or words[-1] in _LINKS or (is_shared and not feature.terms):
                return
            yield " ".join(words)

    def _speaks_for_itself(self, value: str) -> bool:
        """As "Germany" does. No other column has it, and it is no code or grade."""
        is_word = re.match(r"[^\W\d_]{3}", value)
        return bool(is_word) and value.lower() not in _VAGUE and self._values[value.lower()] == 1
