"""Build trees that approximate a reference clustering, such as k-means'.

Each cut divides the node's centres in two, and minimises the surrogate cost: the squared distance
of every row to the nearest centre on its own side.
"""

from typing import NamedTuple

import numpy as np
from scipy import sparse

from aamrt_spark.backends.executor.kernels import bin_sums
from aamrt_spark.binning.cuts import Cut, Cuts, ordered_cut
from aamrt_spark.model.tree import ROOT, depth_of
from aamrt_spark.tree.limits import Limits
from aamrt_spark.tree.rows import RowsInMemory
from aamrt_spark.tree.splitter import first_best

_MAX_FEATURES = 32  # tried at a node: those along which its centres lie furthest apart
_MIN_CENTRE_DISTANCE = 0.1  # in category shares: closer centres are not split on a nominal


class _Option(NamedTuple):
    cost: float
    cut: Cut
    on_left: np.ndarray


class Guide:
    def __init__(self, rows: RowsInMemory, centres: np.ndarray, limits: Limits) -> None:
        self._max_depth, self._min_leaf = limits.max_depth, max(limits.min_leaf * rows.weight, 1e-9)
        self._cached_options: dict[
            tuple[bytes, bytes], list[_Option]
        ] = {}  # trees share their upper nodes
        self._block, self._is_nominal = rows.block, rows.criterion.is_nominal
        self._weights = rows.block.row_weights
        self._costs = rows.criterion.centre_costs(centres).T @ rows.block.values.T
        self._costs -= self._costs.min(axis=0)
        membership = np.eye(len(centres))[self._costs.argmin(axis=0)]
        self._costs *= self._weights
        counts = bin_sums(rows.block, np.arange(len(rows.block)), membership)
        self._centre_positions, self._spreads = _centre_positions(counts, self._is_nominal)

    def tree(self, balance: float = 0.0) -> Cuts:
        """Where it can, a cut leaves at least the share `balance` of the centres on each side."""
        cuts = {}
        stack = [(ROOT, np.arange(len(self._block)), np.arange(len(self._costs)))]
        while stack:
            node, rows, centres = stack.pop()
            levels = self._max_depth - depth_of(node)
            if len(centres) < 2 or levels < 1:
                continue
            key = rows.tobytes(), np.sort(centres).tobytes()
            if key not in self._cached_options:
                self._cached_options[key] = self._options(rows, centres)
            options = self._cached_options[key]
            needed = max(int(balance * len(centres)), len(centres) - 2 ** (levels - 1))
            balanced = [o for o in options if needed <= len(o.on_left) <= len(centres) - needed]
            if options := balanced or options:
                _, cuts[node], on_left = options[first_best(-np.array([o.cost for o in options]))]
                left = self._block.goes_left(cuts[node], rows)
                on_right = np.setdiff1d(centres, on_left)
                stack += [(2 * node, rows[left], on_left), (2 * node + 1, rows[~left], on_right)]
        return cuts

    def _options(self, rows: np.ndarray, centres: np.ndarray) -> list[_Option]:
        """The cheapest cut for each number of centres on the left."""
        places = self._centre_positions[:, centres]
        apart = places.var(axis=1) / self._spreads
        features = np.sort(np.argsort(-apart, kind="stable")[:_MAX_FEATURES])
        orders = np.argsort(places[features], axis=1, kind="stable")
        costs, n_bins = self._costs[centres].take(rows, axis=1), self._block.encoding.n_bins
        n_cuts, ones, starts = len(centres) - 1, np.ones(len(rows)), np.arange(len(rows) + 1)
        lines = np.empty((n_cuts + 1, len(rows)))
        lines[-1] = self._weights[rows]
        sums, all_right = (
            np.empty((len(features), n_bins, n_cuts + 1)),
            np.empty((len(features), n_cuts)),
        )
        for i, (feature, order) in enumerate(zip(features, orders, strict=True)):
            lines[0] = costs[order[0]]
            for n_left in range(1, n_cuts):
                np.minimum(lines[n_left - 1], costs[order[n_left]], out=lines[n_left])
            right = np.full(len(rows), np.inf)
            for n_left in range(n_cuts, 0, -1):
                np.minimum(right, costs[order[n_left]], out=right)
                lines[n_left - 1] -= right
                all_right[i, n_left - 1] = right.sum()
            binned = self._block.bins[feature].take(rows)
            sums[i] = sparse.csc_matrix((ones, binned, starts), (n_bins, len(rows))) @ lines.T

        # From here arrays are (features, bins, cuts); `extra` is the cost of sending a bin left.
        extra, weights = sums[..., :-1], sums[..., -1:]
        prefers_left = extra < 0
        totals = extra[:, :-1].cumsum(axis=1) + np.minimum(extra[:, -1:], 0)
        on_left = weights[:, :-1].cumsum(axis=1) + weights[:, -1:] * prefers_left[:, -1:]
        ordered = np.take_along_axis(places[features], orders, axis=1)[:, None]
        borders = np.arange(n_bins - 1)[:, None] + 0.5
        allowed = (ordered[..., :-1] <= borders) & (borders <= ordered[..., 1:])
        allowed &= weights[:, :-1].cumsum(axis=1) > 0
        nominal = self._is_nominal[features]
        totals[nominal] = np.minimum(extra[nominal], 0).sum(axis=1, keepdims=True)
        on_left[nominal] = (weights * prefers_left)[nominal].sum(axis=1, keepdims=True)
        allowed[nominal] = np.diff(ordered[nominal]) > _MIN_CENTRE_DISTANCE
        allowed &= np.minimum(on_left, lines[-1].sum() - on_left) >= self._min_leaf
        totals = np.where(allowed, totals + all_right[:, None], np.inf).reshape(-1, n_cuts)

        options = []
        for j, at in enumerate(totals.argmin(axis=0)):
            i, last_left = divmod(int(at), n_bins - 1)
            if np.isfinite(totals[at, j]):
                cut = ordered_cut(int(features[i]), last_left, prefers_left[i, -1, j], n_bins)
                if nominal[i]:
                    cut = Cut(cut.feature, prefers_left[i, :, j].copy())
                options.append(_Option(float(totals[at, j]), cut, centres[orders[i, : j + 1]]))
        return options


def _centre_positions(counts: np.ndarray, is_nominal: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Where each centre lies along each feature (features, centres), and each feature's variance.

    Along an ordered feature that is its rows' mean bin; along a nominal, the first principal
    component of its shares of the categories.
    """
    present, numbers = counts[:, :-1], np.arange(counts.shape[1] - 1)
    totals = present.sum(axis=1)
    places = np.full(totals.shape, float(len(numbers)))  # with no values, beyond them all
    np.divide(numbers @ present, totals, out=places, where=totals > 0)
    overall = present.sum(axis=2) / np.maximum(totals.sum(axis=1, keepdims=True), 1e-9)
    spreads = overall @ numbers**2 - (overall @ numbers) ** 2
    for feature in np.flatnonzero(is_nominal):
        shares = (counts[feature] / np.maximum(counts[feature].sum(axis=0), 1e-9)).T
        left, singular, _ = np.linalg.svd(shares - shares.mean(axis=0), full_matrices=False)
        places[feature], spreads[feature] = (
            left[:, 0] * singular[0],
            1 - overall[feature] @ overall[feature],
        )
    return places, np.maximum(spreads, 1e-9)
