"""How a table's clusters have shifted from the previous model's, and which rows account for it.

A further cluster always explains more, so that shows nothing. A group of rows is new if taking it
away brings the clusters' means, and their error, back to where the previous model had them.
"""

from collections.abc import Iterator, Mapping

import numpy as np

from aamrt_spark.learn.revision.judge import STANDARD_ERRORS
from aamrt_spark.model.clusters import cluster_nodes
from aamrt_spark.model.features import TIME_TYPES
from aamrt_spark.model.fit import Fit
from aamrt_spark.model.targets import Target, target_of_channel
from aamrt_spark.model.tree import ROOT
from aamrt_spark.numeric.kernels import group_indicator
from aamrt_spark.tree.rows import RowsInMemory

_BEYOND_CHANCE = 3  # times the squared shift that two samples of one table would show
_SMALLEST = 0.02  # of the rows
_NEW = 0.6  # the share of a group that the previous table must have lacked
_OF_THE_SHIFT = 0.35  # and the share of the whole shift that it must account for
_SAME_ERROR = 0.05  # a relative change in the error per row that counts as none
_DRIFT, _DRIFTED_ERROR = 0.85, 0.3  # an eased column is stretched as it drifts
_NEAR, _FEW = 2, 0.15  # a scale is outgrown when few values lie within two deviations of its median
_STARTS, _ITERATIONS, _COLUMNS = 8, 8, 6


class Shift:
    """Of the rows whose `ids` the previous model has. Means come for all rows, then by cluster."""

    def __init__(self, previous: Fit, rows: RowsInMemory, ids: np.ndarray) -> None:
        self._rows, self._n_clusters = rows, previous.tree.n_clusters
        self._is_old = np.isin(ids, previous.tree.cluster_ids)
        self._positions = np.searchsorted(previous.tree.cluster_ids, ids) * self._is_old
        self._nodes = [previous.tree.nodes[ROOT], *cluster_nodes(previous.tree, previous.targets)]
        by_name = {name.casefold(): at for name, at in previous.target_positions.items()}
        targets, owners = rows.criterion.targets, rows.block.encoding.owners
        old = [by_name[target.feature.name.casefold()] for target in targets]
        means = np.array([node.mean for node in self._nodes])
        own = (means[:, target_of_channel(previous.targets) == at] for at in old)
        self._old = np.hstack(
            [*map(_in_channels, targets, (previous.targets[at] for at in old), own)]
        )
        is_timeless = np.array([t.feature.type not in TIME_TYPES for t in targets])  # dates move on
        self._factors = rows.criterion.factors * is_timeless[owners]
        self._sums = self._by_cluster(self._is_old, rows.block.values)
        self._means, self._present = self._state(self._sums)
        self._weight = self._sums[:, 0].sum()
        self._ratio = self._is_old.sum() / self._nodes[0].n_rows
        per_row = self._weight / max(1, self._is_old.sum())
        self._noise = (1 + self._ratio) * per_row * sum(n.error / n.size for n in self._nodes)

    @property
    def is_beyond_chance(self) -> bool:
        """Whether the clusters' means or their shares of the rows have changed."""
        old = np.array([node.size for node in self._nodes[1:]]) / self._nodes[0].size
        chance = np.sqrt(old * (1 - old) * (1 + self._ratio) / max(1, self._is_old.sum()))
        shares = self._sums[:, 0] / (self._weight or 1)
        return self._have_means_moved or bool((abs(shares - old) > STANDARD_ERRORS * chance).any())

    def new_groups(self, seed: int) -> list[np.ndarray]:
        """Masks of rows that may be one, the likeliest first."""
        if not self._have_means_moved:
            return []
        found = {g.tobytes(): g for g in (*self._beyond_a_cut(), *self._around_a_centre(seed))}
        scored = [(self.accounted_for(group), group) for group in found.values()]
        return [group for score, group in sorted(scored, key=lambda pair: -pair[0]) if score]

    def accounted_for(self, group: np.ndarray) -> float:
        """The share of the shift that a group accounts for; 0 unless the group is new."""
        block, rest = self._rows.block, self._is_old & ~group
        score = float(self._scores(self._by_cluster(rest, block.values)))
        if not score:
            return 0.0
        # Drift in a whole column moves every cluster alike and leaves their error as it was, so
        # that taking away its tail makes them tighter than before.
        old = self._old_error
        now, without = (self._error(rows) - old for rows in (self._is_old, rest))
        is_drift = self._in_common > score and now <= _SAME_ERROR * old
        return score * (not is_drift and abs(without) <= max(abs(now), _SAME_ERROR * old))

    @property
    def is_drift(self) -> bool:
        """Whether the clusters are as they were, but for one move of them all."""
        is_as_tight = self._error(self._is_old) <= (1 + _DRIFTED_ERROR) * self._old_error
        return self._in_common >= _DRIFT and is_as_tight

    @property
    def _in_common(self) -> float:
        """The share of the shift that all clusters have alike."""
        shift = self._means - self._old
        apart = np.sum(self._present * (shift - shift[0]) ** 2 * self._factors)
        return float(1 - apart / (self._squares.sum() or 1))

    @property
    def _old_error(self) -> float:
        return sum(node.error for node in self._nodes[1:]) / self._nodes[0].size

    @property
    def _squares(self) -> np.ndarray:
        return self._present * (self._means - self._old) ** 2 * self._factors

    @property
    def _have_means_moved(self) -> bool:
        return bool(self._squares.sum() > _BEYOND_CHANCE * self._noise)

    def _by_cluster(self, counted: np.ndarray, values: np.ndarray) -> np.ndarray:
        weights = self._rows.block.row_weights * counted
        return group_indicator(self._positions, self._n_clusters, weights) @ values

    def _state(self, sums: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """From (..., clusters, values): the means, and the weight behind each."""
        sums = np.concatenate([sums.sum(axis=-2, keepdims=True), sums], axis=-2)
        return self._rows.criterion.means(sums), self._rows.criterion.present(sums).clip(0)

    def _error(self, counted: np.ndarray) -> float:
        """Per row."""
        block, channels = self._rows.block, self._rows.block.encoding.channels
        sums, squares = (self._by_cluster(counted, v) for v in (block.values, block.squares))
        errors = squares[:, channels] - sums[:, channels] * self._rows.criterion.means(sums)
        return float(errors.sum(axis=0) @ self._rows.criterion.factors / sums[:, 0].sum())

    def _scores(self, rest: np.ndarray) -> np.ndarray:
        """For groups that would leave these sums (..., clusters, values): see `accounted_for`."""
        without, present = self._state(rest)
        shift, pull = self._means - self._old, self._means - without

        def product(a: np.ndarray, b: np.ndarray) -> np.ndarray:
            return (present * a * b) @ self._factors

        along, own = product(shift, pull), product(pull, pull)
        left = product(shift - pull, shift - pull).sum(axis=-1)
        scores = 1 - left / product(shift, shift).sum(axis=-1).clip(1e-300)
        share = 1 - rest[..., 0].sum(axis=-1) / self._weight
        is_new = (scores >= _OF_THE_SHIFT) & (share >= _SMALLEST) & (share <= 1 - _SMALLEST)
        is_new &= own.sum(axis=-1) > _BEYOND_CHANCE * self._noise
        # Within the clusters too, since a change in their sizes alone moves the mean of all rows.
        for lines in (slice(None), slice(1, None)):
            is_new &= along[..., lines].sum(axis=-1) > _NEW * own[..., lines].sum(axis=-1)
        return scores * is_new

    def _beyond_a_cut(self) -> Iterator[np.ndarray]:
        """For each of the most shifted columns, its best tail or category."""
        block, encoding = self._rows.block, self._rows.block.encoding
        shifts = np.bincount(encoding.owners, self._squares.sum(axis=0))
        by_name = dict(zip((t.feature.name for t in encoding.targets), shifts, strict=True))
        ranked = np.argsort([-by_name.get(b.feature.name, 0) for b in encoding.bins], kind="stable")
        for feature in ranked[:_COLUMNS]:
            used, binned = np.unique(block.bins[feature], return_inverse=True)
            cells, weights = (
                binned * self._n_clusters + self._positions,
                block.row_weights * self._is_old,
            )
            sums = group_indicator(cells, len(used) * self._n_clusters, weights) @ block.values
            below = np.tri(len(used), dtype=bool)
            tails = np.vstack([below, ~below]) & (used < encoding.n_bins - 1)
            groups = (
                np.eye(len(used), dtype=bool) if self._rows.criterion.is_nominal[feature] else tails
            )
            scores = self._scores(
                np.tensordot(~groups, sums.reshape(len(used), *self._sums.shape), 1)
            )
            if scores.any():
                yield groups[scores.argmax()][binned] & self._is_old

    def _around_a_centre(self, seed: int) -> Iterator[np.ndarray]:
        """k-means with the old centres held fixed and one free, from several starts."""
        block, criterion = self._rows.block, self._rows.criterion
        nearest = (block.values @ criterion.centre_costs(self._old[1:])).min(axis=1)
        distances = nearest + block.squares[:, block.encoding.channels] @ criterion.factors
        odds = distances.clip(1e-300) * self._is_old
        drawn = np.random.default_rng(seed).choice(len(block), _STARTS, p=odds / odds.sum())
        most_moved = np.argsort(-self._squares.sum(axis=1), kind="stable")[:_STARTS]
        beyond = (3 * self._means - 2 * self._old)[most_moved]
        for centre in (*beyond, *block.values[drawn, block.encoding.channels]):
            for _ in range(_ITERATIONS):
                own = block.values @ criterion.centre_costs(centre[None])[:, 0]
                group = (own < nearest) & self._is_old
                centre = criterion.means((group * block.row_weights) @ block.values)
            yield group


def outgrown_columns(rows: RowsInMemory, deviations: Mapping[str, float]) -> list[str]:
    """Those whose old scale no longer suits them, as after a change of units."""
    encoding, present, names = rows.block.encoding, rows.criterion.present(rows.block.values), []
    for position, target in enumerate(encoding.targets):
        channel = np.searchsorted(encoding.owners, position)
        if deviation := deviations.get(target.feature.name):
            distances = np.abs(rows.block.values[present[:, channel] > 0, 1 + channel])
            if len(distances) and np.mean(distances <= _NEAR * deviation) < _FEW:  # 0 is the median
                names.append(target.feature.name)
    return names


def _in_channels(target: Target, old: Target, means: np.ndarray) -> np.ndarray:
    """The old target's means, (nodes, channels), for the categories that the target has now."""
    if not target.is_nominal:
        return means
    by_value, total = dict(zip(old.feature.categories, means.T, strict=False)), means.sum(axis=1)
    listed = [by_value.get(value, 0 * total) for value in target.feature.categories]
    return np.array([*listed, total - sum(listed)]).T[:, : target.n_channels]
