"""An outcome's figures at each node: those of all rows, less those that the rules have seen."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from aamrt_spark.model.outcome import NodeOutcome, Outcome, Tally
from aamrt_spark.numeric.block import Block
from aamrt_spark.prepare.outcome import OutcomeColumn
from aamrt_spark.stats.results import Moments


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
    counter = _Counter(outcome, sample, np.zeros(len(sample)) if seen is None else seen)
    nodes = {number: counter.node(moments[number], at_node[number]) for number in sorted(at_node)}
    return replace(outcome.record, tail=counter.tail, nodes=nodes)


class _Counter:
    def __init__(self, outcome: OutcomeColumn, sample: Block, seen: np.ndarray) -> None:
        encoding = sample.encoding
        self._outcome, self._target = outcome, encoding.targets[-1]
        self._counts_rows, self._weights, self._seen = (
            encoding.counts_rows,
            sample.row_weights,
            seen,
        )
        stop = encoding.channels.stop
        self._columns = [0, encoding.flags[-1], *range(stop - self._target.n_channels, stop)]
        self._values = sample.values[:, self._columns]
        self._has_value = self._values[:, 1] == 0
        record = outcome.record
        # From channels, one for each spelling and any other, to what is reported.
        self._to_means = np.eye(1)
        if not record.is_amount:
            class_of = [*outcome.class_of, -1][: self._target.n_channels]
            self._to_means = np.equal.outer(class_of, range(len(record.classes))).astype(float)
        self._in_focus = self._values[:, 2:] @ self._to_means[:, record.focus]

    @property
    def tail(self) -> float:
        values, weights = self._in_focus[self._has_value], self._weights[self._has_value]
        if not (self._outcome.record.is_amount and len(values) and np.ptp(values)):
            return 0.0
        offsets = values - np.average(values, weights=weights)
        return float(weights @ offsets**3 / (weights @ offsets**2)) * self._target.unit

    def node(self, moments: Moments, rows: np.ndarray) -> NodeOutcome:
        sums, seen, values = moments.sums[self._columns], self._seen[rows], self._values[rows]
        weight = max(0.0, float(sums[0] - sums[1]))
        n_rows = round(moments.n_rows * weight / (moments.weight or 1))
        if len(rows) and moments.weight != moments.n_rows:
            n_rows = round(moments.n_rows * self._has_value[rows].mean())
        n_judged = round(n_rows - (seen / self._weights[rows]).sum())
        judged = weight - float(seen.sum())
        if n_judged <= 0 or judged <= 0:
            return NodeOutcome(n_rows, weight, Tally())
        means = (sums[2:] - seen @ values[:, 2:]) @ self._to_means / judged
        effective = judged if self._counts_rows else n_judged * self._efficiency(rows)
        tally = Tally(n_judged, judged, effective, tuple(means.clip(0, 1).tolist()))
        if self._outcome.record.is_amount:
            squares = moments.squares[self._columns[2]] - seen @ values[:, 2] ** 2
            squares = max(0.0, squares - judged * means[0] ** 2) * self._target.unit**2
            own = tuple(self._target.own_units(means).tolist())
            tally = replace(tally, means=own, squares=float(squares))
        return NodeOutcome(n_rows, weight, tally)

    def _efficiency(self, rows: np.ndarray) -> float:
        """What a weighted row is worth: Kish's share, or less if heavy rows are unusual ones."""
        if not len(rows := rows[self._has_value[rows]]):
            rows = np.flatnonzero(self._has_value)
        weights, values = self._weights[rows] / self._weights[rows].mean(), self._in_focus[rows]
        squares = (values - np.average(values, weights=weights)) ** 2
        kish = 1 / np.mean(weights**2)
        return float(
            min(kish, weights @ squares / (weights**2 @ squares)) if np.ptp(values) else kish
        )
