"""Suggested names, such as "high balance, few purchases". Each phrase is true of most rows."""

from collections import Counter, defaultdict
from collections.abc import Container, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import compress, count, groupby, product

import numpy as np

from aamrt_spark.model.clusters import cluster_nodes
from aamrt_spark.model.features import NUMBER_TYPES, TIME_TYPES, Feature
from aamrt_spark.model.fit import Fit
from aamrt_spark.model.rules import Among, Between, Condition, IsMissing, standalone_rule
from aamrt_spark.model.tree import ROOT, ThresholdSplit
from aamrt_spark.report import phrases
from aamrt_spark.report.display import displayed
from aamrt_spark.report.outcomes import outcomes_of
from aamrt_spark.report.phrases import Phrase, joined
from aamrt_spark.report.short_names import in_log_words, short_names
from aamrt_spark.report.trade import trade_words
from aamrt_spark.report.traits import MOST, Trait, traits_of_fit
from aamrt_spark.report.words import node_test, stated_positively

_MIN_CONTRAST = 0.6  # standard deviations from the other clusters
_EXTREME = 3.0
_MIN_TESTED_CONTRAST = 0.2  # for a column that defines the cluster
_BESIDE_THE_BEST = 0.15  # of the strongest one's contrast
_CLEAR_MAJORITY = 0.7
_ONE_SIDED = 0.6
_NEARLY_ALL = 0.9
_MOST_FROM_THE_RULE = 3
_USUAL_PHRASES = 2
_FEW_CATEGORIES = 3


@dataclass(frozen=True)
class _Options:
    """For one cluster: its usual name, phrases that may be added, and its rule spelled out."""

    usual: list[Phrase]
    spare: list[Phrase]
    exact: list[Phrase]


def suggested_names(fit: Fit, taken: Container[str] = ()) -> tuple[str, ...]:
    """One per cluster. They differ from each other, and from those `taken`."""
    names: list[str] = []
    for chosen in _choose(fit, taken):
        # Only clusters of many small rules can still be alike.
        candidates = (joined(chosen) + (f", group {n}" if n > 1 else "") for n in count(1))
        names.append(next(name for name in candidates if name not in names and name not in taken))
    return tuple(names)


def named_columns(fit: Fit) -> list[list[str]]:
    """For each cluster, the columns that its suggested name speaks of."""
    return [[phrase.column for phrase in chosen] for chosen in _choose(fit, ())]


def is_true(fit: Fit, names: Mapping[int, str]) -> dict[int, bool]:
    """For some clusters by id, whether a name holds only phrases that are true of most rows.

    That asks less than a new name must meet, so that a name does not come and go by chance.
    """
    if fit.tree.n_clusters == 1:
        return {cluster: name == node_test(fit, ROOT) for cluster, name in names.items()}
    clusters = dict(zip(fit.tree.cluster_ids, _clusters(fit, MOST), strict=True))

    def pieces(texts: Iterable[str]) -> set[str]:
        return {piece for text in texts for piece in text.split(", ")}

    return {c: pieces([name]) <= pieces(_truths(fit, c, clusters[c])) for c, name in names.items()}


def _truths(fit: Fit, cluster: int, own: "_Cluster") -> Iterator[str]:
    for text in own.true_phrases():
        yield from (text, in_log_words(text, fit)) if fit.events else (text,)
    yield from (word for _, word in trade_words(fit, cluster, is_kept=True))


def _clusters(fit: Fit, one_sided: float = _ONE_SIDED) -> list["_Cluster"]:
    fit = displayed(fit)
    by_column = {f.name: list(same) for f, same in groupby(traits_of_fit(fit), lambda t: t.feature)}
    nodes, outcomes = cluster_nodes(fit.tree, fit.targets), outcomes_of(fit)
    return [
        _Cluster(
            fit,
            by_column,
            at,
            node.size,
            [Phrase(o.column, o.phrase(node)) for o in outcomes if not o.is_hidden(node)],
            one_sided,
        )
        for at, node in enumerate(nodes)
    ]


def _choose(fit: Fit, taken: Container[str]) -> list[list[Phrase]]:
    """Clusters whose names would be alike get one more phrase, or else their rules."""
    if fit.tree.n_clusters == 1:
        return [[Phrase("", node_test(fit, ROOT))]]
    if fit.events and not fit.predicted:
        return _choose_for_log(fit, taken)
    options = [cluster.options() for cluster in _clusters(fit)]

    def key(chosen: Sequence[Phrase]) -> frozenset[str]:
        return frozenset(phrase.text for phrase in chosen)

    said = Counter((key(o.usual), phrase.text) for o in options for phrase in o.spare)
    longer = [
        [*o.usual, *[p for p in o.spare if said[key(o.usual), p.text] == 1][:1]] for o in options
    ]
    names = [o.usual for o in options]
    exact = [o.exact or o.usual for o in options]
    for others in (longer, exact):
        counts = Counter(map(key, names))
        names = [
            other if counts[key(name)] > 1 or joined(name) in taken else name
            for name, other in zip(names, others, strict=True)
        ]
    return names


def _choose_for_log(fit: Fit, taken: Container[str]) -> list[list[Phrase]]:
    traits, fitting = {}, defaultdict[str, set[int]](set)
    for cluster, own in zip(fit.tree.cluster_ids, _clusters(fit), strict=True):
        options = own.options()
        every = dict.fromkeys([*options.usual, *options.spare, *options.exact])
        traits[cluster] = [replace(p, text=in_log_words(p.text, fit)) for p in every]
        for text in _truths(fit, cluster, own):
            fitting[text].add(cluster)
        for text, others in own.within_bounds():
            fitting[in_log_words(text, fit)].update(others)
    return short_names(fit, traits, fitting, taken)


class _Cluster:
    def __init__(
        self,
        fit: Fit,
        by_column: Mapping[str, list[Trait]],
        position: int,
        size: float,
        rates: list[Phrase],
        one_sided: float,
    ) -> None:
        tree, self._rates, self._one_sided = fit.tree, rates, one_sided
        self._fit, self._by_column, self._position, self._size = fit, by_column, position, size
        self._targets = fit.target_positions
        self._leaves = tree.members[tree.cluster_ids[position]]
        self._main = max(self._leaves, key=lambda leaf: tree.nodes[leaf].size)
        self._tests = {c.feature.name: c for c in standalone_rule(tree, self._main).conditions}
        # A large cluster is near the mean of all rows because it dominates that mean.
        self._of_others = max(1 - size / tree.nodes[ROOT].size, 1e-9)

    def options(self) -> _Options:
        exact = [phrase for test in self._tests.values() if (phrase := self._exact(test))]
        if self._rates:
            usual = [*self._rates, *exact[-_USUAL_PHRASES:]]
            return _Options(usual, exact[:-_USUAL_PHRASES], [*self._rates, *exact])
        found = [phrase for name in self._by_column if (phrase := self._phrase(name))]
        found += self._of_scores()
        found.sort(key=lambda phrase: -round(phrase.strength, 6))
        tested = [phrase for phrase in found if phrase.column in self._tests]
        usual = tested[:_MOST_FROM_THE_RULE]
        if len(self._tests) > _MOST_FROM_THE_RULE:  # a theme's rows need not deny the others
            usual = [p for p in usual if p.strength >= _BESIDE_THE_BEST * tested[0].strength]
        others = list(_new_subjects(usual, [p for p in found if p.column not in self._tests]))
        weak = [p for p in exact if p.column not in {phrase.column for phrase in tested}]
        # The last test tells a leaf from its sibling, so it is always worth saying.
        last = self._fit.tree.splits[self._main // 2].feature.name
        if isinstance(self._tests[last], Between) and last not in {p.column for p in usual}:
            of_last = [phrase for phrase in (*tested, *weak) if phrase.column == last]
            usual = usual[: _MOST_FROM_THE_RULE - len(of_last)] + of_last
        usual.sort(key=lambda phrase: [*self._tests].index(phrase.column))
        n_more = max(0, _USUAL_PHRASES - len(usual))
        usual = usual + others[:n_more] or exact[:_MOST_FROM_THE_RULE]
        spare = [*tested, *others[n_more:], *weak]
        return _Options(usual, [phrase for phrase in spare if phrase not in usual], exact)

    def true_phrases(self) -> Iterator[str]:
        """All that could be said. "High" covers "very high" and "fairly high"."""
        yield from (phrase.text for phrase in (*self._rates, *self._of_scores()))
        yield from (phrase.text for test in self._tests.values() if (phrase := self._exact(test)))
        for column, traits in self._by_column.items():
            test = self._tests.get(column)
            for trait, own in product(
                traits, {None, test if test and self._holds_for_most(test) else None}
            ):
                strength, text = self._describe(trait, own)
                if strength / self._of_others >= _MIN_TESTED_CONTRAST / 2:
                    yield from (text, text.removeprefix("very ").removeprefix("fairly "))

    def within_bounds(self) -> Iterator[tuple[str, Iterable[int]]]:
        """Each range in its rule, with the clusters whose typical value lies there."""
        for column, test in self._tests.items():
            is_number = test.feature.type in NUMBER_TYPES and column in self._by_column
            if isinstance(test, Between) and is_number:
                values = self._by_column[column][0].values
                above, at_most = np.array([test.above, test.at_most], float)  # NaN for no bound
                is_within = ~((values <= above) | (values > at_most))
                yield phrases.bounds(test), compress(self._fit.tree.cluster_ids, is_within)

    def _holds_for_most(self, test: Condition) -> bool:
        """Whether most of the cluster's rows pass its main rule's test, and have a value."""
        fit, node = self._fit, self._fit.tree.nodes[self._main]
        lets_in_missing = (
            test.negated if isinstance(test, Among) else getattr(test, "or_missing", 0)
        )
        position = self._targets.get(test.feature.name)
        if node.size < _CLEAR_MAJORITY * self._size:  # the other rules may say the opposite
            return False
        if lets_in_missing and position is not None:
            return node.present[position] > MOST * self._size
        lacking = fit.missing_shares.get(test.feature.name, 0) * fit.tree.nodes[ROOT].size
        return node.size - bool(lets_in_missing) * lacking > MOST * self._size

    def _exact(self, test: Condition) -> Phrase | None:
        feature = test.feature
        if not self._holds_for_most(test):
            return None
        if not self._fit.missing_shares.get(feature.name):
            test = stated_positively(self._fit, self._main, test)
        if isinstance(test, IsMissing):
            return Phrase(feature.name, phrases.missing(feature))
        if isinstance(test, Between):
            return Phrase(feature.name, phrases.bounds(test))
        if len(test.categories) == 1 and not test.negated:
            return Phrase(feature.name, phrases.category(feature, test.categories[0]))
        return Phrase(feature.name, phrases.categories(feature, test.categories, test.negated))

    def _phrase(self, column: str) -> Phrase | None:
        """The column's most distinctive phrase, unless none says much."""
        traits, test = self._by_column[column], self._tests.get(column)
        test = test if test and self._holds_for_most(test) else None
        strength, text = max(self._describe(trait, test) for trait in traits)
        if strength / self._of_others >= (_MIN_TESTED_CONTRAST if test else _MIN_CONTRAST):
            return Phrase(column, text, strength / self._of_others)
        if isinstance(test, Among) and not test.negated and len(test.categories) <= _FEW_CATEGORIES:
            exact = self._exact(test)
            is_telling = len(test.categories) == 1 or len(traits) > 2 * _FEW_CATEGORIES
            return replace(exact, strength=_MIN_CONTRAST) if exact and is_telling else None
        return None

    def _describe(self, trait: Trait, test: Condition | None) -> tuple[float, str]:
        """The standardised difference from all rows, 0 if the phrase would mislead."""
        feature, at = trait.feature, self._position
        contrast, value, present = float(trait.contrasts[at]), trait.values[at], trait.present[at]
        if trait.statistic == "missing":
            return contrast * (value > MOST), phrases.missing(feature)
        if not trait.describes(at):
            return 0.0, ""
        if trait.category is not None:
            holds = value * present > (_NEARLY_ALL if test else _CLEAR_MAJORITY)
            return contrast * holds, phrases.category(feature, trait.category)
        if trait.is_clock:
            exact = self._exact(test) if test else None
            text = exact.text if exact else phrases.around(feature, trait.value(value))
            if feature.name in self._tests:
                return max(abs(contrast), _MIN_CONTRAST), text
            return abs(contrast) * self._lies_mostly(feature, contrast > 0, present), text
        if trait.is_flag:
            holds = (value if contrast > 0 else 1 - value) * present > _CLEAR_MAJORITY
            return abs(contrast) * holds, phrases.flag(feature, contrast > 0)
        if isinstance(test, Between) and feature.type not in TIME_TYPES:
            if test.at_most is not None and abs(value) <= 1e-9 * abs(trait.overall):
                return abs(contrast), phrases.with_word("no", feature)
            if test.above == 0 and test.at_most is None and self._others_have_none(trait):
                return abs(contrast), phrases.with_word("with", feature)
            if None not in (test.above, test.at_most):
                return self._band(trait)
        strength = abs(contrast) * self._lies_mostly(feature, contrast > 0, present)
        if isinstance(test, Among) and not test.negated and len(test.categories) == 1:  # a level
            return abs(contrast), phrases.category(feature, test.categories[0])
        if isinstance(test, Between) and (test.above if contrast > 0 else test.at_most) is None:
            return 0.0, ""  # "high" would jar with a rule that has only an upper bound
        level = phrases.level(feature, contrast > 0, trait.overall)
        return strength, "very " * (abs(contrast) > _EXTREME) + level

    def _band(self, trait: Trait) -> tuple[float, str]:
        """Between two thresholds: "moderate", or graded if the column has several bands."""
        tree, feature, contrast = (
            self._fit.tree,
            trait.feature,
            float(trait.contrasts[self._position]),
        )
        n_cuts = len(
            {
                s.threshold
                for s in tree.splits.values()
                if isinstance(s, ThresholdSplit) and s.feature == feature
            }
        )
        if abs(contrast) < (_MIN_TESTED_CONTRAST if n_cuts > 2 else 1):
            return _MIN_CONTRAST, phrases.with_word("moderate", feature)
        holds = self._lies_mostly(feature, contrast > 0, trait.present[self._position])
        level = phrases.level(feature, contrast > 0, trait.overall)
        return abs(contrast) * holds, "fairly " * (abs(contrast) < _EXTREME / 2) + level

    def _others_have_none(self, trait: Trait) -> bool:
        return bool((abs(trait.values) <= 1e-9 * abs(trait.overall)).any())

    def _lies_mostly(self, feature: Feature, is_above: bool, present: float) -> bool:
        """Far values can move a mean, so most sampled rows must be on that side of the median."""
        if (above := self._share_above(feature)) is None:
            return True
        share = above if is_above else 1 - above
        return share > self._one_sided and share * present > MOST

    def _share_above(self, feature: Feature) -> float | None:
        fit = self._fit
        nodes = {leaf: fit.tree.nodes[leaf] for leaf in self._leaves if leaf in fit.sampled_above}
        if feature.terms:
            position, weights = fit.scores.index(feature), [n.size for n in nodes.values()]
        else:
            weights = [node.present[self._targets[feature.name]] for node in nodes.values()]
            position = len(fit.scores) + self._targets[feature.name]
        shares = [fit.sampled_above[leaf][position] for leaf in nodes]
        return float(np.average(shares, weights=weights)) if sum(weights) else None

    def _of_scores(self) -> Iterator[Phrase]:
        """For those that its rule bounds on one side, if most of its rows are that side of all."""
        for name, test in self._tests.items():
            score = test.feature
            if not (score.terms and isinstance(test, Between) and self._holds_for_most(test)):
                continue
            is_high, above = test.at_most is None, self._share_above(score)
            if above is not None and (is_high or test.above is None):
                usual = self._fit.sampled_above[ROOT][self._fit.scores.index(score)]
                contrast = abs(above - usual) / (usual * (1 - usual) or 1) ** 0.5 / self._of_others
                if self._lies_mostly(score, is_high, 1.0):
                    yield Phrase(name, phrases.level(score, is_high, 0.0), contrast)


def _new_subjects(said: Sequence[Phrase], others: Sequence[Phrase]) -> Iterator[Phrase]:
    """Phrases that share a long word mostly say the same thing."""

    def subject(phrase: Phrase) -> set[str]:
        spelled = [*phrases.words(phrase.column), *phrase.text.partition(":")[2].split()]
        return {word.lower() for word in spelled if len(word) > 3 and word.isalpha()}

    seen = set().union(*map(subject, said))
    for phrase in others:
        if seen.isdisjoint(subject(phrase)):
            seen |= subject(phrase)
            yield phrase
