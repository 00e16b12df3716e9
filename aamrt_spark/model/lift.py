"""The gains table: clusters ranked by their outcome, and how sure each figure is."""

import math
from dataclasses import dataclass

import numpy as np
from scipy.special import chdtrc, ndtri, rel_entr, stdtrit

from aamrt_spark.model.classes import class_positions
from aamrt_spark.model.errors import AamrtError, listing
from aamrt_spark.model.features import Value
from aamrt_spark.model.fit import Fit
from aamrt_spark.model.outcome import Outcome, Tally, pooled
from aamrt_spark.model.tree import ROOT

_UPPER = 0.975  # of a 95% interval
_BY_CHANCE = 0.01  # clusters differ if chance would make them differ so much less often than this
_ENOUGH_SAMPLED = 0.1  # of the judged rows, for eased amounts to tell more than all the plain ones


@dataclass(frozen=True)
class LiftRow:
    """`rate` is a mean for an amount. It is NaN, with what follows from it, for too few rows.

    `held` is the cluster's share of the whole outcome. It is NaN for an amount that is negative in
    some cluster, and so is `lift` for one whose mean is not above 0.
    """

    cluster: int
    n_rows: int
    rate: float
    low: float
    high: float
    lift: float
    held: float


@dataclass(frozen=True)
class Lift:
    """`rows` run from the highest rate, and `rate` is that of all rows, held out or not.

    The rates rest on `n_judged` of the `n_rows` that have the outcome. `of` is the class that they
    count, or None for an amount. The clusters `differ` if they do so beyond chance.
    """

    column: str
    of: str | None
    rows: tuple[LiftRow, ...]
    rate: float
    differ: bool
    n_judged: int
    n_rows: int

    @property
    def captured(self) -> list[float]:
        """The share of the whole outcome in each row and those before it."""
        return np.cumsum([row.held for row in self.rows]).tolist()


def lift_of(fit: Fit, of: Value | None = None) -> Lift | None:
    """None if the fit has no figures for an outcome. `of` chooses among its classes."""
    outcome, tree = fit.outcome, fit.tree
    if not (outcome and outcome.nodes and outcome.nodes[ROOT].weight):
        return None
    focus, whole = _focus(outcome, of), outcome.nodes[ROOT]
    members = [[outcome.nodes[leaf] for leaf in leaves] for leaves in tree.members.values()]
    tallies = [pooled([node.judged for node in nodes]) for nodes in members]
    weights = np.array([sum(node.weight for node in nodes) for nodes in members])
    rates = np.array([tally.means[focus] if tally.weight else np.nan for tally in tallies])
    is_known = ~np.isnan(rates)
    totals = np.where(is_known, rates * weights, 0.0)
    overall = outcome.overall[focus]
    held = totals / totals.sum() if totals.sum() > 0 and totals.min() >= 0 else totals * np.nan

    rows = []
    for i, (cluster, leaves) in enumerate(tree.members.items()):
        rate = low = high = math.nan
        if is_known[i]:
            rate, (low, high) = float(rates[i]), _interval(tallies[i], outcome, focus, overall)
        ratio = rate / overall if overall > 0 else math.nan
        n_rows = sum(tree.nodes[leaf].n_rows for leaf in leaves)
        rows.append(LiftRow(cluster, n_rows, rate, low, high, ratio, float(held[i])))
    rows.sort(key=lambda row: math.inf if math.isnan(row.rate) else -row.rate)
    is_eased = whole.eased.n_rows >= _ENOUGH_SAMPLED * whole.judged.n_rows
    if is_eased:
        tallies = [pooled([node.eased for node in nodes]) for nodes in members]
    chance = _chance(tallies, focus, outcome.is_amount, is_eased or not outcome.is_amount)
    return Lift(
        outcome.column,
        None if outcome.is_amount else outcome.classes[focus],
        tuple(rows),
        float(overall),
        chance < _BY_CHANCE,
        whole.judged.n_rows,
        whole.n_rows,
    )


def _focus(outcome: Outcome, of: Value | None) -> int:
    if of is None:
        return outcome.focus
    if outcome.is_amount:
        raise AamrtError(f"The outcome {outcome.column!r} is an amount. Leave out of={of!r}.")
    (position,) = class_positions(outcome.classes, [of])
    if position is None:
        raise AamrtError(
            f"The outcome {outcome.column!r} has no class {of!r}. Choose from "
            f"{listing(outcome.classes)}."
        )
    return position


def _interval(tally: Tally, outcome: Outcome, focus: int, overall: float) -> tuple[float, float]:
    if not outcome.is_amount:
        return rate_interval(tally.means[focus], tally.effective_rows)
    # A cluster with a high mean is the likeliest home of the table's largest values.
    part = np.clip(tally.means[0] / overall, 0.5, 2) / 2 if overall > 0 else 1.0
    low, high = _mean_interval(tally, float(part) * outcome.tail)
    return low if outcome.is_signed else max(low, min(0.0, tally.means[0])), high


def rate_interval(rate: float, n_rows: float) -> tuple[float, float]:
    """Wilson's, at 95%."""
    prior = float(ndtri(_UPPER)) ** 2 / n_rows
    centre = (rate + prior / 2) / (1 + prior)
    reach = math.sqrt(max(0.0, prior * rate * (1 - rate)) + prior**2 / 4) / (1 + prior)
    return max(0.0, min(rate, centre - reach)), min(1.0, max(rate, centre + reach))


def _mean_interval(tally: Tally, tail: float) -> tuple[float, float]:
    """Student's, but on the side of a long tail the variance grows with the mean, as in Wilson's.

    Rows that missed the rare large values have both too low a mean and too low a variance.
    """
    (mean,), n_rows = tally.means, tally.effective_rows
    if n_rows < 2:
        return -math.inf, math.inf
    t = float(stdtrit(n_rows - 1, _UPPER))
    plain = t * math.sqrt(tally.squares / tally.weight / (n_rows - 1))
    shift = t * t * abs(tail) / (2 * n_rows)
    long = shift + math.hypot(shift, plain)
    return (mean - plain, mean + long) if tail > 0 else (mean - long, mean + plain)


def _chance(tallies: list[Tally], focus: int, is_amount: bool, is_bounded: bool) -> float:
    """That equal means would look so different. If `is_bounded`, values lie from 0 to 1."""
    filled = [tally for tally in tallies if tally.weight]
    if len(filled) < 2:
        return 1.0
    n_rows, means = np.array([(t.effective_rows, t.means[focus]) for t in filled]).T
    mean, whole = np.average(means, weights=n_rows), pooled(filled)
    variance = whole.squares / whole.weight if is_amount else mean * (1 - mean)
    if variance <= 0:
        return 1.0
    spread = deviance(n_rows, means) if is_bounded else n_rows @ (means - mean) ** 2
    return float(chdtrc(len(filled) - 1, spread / variance))


def deviance(n_rows: np.ndarray, means: np.ndarray) -> float:
    """Between groups of values from 0 to 1. Over their variance, it is the G test's statistic.

    It is near the sum of squares, which would take one event in a small group for a finding.
    """
    means = means.clip(0, 1)
    mean = np.average(means, weights=n_rows)
    return float(
        2 * n_rows @ (rel_entr(means, mean) + rel_entr(1 - means, 1 - mean)) * mean * (1 - mean)
    )
