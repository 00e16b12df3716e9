"""The sample as rules are grown on it: its error has a part for the outcome that they may see.

The outcome is the encoding's last target. Elsewhere its weight is 0, so scans only count it.
"""

from dataclasses import replace
from functools import cached_property

import numpy as np

from aamrt_spark.binning.cuts import Cuts
from aamrt_spark.learn.outcome.holdout import seen_weights
from aamrt_spark.numeric.block import Block
from aamrt_spark.prepare.outcome import eased
from aamrt_spark.prepare.selection import Selection
from aamrt_spark.stats.requests import MomentsRequest
from aamrt_spark.stats.steps import run
from aamrt_spark.tree.binned_tree import measure
from aamrt_spark.tree.criterion import SquaredError
from aamrt_spark.tree.grower import grow_below
from aamrt_spark.tree.limits import Limits
from aamrt_spark.tree.rows import RowsInMemory

_SMALL_TREE = Limits(max_leaves=6, max_depth=4, min_leaf=0.02)


class Steering:
    """`seen` has the weight of each sampled row that the rules may see with its outcome."""

    def __init__(self, sample: RowsInMemory, selection: Selection) -> None:
        self.seen = seen_weights(sample.block, selection)
        self.block, self._plain = _masked(sample.block, self.seen, selection), sample.criterion
        self.channels = np.flatnonzero(sample.block.encoding.owners == len(self._plain.targets) - 1)
        (moments,) = RowsInMemory(self.block, self._plain).answer([MomentsRequest()])
        self._root = moments.group()
        self._features_error = self._plain.error(self._root) or 1.0
        self._outcome_error = self._plain.channel_errors(self._root)[self.channels].sum()

    @cached_property
    def ease(self) -> float:
        """What a small tree explains of the outcome, over what one explains of the features."""
        features, outcome = (
            grow_below({}, rows, _SMALL_TREE).explained(rows.criterion)
            for rows in (self._rows(0.0, 1.0), self._rows(1.0, 1.0))
        )
        return min(1.0, outcome / features) if features and outcome else 1.0

    def rows(self, weight: float) -> RowsInMemory:
        """With that share of the error for the outcome. The whole stays what the features' was."""
        return self._rows(weight, 1 - weight + weight * self.ease)

    def error_shares(self, cuts: Cuts) -> dict[int, float]:
        """Of the outcome's error, at each node."""
        rows = self._rows(1.0, 1.0)
        moments = run(measure(cuts), rows).moments
        return {n: rows.criterion.error(own) / self._features_error for n, own in moments.items()}

    def _rows(self, weight: float, reach: float) -> RowsInMemory:
        *features, outcome = self._plain.targets
        factor = weight * self._features_error / (self._outcome_error or np.inf)
        targets = [replace(target, factor=target.factor * (1 - weight)) for target in features]
        targets.append(replace(outcome, factor=factor))
        block = self.block
        if (projection := block.encoding.projection) is not None:
            scaled = projection[:, 1:] * np.sqrt(1 - weight), self._directions * np.sqrt(factor)
            encoding = replace(block.encoding, projection=np.hstack([projection[:, :1], *scaled]))
            block = replace(block, encoding=encoding)
        return RowsInMemory(block, SquaredError(block.encoding, targets, reach))

    @property
    def _directions(self) -> np.ndarray:
        """A projection puts hidden values at the mean, which thins the gains by their share."""
        encoding, sums = self.block.encoding, self._root.sums
        axes = np.eye(len(encoding.owners))[:, self.channels]
        directions = -encoding.over_present(self._plain.means(sums)[:, None] * axes)
        directions[encoding.channels] += axes
        return directions * np.sqrt(sums[0] / (self.seen.sum() or sums[0]))


def as_grown(sample: RowsInMemory, selection: Selection) -> RowsInMemory:
    """For an edit or a refit, whose outcome has its weight already."""
    weight = selection.outcome.record.weight if selection.outcome else 0.0
    return Steering(sample, selection).rows(weight) if weight else sample


def _masked(block: Block, seen: np.ndarray, selection: Selection) -> Block:
    """A row of which only some copies are seen becomes two. An amount's skew is eased."""
    outcome, encoding = selection.outcome, block.encoding
    assert outcome and block.table is not None
    parts = np.column_stack([seen, block.row_weights - seen])
    rows, is_hidden = np.nonzero(parts)
    values = outcome.values(block.column(outcome.feature))[rows]
    own = np.zeros((len(rows), encoding.targets[-1].n_channels))
    shown = values[is_hidden == 0]
    if outcome.record.is_amount:
        own[is_hidden == 0, 0] = eased(shown)
    else:
        own[is_hidden == 0] = np.eye(own.shape[1])[np.unique(shown, return_inverse=True)[1]]
    masked = block.take(rows)
    masked.values[:, encoding.channels.stop - own.shape[1] : encoding.channels.stop] = own
    masked.values[:, encoding.flags[-1]] = is_hidden
    weights = None if block.weights is None else parts[rows, is_hidden]
    table = block.table if len(rows) == len(block) else block.table.take(rows)
    return replace(masked, weights=weights, table=table)
