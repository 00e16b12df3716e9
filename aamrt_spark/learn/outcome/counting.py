"""An outcome's figures at each node: those of all rows, less those that the rules have seen."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from aamrt_spark.model.disclosure import fewest_rows
from aamrt_spark.model.outcome import NodeOutcome, Outcome, Tally
from aamrt_spark.model.tree import ROOT
from aamrt_spark.numeric.block import Block
from aamrt_spark.prepare.outcome import OutcomeColumn, eased
from aamrt_spark.stats.results import Moments

_ROUNDING = 1e-13


def counted(
    outcome: OutcomeColumn,
    moments: Mapping[int, Moments],
    sample: Block,
    at_node: Mapping[int, np.ndarray],
    seen: np.ndarray | None = None,
) -> Outcome:
    """The outcome is the last target of the `moments`, which are of all rows, and of the sample.

    `seen` has the weight of each sampled row that helped to choose the rules.
    """
    seen = np.zeros(len(sample)) if seen is None else seen
    counter = _Counter(outcome, sample, seen, moments[ROOT].n_rows)
    nodes = {number: counter.node(moments[number], at_node[number]) for number in sorted(at_node)}
    overall = counter.means(moments[ROOT].sums[counter.channels], nodes[ROOT].weight or 1.0)
    return replace(counter.with_shape(outcome.record), overall=overall, nodes=nodes)


class _Counter:
    def __init__(
        self, outcome: OutcomeColumn, sample: Block, seen: np.ndarray, n_rows: int
    ) -> None:
        encoding, record = sample.encoding, outcome.record
        self._is_amount, self._counts_rows = record.is_amount, encoding.counts_rows
        self._is_binary, self._fewest = record.is_binary, fewest_rows(n_rows)
        self._target, self._weights, self._seen = encoding.targets[-1], sample.row_weights, seen
        stop, self._flag = encoding.channels.stop, encoding.flags[-1]
        self.channels = slice(stop - self._target.n_channels, stop)
        self._values = sample.values[:, self.channels]
        self._has_value = sample.values[:, self._flag] == 0
        self._to_means, self._eased = np.eye(1), np.zeros(len(sample))
        if record.is_amount:
            self._amounts = sample.column(outcome.feature).numbers[self._has_value]
            self._eased[self._has_value] = eased(self._amounts)
        else:  # there is a channel for each spelling, and one for all other values
            classes = range(len(record.classes))
            self._to_means = np.equal.outer([*outcome.class_of, -1], classes).astype(float)
        self._in_focus = self._values @ self._to_means[:, record.focus]

    def with_shape(self, record: Outcome) -> Outcome:
        values, weights = self._in_focus[self._has_value], self._weights[self._has_value]
        if not (self._is_amount and len(values) and np.ptp(values)):
            return record
        offsets = values - np.average(values, weights=weights)
        tail = float(weights @ offsets**3 / (weights @ offsets**2)) * self._target.unit
        return replace(record, tail=tail, is_signed=bool(self._amounts.min() < 0))

    def means(self, sums: np.ndarray, weight: float) -> tuple[float, ...]:
        """From the channels' sums. Subtracting leaves a trace where every judged row has 0."""
        means = sums @ self._to_means / weight
        means = self._target.own_units(means) if self._is_amount else means.clip(0, 1)
        return tuple(np.where(np.abs(means) < _ROUNDING * self._target.unit, 0.0, means).tolist())

    def node(self, moments: Moments, rows: np.ndarray) -> NodeOutcome:
        strays = moments.sums[self.channels][-1] if self._is_binary else 0.0  # beyond the sample
        weight = max(0.0, moments.weight - float(moments.sums[self._flag] + strays))
        n_rows = round(moments.n_rows * weight / (moments.weight or 1))
        if len(rows) and moments.weight != moments.n_rows:
            n_rows = round(moments.n_rows * self._has_value[rows].mean())
        rows = rows[self._has_value[rows]]
        seen, values = self._seen[rows], self._values[rows]
        n_judged = round(n_rows - (seen / self._weights[rows]).sum())
        judged = weight - float(seen.sum())
        # Some copies of each weighted row are judged, so those rest on all the node's rows.
        n_behind = max(n_judged, np.count_nonzero(seen < self._weights[rows]))
        if n_behind < self._fewest or judged <= 0:
            return NodeOutcome(n_rows, weight, Tally())
        sums = moments.sums[self.channels] - seen @ values
        effective = judged if self._counts_rows else n_judged * self._efficiency(rows)
        tally = Tally(n_judged, judged, effective, self.means(sums, judged))
        if not self._is_amount:
            return NodeOutcome(n_rows, weight, tally)
        (squares,) = moments.squares[self.channels] - seen @ values**2 - sums**2 / judged
        tally = replace(tally, squares=max(0.0, float(squares)) * self._target.unit**2)
        return NodeOutcome(n_rows, weight, tally, eased=self._eased_tally(rows))

    def _efficiency(self, rows: np.ndarray) -> float:
        """What a weighted row is worth: Kish's share, or less if heavy rows are unusual ones."""
        if not len(rows):
            return 1.0
        weights, values = self._weights[rows] / self._weights[rows].mean(), self._in_focus[rows]
        kish = float(1 / np.mean(weights**2))
        squares = (values - np.average(values, weights=weights)) ** 2
        return min(kish, weights @ squares / (weights**2 @ squares)) if np.ptp(values) else kish

    def _eased_tally(self, rows: np.ndarray) -> Tally:
        weights, values = self._weights[rows] - self._seen[rows], self._eased[rows]
        if not (total := float(weights.sum())):
            return Tally()
        mean = float(weights @ values / total)
        effective = total if self._counts_rows else float(total**2 / (weights @ weights))
        squares = float(weights @ (values - mean) ** 2)
        return Tally(int(np.count_nonzero(weights)), total, effective, (mean,), squares)
