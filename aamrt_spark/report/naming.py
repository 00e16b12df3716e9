"""Suggested names: the few true phrases that best pick a cluster's rows out from all others.

A name is scored as a search for its cluster would be, by the harmonic mean of the share of the
cluster that it fits, and the cluster's share of all that it fits. A phrase that is true of nearly
everyone so gains nothing. Each phrase, and each word that is harder to read, has a price.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Container, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache
from itertools import combinations, count

import numpy as np

from aamrt_spark.model.clusters import cluster_nodes
from aamrt_spark.model.features import Feature
from aamrt_spark.model.fit import Fit
from aamrt_spark.model.tree import ROOT
from aamrt_spark.report import trade
from aamrt_spark.report.claims import Clusters
from aamrt_spark.report.display import display_name, displayed
from aamrt_spark.report.outcomes import outcomes_of
from aamrt_spark.report.subjects import Subjects
from aamrt_spark.report.traits import MOST
from aamrt_spark.report.words import node_test

LONGEST = 32  # characters, unless only a longer name can tell a cluster from the others
_MOST_PHRASES, _MOST_TRIED, _MOST_RIVALS = 3, 12, 64
_PRICE_OF_A_PHRASE = 0.03
_PRICE_OF_SHORTENING = 0.01
_PRICE_OF_A_MIX_UP = 0.8  # if all of some other cluster fits the name too
_PRICE_OUTSIDE_THE_RULE = 0.12  # such a column also tends to repeat what a tested one says
_PRICE_OF_A_MIXED_SCORE = 0.15  # one named after some of its columns, which say it better
_PRICE_OF_LENGTH, _PRICE_OF_A_CHARACTER = 0.75, 0.012
_PRICE_OF_THE_REST = 0.75  # a name for most of the rows, if others fit all that is true of it
_SMALL = 0.02  # of the rows: a mix-up with a smaller cluster matters less


@dataclass(frozen=True, eq=False)
class _Phrase:
    """`forms` run from the fullest to the shortest. A name has one phrase of each `topic`."""

    column: str
    topic: str
    forms: tuple[str, ...]
    shares: np.ndarray
    price: float = 0.0
    rank: int = 0  # its place in a name
    is_tested: bool = False

    def text(self, steps: int) -> str:
        return self.forms[min(steps, len(self.forms) - 1)]


@dataclass(frozen=True)
class _Name:
    score: float
    phrases: tuple[_Phrase, ...]
    steps: int = 0  # of shortening

    @property
    def text(self) -> str:
        return ", ".join(phrase.text(self.steps) for phrase in self.phrases) or "mixed"

    @property
    def key(self) -> frozenset[str]:
        return frozenset(phrase.forms[0] for phrase in self.phrases)


def suggested_names(fit: Fit, taken: Container[str] = ()) -> tuple[str, ...]:
    """One per cluster. They differ from each other, and from those `taken`."""
    if fit.tree.n_clusters == 1:
        texts = [node_test(fit, ROOT)]
    else:
        texts = _texts(_choose(fit, taken), taken)
    names: dict[str, None] = {}
    for text in texts:  # only clusters of many small rules can still be alike
        candidates = (text + (f", group {n}" if n > 1 else "") for n in count(1))
        names[next(name for name in candidates if name not in names and name not in taken)] = None
    return tuple(names)


def named_columns(fit: Fit) -> list[list[str]]:
    """For each cluster, the columns that its suggested name speaks of."""
    if fit.tree.n_clusters == 1:
        return [[]]
    return [[p.column for p in name.phrases if p.column] for name in _choose(fit, ())]


def is_true(fit: Fit, names: Mapping[int, str]) -> dict[int, bool]:
    """For some clusters by id, whether a name holds only phrases that are true of most rows.

    That asks less than a new name must meet, so that a name does not come and go by chance.
    """
    if fit.tree.n_clusters == 1 or not names:
        return {cluster: name == node_test(fit, ROOT) for cluster, name in names.items()}
    options = _options(fit, Clusters(displayed(fit), is_kept=True))
    sayable = {
        cluster: {piece for phrase in own for form in phrase.forms for piece in form.split(", ")}
        for cluster, own in zip(fit.tree.cluster_ids, options, strict=True)
    }
    return {cluster: {*name.split(", ")} <= sayable[cluster] for cluster, name in names.items()}


def _choose(fit: Fit, taken: Container[str]) -> list[_Name]:
    """Of two clusters that would have one name, the one that it fits better gets it."""
    clusters = Clusters(displayed(fit))
    # A log has short words for everything, so its names never need to be long.
    length = _PRICE_OF_LENGTH * (3 if fit.events else 1)
    options = enumerate(_options(fit, clusters))
    ranked = [_ranked(at, own, clusters.sizes, length) for at, own in options]
    chosen, used = {}, set[frozenset[str]]()
    for at in sorted(range(len(ranked)), key=lambda at: -round(ranked[at][0].score, 9)):
        free = (name for name in ranked[at] if name.key not in used and name.text not in taken)
        chosen[at] = next(free, ranked[at][0])
        used.add(chosen[at].key)
    return [chosen[at] for at in range(len(ranked))]


def _texts(names: Sequence[_Name], taken: Container[str]) -> list[str]:
    """A column that one name had to shorten is short in all, so that they compare."""
    most = defaultdict[str, int](int)
    for name in names:
        for phrase in name.phrases:
            most[phrase.column] = max(most[phrase.column], name.steps)
    alike = [", ".join(p.text(most[p.column]) for p in name.phrases) for name in names]
    counts = Counter(alike)
    return [
        text if text and counts[text] == 1 and text not in taken else name.text
        for text, name in zip(alike, names, strict=True)
    ]


def _options(fit: Fit, clusters: Clusters) -> list[list[_Phrase]]:
    """For each cluster, the phrases that are true of it."""
    shown, subjects = clusters.fit, Subjects(fit, clusters.fit)
    options = [list(own) for own in _leads(fit, clusters)]
    for claim in clusters.claims():
        column, forms = claim.feature.name, subjects.forms(claim.feature, claim.words)
        price = claim.price + _PRICE_OF_A_MIXED_SCORE * subjects.is_mixed(claim.feature)
        for at in np.flatnonzero(claim.true_of):
            tests = clusters.tests[clusters.main_leaves[at]]
            ranks = [i for i, test in enumerate(tests.values()) if column in _reads(test.feature)]
            rank = next(iter(ranks), len(shown.tree.tested))
            own = price + _PRICE_OUTSIDE_THE_RULE * ((not ranks) + (column not in tests)) / 2
            # Of a column that a trade's word speaks of, only its rule's bounds can say more.
            topic = f"bounds of {column}" if fit.events and re.search(r"\d", forms[0]) else column
            options[at].append(
                _Phrase(column, topic, forms, claim.shares, own, rank, column in tests)
            )
    is_most = clusters.sizes > (MOST - clusters.slack) * clusters.sizes.sum()
    rest = _Phrase("", "", ("the rest",), is_most * 1.0, _PRICE_OF_THE_REST, is_tested=True)
    for at in np.flatnonzero(is_most):
        options[at].append(rest)
    return options


def _reads(feature: Feature) -> list[str]:
    return [feature.name, *(term.feature.name for term in feature.terms)]


def _leads(fit: Fit, clusters: Clusters) -> Iterator[list[_Phrase]]:
    """What a name begins with: the rates that its tree predicts, or else the trade's words."""
    ids, shown = fit.tree.cluster_ids, clusters.fit
    if outcomes := outcomes_of(shown):
        for node in cluster_nodes(shown.tree, shown.targets):
            yield [
                _Phrase(o.column, o.column, (o.phrase(node),), np.ones(len(ids)), -1.0, -1, True)
                for o in outcomes
                if not o.is_hidden(node)
            ]
        return
    every = [trade.trade_words(fit, cluster, bool(clusters.slack)) for cluster in ids]
    for words in every:
        phrases = []
        for rank, word in enumerate(words, -len(words)):
            column = display_name(fit, word.column)
            shares = np.array([float(word in own) for own in every])
            phrases.append(_Phrase(column, column, (word.text,), shares, -word.worth, rank, True))
        yield phrases


def _ranked(
    at: int, options: list[_Phrase], sizes: np.ndarray, price_of_length: float
) -> list[_Name]:
    """The names that a cluster could have, the best first."""
    if not options:
        return [_Name(0.0, ())]
    shares = np.array([phrase.shares for phrase in options]).clip(1e-6, 1)
    prices = _PRICE_OF_A_PHRASE + np.array([phrase.price for phrase in options])
    small = _SMALL * sizes.sum()

    def fit_of(fitting: np.ndarray, own: int, sizes: np.ndarray) -> np.ndarray:
        found = 2 * sizes[own] * fitting[:, own] / (sizes[own] + fitting @ sizes + 1e-300)
        mix_ups = np.delete(fitting**2 * (sizes / small).clip(max=1), own, axis=1)
        return found - _PRICE_OF_A_MIX_UP * mix_ups.max(axis=1)

    # A test of the rule may say little by itself, and much beside the others.
    alone = fit_of(shares, at, sizes) - prices + [phrase.is_tested / 2 for phrase in options]
    best = np.argsort(-alone.round(9), kind="stable")
    tried = sorted(best[:_MOST_TRIED], key=lambda i: options[i].rank)
    rivals = np.argsort(-sizes * shares[tried].sum(axis=0), kind="stable")[:_MOST_RIVALS]
    rivals = np.array([at, *rivals[rivals != at]])
    sets = _subsets(len(tried))
    # Columns are taken to be independent within a cluster.
    fitting = np.exp(sets @ np.log(shares[np.ix_(tried, rivals)]))
    scores = fit_of(fitting, 0, sizes[rivals]) - sets @ prices[tried]
    names = []
    for chosen, score in zip(sets, scores.tolist(), strict=True):
        phrases = tuple(options[i] for i, is_in in zip(tried, chosen, strict=True) if is_in)
        topics = {phrase.topic for phrase in phrases}
        if len(topics) == len(phrases) and ("" not in topics or len(topics) == 1):
            names.append(_shortened(phrases, score, price_of_length))
    return sorted(names, key=lambda name: -round(name.score, 9))


@cache
def _subsets(n: int) -> np.ndarray:
    """(subsets, n), of 0 and 1."""
    every = (c for size in range(1, _MOST_PHRASES + 1) for c in combinations(range(n), size))
    return np.array([np.bincount(chosen, minlength=n) for chosen in every], float)


def _shortened(phrases: tuple[_Phrase, ...], score: float, price_of_length: float) -> _Name:
    """By as few steps as it takes to fit."""
    for steps in range(max(len(phrase.forms) for phrase in phrases)):
        name = _Name(score - _PRICE_OF_SHORTENING * steps, phrases, steps)
        if (excess := len(name.text) - LONGEST) <= 0:
            return name
    return replace(name, score=name.score - price_of_length - _PRICE_OF_A_CHARACTER * excess)
