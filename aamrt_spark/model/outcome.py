"""A clustering's outcome: a column, such as churn, that is reported and that no rule tests."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np


@dataclass(frozen=True)
class Tally:
    """Of some rows that have the outcome.

    `means` has each class's share, or the one mean of an amount, whose weighted squared deviations
    add up to `squares`. `effective_rows` is how many unweighted rows would be as telling.
    """

    n_rows: int = 0
    weight: float = 0.0
    effective_rows: float = 0.0
    means: tuple[float, ...] = ()
    squares: float = 0.0


@dataclass(frozen=True)
class NodeOutcome:
    """`n_rows` and `weight` are of all the node's rows that have the outcome.

    `judged` are those of them whose outcome had no part in choosing the rules. `error` is what the
    others added to the node's error while it was grown, and so is what pruning needs. `eased` is
    of the sampled ones among the judged, with an amount's skew taken out.
    """

    n_rows: int
    weight: float
    judged: Tally
    error: float = 0.0
    eased: Tally = Tally()


@dataclass(frozen=True)
class Outcome:
    """With no `classes` it is an amount. Otherwise rates are of the class at `focus`.

    `is_evident` says that nobody asked for it. `weight` is its share of the error that the rules
    were grown on, and `seen_rows` a checksum of the rows that they saw. If that was another table,
    the rows that now judge them `may_be_seen` too.

    `tail` is an amount's third moment over its second, which says how far a large value that was
    missed could lie. `overall` has the `means` of all rows, which no choice of rules can flatter.
    `nodes` is empty after a refit or an edit on a table that lacks the column.
    """

    column: str
    classes: tuple[str, ...] = ()
    focus: int = 0
    is_evident: bool = False
    placeholders: tuple[float | str, ...] = ()
    weight: float = 0.0
    seen_rows: int = 0
    may_be_seen: bool = False
    tail: float = 0.0
    is_signed: bool = False
    overall: tuple[float, ...] = ()
    nodes: Mapping[int, NodeOutcome] = field(default_factory=dict)

    @property
    def is_amount(self) -> bool:
        return not self.classes

    @property
    def is_binary(self) -> bool:
        return len(self.classes) == 2


def pooled(tallies: Sequence[Tally]) -> Tally:
    filled = [tally for tally in tallies if tally.weight]
    if len(filled) < 2:
        return filled[0] if filled else Tally()
    weights, means = np.array([t.weight for t in filled]), np.array([t.means for t in filled])
    total, mean = weights.sum(), np.average(means, axis=0, weights=weights)
    between = weights @ (means[:, 0] - mean[0]) ** 2 if len(mean) == 1 else 0.0
    return Tally(
        sum(tally.n_rows for tally in filled),
        float(total),
        float(1 / ((weights / total) ** 2 / [t.effective_rows for t in filled]).sum()),
        tuple(mean.tolist()),
        sum(tally.squares for tally in filled) + float(between),
    )
