"""Build trees that approximate a reference clustering, such as k-means'.

Each cut divides the node's centres in two, and minimises the surrogate cost: the squared distance
of every row to the nearest centre on its own side.
"""

from itertools import pairwise
from typing import NamedTuple

import numpy as np

from aamrt_spark.binning.cuts import Cut, Cuts, ordered_cut
from aamrt_spark.model.tree import ROOT, depth_of
from aamrt_spark.numeric.block import BAND_CELLS
from aamrt_spark.numeric.kernels import bin_sums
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
        step = max(1, BAND_CELLS // max(1, costs.size))
        bands = [
            self._side_costs(rows, costs, features[i : i + step], orders[i : i + step])
            for i in range(0, len(features), step)
        ]
        # From here arrays are (cuts, features, bins); `extra` is the cost of sending a bin left.
        extra, all_right, weights = (np.hstack(parts) for parts in zip(*bands, strict=True))
        prefers_left, up_to = extra < 0, weights[..., :-1].cumsum(axis=2)
        totals = extra[..., :-1].cumsum(axis=2)
        totals += np.minimum(extra[..., -1:], 0)
        on_left = up_to + weights[..., -1:] * prefers_left[..., -1:]
        ordered = np.take_along_axis(places[features], orders, axis=1).T[..., None]
        borders = np.arange(n_bins - 1) + 0.5
        allowed = (ordered[:-1] <= borders) & (borders <= ordered[1:]) & (up_to > 0)
        if (nominal := self._is_nominal[features]).any():
            totals[:, nominal] = np.minimum(extra[:, nominal], 0).cumsum(axis=2)[..., -1:]
            on_left[:, nominal] = (weights[:, nominal] * prefers_left[:, nominal]).sum(2)[..., None]
            allowed[:, nominal] = np.diff(ordered[:, nominal], axis=0) > _MIN_CENTRE_DISTANCE
        allowed &= np.minimum(on_left, self._weights[rows].sum() - on_left) >= self._min_leaf
        totals = np.where(allowed, totals + all_right[..., None], np.inf).reshape(len(extra), -1)

        options = []
        for j, at in enumerate(totals.argmin(axis=1)):
            i, last_left = divmod(int(at), n_bins - 1)
            if np.isfinite(totals[j, at]):
                cut = ordered_cut(int(features[i]), last_left, prefers_left[j, i, -1], n_bins)
                if nominal[i]:
                    cut = Cut(cut.feature, prefers_left[j, i].copy())
                options.append(_Option(float(totals[j, at]), cut, centres[orders[i, : j + 1]]))
        return options

    def _side_costs(
        self, rows: np.ndarray, costs: np.ndarray, features: np.ndarray, orders: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Each bin's extra cost on the left, the cost of all on the right, and each bin's weight.

        The first axis is the number of centres on the left, less one, and the second the feature.
        """
        n_cuts, n_bins = len(costs) - 1, self._block.encoding.n_bins
        binned = np.array([self._block.bins[feature].take(rows) for feature in features])
        landing = (binned + np.arange(len(features))[:, None] * n_bins).ravel()

        def histogram(values: np.ndarray) -> np.ndarray:
            return np.bincount(landing, values.ravel(), len(features) * n_bins).reshape(-1, n_bins)

        lefts = costs.take(orders.T[:-1], axis=0)
        for fewer, more in pairwise(lefts):
            np.minimum(fewer, more, out=more)
        right = costs.take(orders[:, -1], axis=0)
        extra, all_right = np.empty((n_cuts, len(features), n_bins)), np.empty(lefts.shape[:2])
        for cut in reversed(range(n_cuts)):
            lefts[cut] -= right
            extra[cut], all_right[cut] = histogram(lefts[cut]), right.sum(axis=1)
            if cut:
                np.minimum(right, costs.take(orders[:, cut], axis=0), out=right)
        return extra, all_right, histogram(np.tile(self._weights.take(rows), len(features)))[None]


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
