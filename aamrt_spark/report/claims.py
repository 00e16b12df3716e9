"""All that a name could say of a cluster, such as "high balance", and whom else that would fit."""

import math
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cached_property, partial
from itertools import starmap

import numpy as np
from scipy.sparse import csr_array
from scipy.special import ndtr

from aamrt_spark.model.features import NUMBER_TYPES, Feature
from aamrt_spark.model.fit import Fit
from aamrt_spark.model.rules import (
    Among,
    Between,
    Condition,
    IsMissing,
    side_condition,
    standalone_rule,
)
from aamrt_spark.model.tree import ROOT
from aamrt_spark.report import phrases, spread
from aamrt_spark.report.traits import MOST, Trait, traits_of_fit
from aamrt_spark.report.words import stated_positively

Words = Callable[[Feature], str]

_CLEAR_MAJORITY = 0.7
_ONE_SIDED = 0.6  # of a cluster lie on that side of the median, if it is called high or low
_NEARLY_ALL = 0.9
_COMMONPLACE = 0.85
STILL_TRUE = 0.1  # an old name may fall short by this, so that names do not come and go by chance
_MIN_CONTRAST = 0.5  # standard deviations from the other clusters
_MIN_TESTED_CONTRAST = 0.2  # for a column that the cluster's rule tests
_SMALL_COUNT = 2.5
_VERY = 0.15  # the share of all rows that are very high, or very low
_NEGLIGIBLE = 0.03  # of a column's large values: less is not high, even above the median
# What a name must gain, on its scale of 0 to 1, to be worth words that are harder to read.
_PRICE_OF_A_GRADE, _PRICE_OF_A_FIGURE, _PRICE_OF_A_LIST = 0.04, 0.14, 0.08


@dataclass(frozen=True, eq=False)
class Claim:
    """`shares` estimates, for each cluster, the part of its rows that the words fit.

    They may be said only of the clusters that they are `true_of`, which rests on no estimate.
    """

    feature: Feature
    words: Words
    shares: np.ndarray
    true_of: np.ndarray
    price: float = 0.0


class Clusters:
    """What a model knows of its clusters, in the order of their ids."""

    def __init__(self, fit: Fit, is_kept: bool = False) -> None:
        """A name that `is_kept` from an earlier model may hold for somewhat fewer rows."""
        tree = fit.tree
        self.fit, self.slack = fit, STILL_TRUE * is_kept
        self.leaf_sizes = np.array([tree.nodes[leaf].size for leaf in tree.leaves], float)
        places = [tree.positions[leaf] for leaf in tree.leaves]
        self._members = csr_array((self.leaf_sizes, (places, np.arange(len(places)))))
        self.sizes = np.bincount(places, self.leaf_sizes)
        self.tests: dict[int, dict[str, Condition]] = {
            leaf: {c.feature.name: c for c in standalone_rule(tree, leaf).conditions}
            for leaf in tree.leaves
        }
        self.main_leaves = [
            max(leaves, key=lambda leaf: tree.nodes[leaf].size) for leaves in tree.members.values()
        ]

    def average(self, of_leaves: np.ndarray) -> np.ndarray:
        """From (leaves, ...) to (clusters, ...)."""
        return ((self._members @ of_leaves).T / self.sizes.clip(1e-300)).T

    def claims(self) -> Iterator[Claim]:
        traits = defaultdict[str, list[Trait]](list)
        for trait in traits_of_fit(self.fit):
            traits[trait.feature.name].append(trait)
        # The last test tells a leaf from its sibling, however many others pass it.
        last = np.array(
            [self.fit.tree.splits[leaf // 2].feature.name for leaf in self.main_leaves], object
        )
        features = {name: own[0].feature for name, own in traits.items()}
        for name, feature in (features | {f.name: f for f in self.fit.tree.tested}).items():
            for claim in _Column(self, feature, traits[name]).claims():
                true_of = claim.true_of & (self._is_telling(claim.shares) | (last == name))
                if true_of.any():
                    yield replace(claim, true_of=true_of)

    def _is_telling(self, shares: np.ndarray) -> np.ndarray:
        """What nearly all other rows have too sets no cluster apart."""
        fitting = shares * self.sizes
        most = _COMMONPLACE + self.slack
        return fitting.sum() - fitting <= most * (self.sizes.sum() - self.sizes)


class _Column:
    def __init__(self, clusters: Clusters, feature: Feature, traits: list[Trait]) -> None:
        self._clusters, self._feature, self._traits = clusters, feature, traits
        self._fit, self._slack = clusters.fit, clusters.slack
        self._tests = {leaf: tests.get(feature.name) for leaf, tests in clusters.tests.items()}
        self._is_tested = np.array([bool(self._tests[leaf]) for leaf in clusters.main_leaves])

    def claims(self) -> Iterator[Claim]:
        for trait in self._traits:
            if self._stands_out(trait).any():
                yield from self._of_trait(trait)
        yield from self._of_rules()

    def _claim(self, words: Words, shares: np.ndarray, is_true: np.ndarray) -> Claim:
        return Claim(self._feature, words, shares, is_true)

    def _stands_out(self, trait: Trait) -> np.ndarray:
        # A large cluster is near the mean of all rows because it dominates that mean.
        others = (1 - self._clusters.sizes / self._clusters.sizes.sum()).clip(1e-9)
        least = np.where(self._is_tested, _MIN_TESTED_CONTRAST, _MIN_CONTRAST)
        return np.abs(trait.contrasts) / others >= (least / 2 if self._slack else least)

    def _of_trait(self, trait: Trait) -> Iterator[Claim]:
        values, majority = np.nan_to_num(trait.values), _CLEAR_MAJORITY - self._slack
        is_above, is_below = (self._stands_out(trait) & (s * trait.contrasts > 0) for s in (1, -1))
        if trait.statistic == "missing":
            yield self._claim(phrases.missing, values, is_above & (values > majority))
        elif trait.category is not None:
            shares, words = values * trait.present, partial(phrases.category, value=trait.category)
            yield self._claim(words, shares, is_above & (shares > majority))
        elif trait.is_flag:
            for holds, shares, side in ((True, values, is_above), (False, 1 - values, is_below)):
                shares, words = shares * trait.present, partial(phrases.flag, holds=holds)
                yield self._claim(words, shares, side & (shares > majority))
        elif trait.is_clock:
            is_gathered = np.maximum(self._sampled(True), self._sampled(False)) > _NEARLY_ALL
            for at in np.flatnonzero(is_gathered & (is_above | is_below)):
                near = _CLEAR_MAJORITY * np.exp(-((trait.contrasts - trait.contrasts[at]) ** 2))
                words = partial(phrases.around, value=trait.value(values[at]))
                yield self._claim(words, near, np.arange(len(near)) == at)
        else:
            yield from self._of_levels(trait, is_above, is_below)

    def _of_levels(self, trait: Trait, above: np.ndarray, below: np.ndarray) -> Iterator[Claim]:
        """Far values can move a mean, so most sampled rows must be on that side of the median."""
        level = partial(phrases.level, typical=trait.overall)
        high, low = partial(level, is_high=True), partial(level, is_high=False)
        is_high, is_low = above & self._mostly(True), below & self._mostly(False)
        if self._feature.kind == "ordinal":  # its values run from 0 to 1, and the middle is neither
            is_high &= trait.values > _ONE_SIDED
            is_low &= trait.values < 1 - _ONE_SIDED
        is_zero = below & (np.abs(trait.values) <= 1e-9 * abs(trait.overall))
        is_zero &= trait.present > _CLEAR_MAJORITY - self._slack
        is_number = self._feature.type in NUMBER_TYPES
        if is_number and is_zero.any() and (is_zero := is_zero & self._cannot_cancel()).any():
            yield from self._of_none(is_zero)
            is_low &= ~is_zero
        if not (borders := self._borders(trait)):
            yield Claim(self._feature, high, self._sampled(True), is_high, _PRICE_OF_A_GRADE / 4)
            yield Claim(self._feature, low, self._sampled(False), is_low, _PRICE_OF_A_GRADE / 4)
            return
        least, lower, not_high, not_top, every = self._shares_up_to(np.array(borders)).T
        # Two adults are not many, so among the smallest counts a figure is better.
        is_small = self._feature.type == "integer" and 0 < trait.overall < borders[3] < _SMALL_COUNT
        price = 2 * _PRICE_OF_A_FIGURE * is_small
        for words, shares, extreme, is_true in (
            (high, every - not_high, every - not_top, is_high),
            (low, lower, least, is_low),
        ):
            is_true &= shares > _ONE_SIDED - self._slack
            yield Claim(self._feature, words, shares, is_true, price)
            is_very = is_true & (extreme > _CLEAR_MAJORITY - self._slack)
            yield Claim(
                self._feature, phrases.very(words), extreme, is_very, price + _PRICE_OF_A_GRADE
            )

    def _borders(self, trait: Trait) -> list[float]:
        """Where very low ends, and low; where high begins, and very high; and infinity.

        Low and high meet at the tree's first cut that is near the median, or else at the mean.
        """
        if not (marks := spread.marks_of(self._fit, ROOT, self._feature.name)):
            return []
        cuts = (
            spread.ends_of(side_condition(split, left=True))[1]
            for _, split in sorted(self._fit.tree.splits.items())
            if split.feature.name == self._feature.name
        )
        is_central = (c for c in cuts if abs(np.interp(c, marks.points, marks.shares) - 0.5) < 0.25)
        middle = floor = next(is_central, trait.overall)
        bottom, top, large = np.interp([_VERY, 1 - _VERY, 0.98], marks.shares, marks.points)
        has_negatives = any(p < 0 < s for p, s in zip(marks.points, marks.shares, strict=True))
        if self._feature.type in NUMBER_TYPES and not has_negatives:
            floor = max(middle, _NEGLIGIBLE * large)
        return [bottom, middle, floor, top, math.inf]

    def _cannot_cancel(self) -> np.ndarray:
        """By cluster, whether a mean of 0 says that all are 0: none is above it, or none apart."""

        def may_cancel(leaf: int, test: Condition | None) -> bool:
            top, marks = getattr(test, "at_most", None), spread.marks_of(self._fit, leaf, name)
            is_one_heap = marks and {*marks.shares} <= {0, 1}
            return (top is None or top > 0) and not is_one_heap

        name = self._feature.name
        return self._clusters.average(np.array([*starmap(may_cancel, self._tests.items())])) == 0

    def _of_none(self, is_zero: np.ndarray) -> Iterator[Claim]:
        """Such as "no orders" and "with orders", where some cluster has only zeros."""
        zero = spread.ends_of(Between(self._feature, 0, None, False))[0]
        none, every = self._shares_up_to(np.array([zero, math.inf])).T
        some = (every - none) * ~is_zero
        none = every - some
        starts = np.array([spread.ends_of(test)[0] >= zero for test in self._tests.values()])
        has_some = self._clusters.average(self._present * starts) > _NEARLY_ALL
        for word, shares, is_true in (("no", none, is_zero), ("with", some, has_some)):
            words = partial(phrases.with_word, word)
            yield Claim(self._feature, words, shares, is_true, -_PRICE_OF_A_GRADE / 4)

    def _of_rules(self) -> Iterator[Claim]:
        """The test of each cluster's main rule, if most of its rows pass that, and have a value."""
        tree, true_of = self._fit.tree, defaultdict[Condition, list[int]](list)
        present = dict(zip(tree.leaves, self._present, strict=True))
        for at, leaf in enumerate(self._clusters.main_leaves):
            if test := self._tests[leaf]:
                share = tree.nodes[leaf].size / (self._clusters.sizes[at] or 1)
                passing = share * (1 if isinstance(test, IsMissing) else present[leaf])
                if share >= _CLEAR_MAJORITY - self._slack and passing > MOST:
                    true_of[self._stated(leaf, test)].append(at)
        for test, shares in self._passing(list(true_of)).items():
            is_true = np.isin(np.arange(len(shares)), true_of[test])
            for words, also, price in self._in_words(test):
                yield Claim(self._feature, words, shares, is_true & also, price)

    def _stated(self, leaf: int, test: Condition) -> Condition:
        if isinstance(test, Between):
            return replace(test, or_missing=False)
        stated = stated_positively(self._fit, leaf, test)
        is_all_missing = isinstance(stated, IsMissing)
        has_missing = self._fit.missing_shares.get(self._feature.name)
        return test if is_all_missing and not has_missing else stated

    def _in_words(self, test: Condition) -> Iterator[tuple[Words, np.ndarray | bool, float]]:
        """With the clusters that the words may be said of, beyond the test itself."""
        if isinstance(test, IsMissing):
            yield phrases.missing, True, 0.0
        elif isinstance(test, Among) and len(test.categories) == 1 and not test.negated:
            yield partial(phrases.category, value=test.categories[0]), True, 0.0
        elif isinstance(test, Among):
            listed = partial(phrases.categories, values=test.categories, negated=test.negated)
            yield listed, True, _PRICE_OF_A_LIST
            if self._feature.kind == "nominal" and not test.negated:
                rest = tuple(c for c in self._feature.categories if c not in test.categories)
                if len(rest) == 1:
                    listed = partial(phrases.categories, values=rest, negated=True)
                    yield listed, True, _PRICE_OF_A_LIST / 2
        elif not any(trait.is_flag for trait in self._traits):
            figure = partial(phrases.bounds, above=test.above, at_most=test.at_most)
            yield figure, True, _PRICE_OF_A_FIGURE * (1 + bool(self._feature.terms))
            if None not in (test.above, test.at_most):
                is_middle = (self._sampled(True) > _VERY) & (self._sampled(False) > _VERY)
                yield partial(phrases.with_word, "mid"), is_middle, _PRICE_OF_A_GRADE
            elif self._feature.terms:
                is_high = test.at_most is None
                level = partial(phrases.level, is_high=is_high, typical=0.0)
                yield level, self._mostly(is_high), 0.0

    def _passing(self, tests: list[Condition]) -> Mapping[Condition, np.ndarray]:
        """Each cluster's share."""
        ranges = [test for test in tests if isinstance(test, Between)]
        ends = np.array([spread.ends_of(test) for test in ranges]).ravel()
        up_to = self._shares_up_to(ends).T if ranges else np.empty((0, 0))
        shares: dict[Condition, np.ndarray] = {
            test: up_to[2 * i + 1] - up_to[2 * i] for i, test in enumerate(ranges)
        }
        for test in tests:
            if isinstance(test, IsMissing):
                shares[test] = 1 - self._clusters.average(self._present)
            elif isinstance(test, Among):
                shares[test] = self._among(test)
        return shares

    def _among(self, test: Among) -> np.ndarray:
        counted = [trait for trait in self._traits if trait.category is not None]
        if counted:
            listed = [np.nan_to_num(t.values) for t in counted if t.category in test.categories]
            shares = np.sum(listed, axis=0)
            return (1 - shares if test.negated else shares) * counted[0].present
        every = {*self._feature.categories}

        def allowed(own: Condition | None) -> set[object]:
            if not isinstance(own, Among):
                return {*every}
            return {c for c in every if (c in own.categories) != own.negated}

        wanted, each = allowed(test), map(allowed, self._tests.values())
        overlaps = [len(own & wanted) / max(1, len(own)) for own in each]
        return self._clusters.average(self._present * overlaps)

    def _shares_up_to(self, points: np.ndarray) -> np.ndarray:
        """(clusters, points). A missing value is up to none of them."""
        shares = np.array([spread.shares_up_to(points, known) for known in self._distributions])
        return self._clusters.average(self._present[:, None] * shares)

    @cached_property
    def _distributions(self) -> list[list[tuple[float, float]]]:
        name = self._feature.name
        return [spread.distribution(self._fit, n, name, test) for n, test in self._tests.items()]

    @cached_property
    def _present(self) -> np.ndarray:
        """Each leaf's share of rows with a value. Of a column in no error, the least it can be."""
        fit, sizes = self._fit, self._clusters.leaf_sizes.clip(1e-300)
        position = fit.target_positions.get(self._feature.name)
        if position is not None:
            return (
                np.array([fit.tree.nodes[leaf].present[position] for leaf in self._tests]) / sizes
            )
        lacking = fit.missing_shares.get(self._feature.name, 0) * sizes.sum()
        lets_in = [
            test.negated if isinstance(test, Among) else getattr(test, "or_missing", True)
            for test in self._tests.values()
        ]
        has_values = [not isinstance(test, IsMissing) for test in self._tests.values()]
        return (1 - np.multiply(lets_in, lacking) / sizes).clip(0) * has_values

    def _sampled(self, is_above: bool) -> np.ndarray:
        """Each cluster's share on that side of the median."""
        fit, feature = self._fit, self._feature
        if not fit.sampled_above and self._traits:  # format 1 has only the means
            return ndtr(self._traits[0].contrasts * (2 if is_above else -2))
        if feature.terms:
            at = fit.scores.index(feature)
        elif feature.name in fit.target_positions:
            at = len(fit.scores) + fit.target_positions[feature.name]
        else:
            return np.zeros(len(self._is_tested))
        above = [
            fit.sampled_above[n][at] if n in fit.sampled_above else np.nan for n in self._tests
        ]
        shares = np.nan_to_num(above if is_above else np.subtract(1, above), nan=1.0)
        return self._clusters.average(self._present * shares)

    def _mostly(self, is_above: bool) -> np.ndarray:
        return self._sampled(is_above) > _ONE_SIDED - self._slack
