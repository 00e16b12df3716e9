"""Names for the segments of an event log: the trade's words, and what else tells them apart."""

import re
from collections.abc import Container, Mapping, Sequence
from itertools import combinations

from aamrt_spark.model.events import SPEND
from aamrt_spark.model.fit import Fit
from aamrt_spark.report.display import display_name, share_names
from aamrt_spark.report.phrases import Phrase, joined, words
from aamrt_spark.report.trade import STATES, trade_words, typical

_LONGEST = 32
_MOST_PHRASES, _MOST_TRIED = 3, 10
# Where all joined years ago, nobody's tenure is short.
_PLAINER = {
    "^(very |fairly )?short tenure$": "joined later",
    "^(very |fairly )?long tenure$": "joined earlier",
    "^no recency days$": "just ordered",
    "^moderate (recency|tenure) days$": r"moderate \1",
    r"^(recency|tenure) days (.*\d)$": r"\1 \2 days",
}


def in_log_words(text: str, fit: Fit) -> str:
    """A phrase about a log's feature. It has lowered the case of a share's category, too."""
    for name in sorted(share_names(fit).values(), key=len, reverse=True):
        if name.isprintable() and (spelled := " ".join(words(name))) in text:
            return text.replace(spelled, name)
    for pattern, plainer in _PLAINER.items():
        text = re.sub(pattern, plainer, text)
    return text


def short_names(
    fit: Fit,
    traits: Mapping[int, Sequence[Phrase]],
    fitting: Mapping[str, set[int]],
    taken: Container[str],
) -> list[list[Phrase]]:
    """`traits` are each cluster's, the best first. `fitting` has the clusters that a text fits."""
    names: dict[int, list[Phrase]] = {}
    used: set[str] = set()
    # Of two that could be "loyal, big spenders", the one that spends more is.
    for cluster in sorted(traits, key=lambda c: -(typical(fit, fit.tree.members[c], SPEND) or 0)):
        ranked = _ranked(fit, cluster, traits[cluster], fitting)
        free = (name for name in ranked if joined(name) not in used and joined(name) not in taken)
        names[cluster] = next(free, [])
        used.add(joined(names[cluster]))
    return [names[cluster] for cluster in traits]


def _ranked(
    fit: Fit, cluster: int, traits: Sequence[Phrase], fitting: Mapping[str, set[int]]
) -> list[list[Phrase]]:
    """With the most of the trade's words first, and then those that fit the fewest clusters."""
    trade = [Phrase(display_name(fit, name), word) for name, word in trade_words(fit, cluster)]
    state = [phrase for phrase in trade if phrase.text in STATES][:1]
    others = [phrase for phrase in trade if phrase.text not in STATES]
    wanted = [*state, *(phrase for phrase in others if phrase.text != "repeat")]
    # Of a column that a word speaks of, only its rule's bounds can say more.
    said = {phrase.column for phrase in wanted}
    more = (p for p in traits if p.column not in said or re.search(r"\d", p.text))
    every = [*state, *others, *(phrase for phrase in more if len(phrase.text) <= _LONGEST)]

    def n_alike(name: list[Phrase]) -> int:
        return len(set.intersection(*(fitting.get(p.text, set()) for p in name)) - {cluster})

    def rank(name: list[Phrase]) -> tuple[int, ...]:
        lacks = [phrase not in name for phrase in wanted]
        # A trade's word takes only what tells it from others, but one trait alone says too little.
        own = [phrase for phrase in name if phrase in wanted]
        is_padded = bool(own) and own != name and n_alike(own) == n_alike(name)
        length = abs(len(name) - (1 if own else 2))
        return *lacks[:1], is_padded, *lacks[1:], n_alike(name), length

    names = (
        list(name)
        for n in range(1, _MOST_PHRASES + 1)
        for name in combinations(every[:_MOST_TRIED], n)
        if len({p.text if p in wanted else p.column for p in name}) == n
        and len(joined(name)) <= _LONGEST
    )
    return sorted(names, key=rank)
