"""The sums of a scan's values and quantities: asking the engine for them, and reading them."""

from collections.abc import Callable, Sequence
from functools import cached_property, partial
from typing import NamedTuple

import numpy as np

from aamrt_spark.backends.sql import keys
from aamrt_spark.backends.sql.cells import Cells
from aamrt_spark.backends.sql.conditions import TableConditions
from aamrt_spark.backends.sql.numbers import FURTHEST, Numbers
from aamrt_spark.backends.sql.query import Run
from aamrt_spark.model.features import Feature
from aamrt_spark.model.scoring import balanced_sum
from aamrt_spark.model.targets import Target
from aamrt_spark.stats.encoding import Encoding
from aamrt_spark.stats.expressions import Distance, Number, Similarity, SquaredDistance

Read = Callable[[], np.ndarray]  # a number for each cell, once they are gathered
_BATCH = 15


class NeedsGuards(Exception):
    """A hopeful sum met NaN, an infinity or a value too far to square."""


class Summed(NamedTuple):
    sums: Read
    squares: Read


class Moments:
    """Every sum is weighted. Whatever is asked for twice is summed once.

    If `assume_no_nulls`, targets with no missing value in the sample are summed with no guard,
    and their NULLs are counted several columns at a time. That halves the work on a clean table.
    """

    def __init__(
        self, conditions: TableConditions, encoding: Encoding, assume_no_nulls: bool
    ) -> None:
        self.conditions, self.encoding = conditions, encoding
        self.numbers, weights = Numbers(conditions), encoding.row_weights
        x = self.numbers.plain(weights) if weights else None
        self.cells = Cells(conditions, x and f"{x} IS NULL OR {x} <> 0")
        self.weight = self.cells.name(self.numbers.weight(weights)) if weights else None
        self.cells.weight, functions = self.weight, conditions.functions
        is_unpivoted = functions.unpivot and len(encoding.targets) > functions.max_outputs / 2
        self._assume_no_nulls = assume_no_nulls and not (weights or is_unpivoted)
        self._batches: list[tuple[list[str], Read]] = []
        self._unguarded: list[Summed] = []
        self._unguarded_features: set[Feature] = set()
        self._with_nulls: set[str] = set()
        self.n_rows: Read = lambda: self.cells.numbers(self.cells.count)
        self.weights = self._read(f"SUM({self.weight})") if weights else self.n_rows

    def count(self, name: str) -> Read:
        """The rows in which it is not NULL."""
        return self._read(self.conditions.functions.count.format(name))

    def count_where(self, condition: str) -> Read:
        return self.count(f"CASE WHEN {condition} THEN 1 END")

    def weight_where(self, condition: str) -> Read:
        if not self.weight:
            return self.count_where(condition)
        return self._read(f"SUM(CASE WHEN {condition} THEN {self.weight} END)")

    def code(self, feature: Feature) -> str:
        return self._name_of(keys.category(feature, self.conditions), feature)

    @cached_property
    def values(self) -> list[Summed]:
        """The 1 and the channels, then a flag for every target, whether `nullable` or not."""
        channels, flags, batch = [_indicator(self.weights)], [], list[str]()
        for position, target in enumerate(self.encoding.targets):
            if target.is_nominal:
                code = self.code(target.feature)
                counts = (self.weight_where(f"{code} = {i}") for i in range(target.n_channels))
                channels += map(_indicator, counts)
                missing = self.weight_where(f"{code} = {len(target.feature.categories) + 1}")
            elif self._assume_no_nulls and position not in self.encoding.nullable:
                sql, scale = self.numbers.channel(target, "none")
                channels.append(self._summed(name := self.cells.name(sql), scale))
                self._unguarded.append(channels[-1])
                if not (target.is_transformed or target.of_presence):
                    self._unguarded_features.add(target.feature)
                missing = partial(self._nulls_found, name)
                batch.append(name)
            else:
                sql, scale = self.numbers.channel(target)
                name = self._name_of(sql, target.feature)
                channels.append(self._summed(name, scale))
                missing = self._weight_of_nulls(name)
            flags.append(_indicator(missing))
            if len(batch) == _BATCH or (batch and target is self.encoding.targets[-1]):
                self._batches.append((batch, self.count(_balanced_sum(batch))))
                batch = []
        return channels + flags

    def missing(self, feature: Feature) -> Read:
        """Above 0 in the cells where the feature has a missing value."""
        features = [None if t.of_presence else t.feature for t in self.encoding.targets]
        if feature in features:
            return self.values[self.encoding.channels.stop + features.index(feature)].sums
        return self.count(self._missing_flag(feature))

    def is_unguarded(self, feature: Feature) -> bool:
        """Whether a NaN in it would have the scan start again."""
        return feature in self._unguarded_features

    def gather(self, run: Run) -> None:
        self.cells.gather(run)
        if not all(np.isfinite(each.squares()).all() for each in self._unguarded):
            raise NeedsGuards
        for batch, complete in self._batches:
            if (complete() < self.n_rows()).any():
                self._with_nulls.update(batch)
                for name in batch:
                    self.count(name)
        if self._with_nulls:
            self.cells.gather(run)

    def _nulls_found(self, name: str) -> np.ndarray:
        if name in self._with_nulls:
            return self._weight_of_nulls(name)()
        return np.zeros(len(self.cells))

    def _missing_flag(self, feature: Feature) -> str:
        return self._name_of(f"CASE WHEN {self.conditions.is_missing(feature)} THEN 1 END", feature)

    def _name_of(self, sql: str, feature: Feature) -> str:
        return self.cells.name(sql, self.conditions.stored(feature))

    def number(self, number: Number) -> list[Summed]:
        sql, scale = self.numbers.counted(number)
        name = self._name_of(sql, number.feature)
        summed, uncounted = self._summed(name, scale), self._weight_of_nulls(name)
        flag = self._missing_flag(number.feature)
        counted = _indicator(lambda: self.weights() - uncounted())
        if self.weight:  # a difference of weights would not be exactly 0
            counted = _indicator(self.weight_where(f"{name} IS NOT NULL"))
        return [counted, summed, _indicator(self.weight_where(f"{flag} = 1"))]

    def distance(self, distance: SquaredDistance, code: str | None, groups: np.ndarray) -> Summed:
        """`groups` has the group of each of the key's codes."""
        d, literal = self.squared_distance(distance, code, groups), self.numbers.literal
        if isinstance(distance, Similarity):
            scales = distance.scales[groups]
            far, scale = (self.numbers.element(s, code) for s in (scales * 1e30, scales))
            value = f"(CASE WHEN {d} < {far} THEN 1 / (1 + POWER({d} / {scale}, 2)) ELSE 0 END)"
            return Summed(self._sum(value), self._sum(f"POWER({value}, 2)"))
        capped = f"(CASE WHEN {d} < {literal(FURTHEST)} THEN {d} ELSE {literal(FURTHEST)} END)"
        if isinstance(distance, Distance):
            return Summed(self._sum(f"SQRT({d})"), self._sum(capped))
        return Summed(self._sum(capped), self._sum(f"POWER({capped}, 2)"))

    def squared_distance(
        self, distance: SquaredDistance, code: str | None, groups: np.ndarray
    ) -> str:
        """Its name."""
        terms, owners, centres = [], self.encoding.owners, distance.centres[groups]
        for position, target in enumerate(self.encoding.targets):
            own = owners == position
            if distance.factors[own].any():
                term = self._term(target, centres[:, own], distance.factors[own], code)
                terms.append(f"COALESCE({term}, 0)")
        if not terms:
            return self.cells.name(self.numbers.literal(0))
        return self.cells.derive(_balanced_sum(terms))

    def _term(
        self, target: Target, centres: np.ndarray, factors: np.ndarray, code: str | None
    ) -> str:
        numbers = self.numbers
        if not target.is_nominal:
            sql, scale = numbers.channel(target)
            offset = f"{self.cells.name(sql)} - {numbers.element(centres[:, 0] / scale, code)}"
            return f"POWER(({offset}) * {numbers.literal(np.sqrt(factors[0]) * scale)}, 2)"
        n_codes = len(target.feature.categories) + 2
        errors = (np.eye(n_codes, len(factors)) - centres[:, None]) ** 2 @ factors
        errors[:, -1], own = 0.0, self.code(target.feature)
        return numbers.element(errors.ravel(), f"({code} * {n_codes} + {own})" if code else own)

    def _summed(self, name: str, scale: float) -> Summed:
        sums, squares = self._sum(name), self._sum(f"{name} * {name}")

        def scaled_squares() -> np.ndarray:
            is_too_far = squares() > 1e5 * FURTHEST**2 * self.weights()
            return np.where(is_too_far, np.inf, squares() * scale * scale)

        return Summed(lambda: sums() * scale, scaled_squares)

    def _weight_of_nulls(self, name: str) -> Read:
        if self.weight:
            return self.weight_where(f"{name} IS NULL")
        present = self.count(name)
        return lambda: self.n_rows() - present()

    def _sum(self, sql: str) -> Read:
        return self._read(f"SUM({self.weight} * {sql})" if self.weight else f"SUM({sql})")

    def _read(self, aggregate: str) -> Read:
        self.cells.ask(aggregate)
        return lambda: self.cells.numbers(aggregate)


def _indicator(weights: Read) -> Summed:
    return Summed(weights, weights)


def _balanced_sum(terms: Sequence[str]) -> str:
    return balanced_sum(terms.__getitem__, range(len(terms)), "({} + {})".format)
