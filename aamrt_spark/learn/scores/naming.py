"""A found score's name: the word that its columns share, or else its leading columns."""

import re
from collections import Counter
from collections.abc import Collection, Sequence
from itertools import chain, count, pairwise

from aamrt_spark.model.scores import SCORE_SUFFIX
from aamrt_spark.report.words import words_of

_MOST = 0.6
_LONGEST = 24  # letters, for two columns' names


def name_for(own: Sequence[str], columns: Sequence[str], taken: Collection[str]) -> str:
    """`own` are the score's columns, the most telling first. `taken` names are in lower case."""
    pairs = (pair if len(pair := f"{a} & {b}") <= _LONGEST else a for a, b in pairwise(own))
    stems = filter(None, [" & ".join(_shared_words(own, columns)), *pairs])
    names = (stem + SCORE_SUFFIX for stem in chain(stems, (f"{own[0]} {n}" for n in count(2))))
    return next(name for name in names if name.casefold() not in taken)


def _shared_words(own: Sequence[str], columns: Sequence[str]) -> list[str]:
    """One or two that most of its columns have, each of which few other columns have."""
    words = {name: re.findall(r"[^\W\d_]+", " ".join(words_of(name))) for name in columns}
    everywhere = Counter(word for name in columns for word in set(words[name]))
    chosen, rest = list[str](), list(own)
    while len(chosen) < 2 and len(rest) > (1 - _MOST) * len(own):
        counts = Counter(word for name in rest for word in dict.fromkeys(words[name]))
        telling = [w for w, n in counts.items() if n >= max(2, _MOST * everywhere[w])]
        if not telling:
            return []
        chosen.append(max(telling, key=lambda word: (counts[word], len(word))))
        rest = [name for name in rest if chosen[-1] not in words[name]]
    return chosen if len(rest) <= (1 - _MOST) * len(own) else []
