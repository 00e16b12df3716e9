"""Comparing two sets of rules on the sample: how much better one is, and whether by chance."""

import math
from typing import NamedTuple

import numpy as np

from aamrt_spark.learn.revision.rules import Rules
from aamrt_spark.model.tree import ROOT
from aamrt_spark.stats.steps import run
from aamrt_spark.tree.binned_tree import measure
from aamrt_spark.tree.rows import RowsInMemory

MATTERS = 0.03  # of all variation: what new rules must explain beyond the old ones
STANDARD_ERRORS = 3


class Gain(NamedTuple):
    """Shares of all variation."""

    size: float
    standard_error: float

    def exceeds(self, least: float) -> bool:
        return self.size >= least and self.size > STANDARD_ERRORS * self.standard_error


class Judge:
    def __init__(self, rows: RowsInMemory) -> None:
        self.rows = rows
        self._total = rows.criterion.error(run(measure({}), rows).moments[ROOT]) or math.inf
        self._total *= rows.criterion.reach
        self._costs: dict[Rules, np.ndarray] = {}

    def gain(self, old: Rules, new: Rules) -> Gain:
        """Each row's error is paired with its own, so that only the rows that differ add noise."""
        saved, weights = self._errors(old) - self._errors(new), self.rows.block.row_weights
        noise = np.linalg.norm(weights * (saved - np.average(saved, weights=weights)))
        return Gain(float(weights @ saved) / self._total, float(noise) / self._total)

    def explained(self, rules: Rules) -> float:
        tree = run(measure(rules.cuts, rules.ids), self.rows)
        return 1 - tree.error(self.rows.criterion) / self._total

    def moved(self, old: Rules, new: Rules) -> float:
        """The share of the rows whose id differs."""
        block = self.rows.block
        return float(np.average(old.labels(block) != new.labels(block), weights=block.weights))

    def _errors(self, rules: Rules) -> np.ndarray:
        """Each row's, about its cluster's centre, less a constant of its own."""
        if rules not in self._costs:
            block, criterion = self.rows.block, self.rows.criterion
            tree = run(measure(rules.cuts, rules.ids), self.rows)
            costs = block.values @ criterion.centre_costs(tree.centres(criterion))
            self._costs[rules] = costs[
                np.arange(len(block)), block.labels(tree.cuts, tree.clusters)
            ]
        return self._costs[rules]
