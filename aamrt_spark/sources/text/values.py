"""What some of a column's values show as they are written, with no engine's help."""

import re
from collections import Counter
from collections.abc import Collection, Iterable
from decimal import Decimal

from aamrt_spark.model.features import FEW_VALUES
from aamrt_spark.sources.text.spellings import SPELLINGS
from aamrt_spark.sources.text.tallies import CODE, NO_VALUE_PATTERN, PATTERNS, UNREADABLE

_SPELLED = "|".join(spelling.pattern for spelling in SPELLINGS)
SHORT_LIST = 50  # with more values, 1.5 beside 1.50 is likelier a loosely written amount
_LONGEST = 80  # of any number or date
_WHOLE = "-?(?:0|[1-9][0-9]*)"
_DAY = "[0-9]{4}-[0-9]{2}-[0-9]{2}"
_AS_TYPES_WRITE = (
    f"(?=.{{1,16}}$){_WHOLE}[.][0-9]*[1-9]|{_WHOLE}",
    f"(?=.{{1,16}}$){_WHOLE}[.](?:[0-9]*[1-9]|0)",
    "(?i:true|false)",
    _DAY,
    f"{_DAY} [0-9]{{2}}:[0-9]{{2}}:[0-9]{{2}}",
)


def is_plainly_text(sample: Iterable[str], missing: Collection[str]) -> bool:
    """Whether these values show words, codes or a short list, so that no other row need be read."""
    counts = Counter(text.strip(" ") for text in sample)
    values = [v for v in counts if v not in missing and not re.fullmatch(NO_VALUE_PATTERN, v)]
    unspelled = [v for v in values if len(v) > _LONGEST or not re.fullmatch(_SPELLED, v)]
    n_values = sum(counts[v] for v in values)
    if unspelled and len(values) <= min(FEW_VALUES, n_values / 2):  # such as 1, 2 and 3+
        return True
    codes = {v for v in values if re.fullmatch(PATTERNS[CODE], v)}
    if codes and all(v.isdigit() or v in codes for v in values):
        return True
    words = [v for v in unspelled if not re.fullmatch(PATTERNS[UNREADABLE], v)]
    if len(words) == len(values):
        return bool(words)
    return len(words) > 1 and 2 * sum(counts[v] for v in words) > n_values


def looks_typed(sample: Collection[str], missing: Collection[str]) -> bool:
    """Whether these values are mostly numbers or dates, and no codes."""
    values = [text for text in sample if re.search("[0-9]", text)]
    return bool(values) and not is_plainly_text(sample, ["", *missing])


def keeps_spelling(texts: Collection[str]) -> bool:
    """Whether a type would give each of these back as it is written."""
    return any(all(re.fullmatch(pattern, text) for text in texts) for pattern in _AS_TYPES_WRITE)


def fraction_written_twice(texts: Iterable[str]) -> tuple[str, str] | None:
    """1 beside 1.0 is only loosely written."""
    return written_twice(text for text in texts if re.search("[.,][0-9]*[1-9]", text))


def written_twice(texts: Iterable[str]) -> tuple[str, str] | None:
    """Two that would be one number or one date, such as 1.1 and 1.10."""
    seen: dict[object, str] = {}
    for text in sorted(texts):
        value: object = text
        if re.fullmatch("[-+]?[0-9]+(?:[.][0-9]+|,[0-9]{1,2})?", text):
            value = Decimal(text.replace(",", "."))
        elif re.fullmatch("[0-9]+([-/.])[0-9]{1,2}\\1[0-9]+", text):
            value = tuple(map(int, re.findall("[0-9]+", text)))
        if (other := seen.setdefault(value, text)) != text:
            return other, text
    return None
