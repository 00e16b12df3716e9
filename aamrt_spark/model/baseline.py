"""How the rows at each node were spread when the rules were set. Refits measure drift from it."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any


@dataclass(frozen=True)
class Drift:
    """Where a column's values have gone. Times count days or microseconds."""

    shift: float = 0.0
    stretch: float = 1.0

    def __call__(self, number: Any) -> Any:
        return self.shift + self.stretch * number

    @property
    def undone(self) -> "Drift":
        return Drift(-self.shift / self.stretch, 1 / self.stretch)


NO_DRIFT = Drift()


@dataclass(frozen=True)
class Marks:
    """Of `n_rows` sampled values, the share up to each point.

    A number's points are round ones. The points of a category are its commonest values, as text.
    """

    n_rows: int
    points: tuple[Any, ...]
    shares: tuple[float, ...]

    def moved(self, drift: Drift) -> "Marks":
        return self if drift == NO_DRIFT else replace(self, points=tuple(map(drift, self.points)))


@dataclass(frozen=True)
class Baseline:
    """Columns go by their names in lower case. A node of few rows has no `marks`.

    `cuts` has each threshold as its only point. `drifts` are those that the last refit found, and
    that the model's scales have followed. `explained` is the share of the variation.
    """

    marks: Mapping[int, Mapping[str, Marks]] = field(default_factory=dict)
    cuts: Mapping[int, Marks] = field(default_factory=dict)
    drifts: Mapping[str, Drift] = field(default_factory=dict)
    explained: float | None = None

    def at(self, node: int, column: str) -> Marks | None:
        return self.marks.get(node, {}).get(column.casefold())

    def drift(self, column: str) -> Drift:
        return self.drifts.get(column.casefold(), NO_DRIFT)
