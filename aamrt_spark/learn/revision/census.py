"""A table's rows, counted between the marks of the leaves that they reach."""

import math
import re
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

import numpy as np
import pyarrow as pa

from aamrt_spark.learn.baseline import LEVELS
from aamrt_spark.model.baseline import Baseline
from aamrt_spark.model.columns import Column
from aamrt_spark.model.errors import AamrtError
from aamrt_spark.model.features import TIME_TYPES
from aamrt_spark.model.fit import Fit
from aamrt_spark.model.routing import label_rows, read_columns
from aamrt_spark.model.tree import ROOT

_WIDTH = len(LEVELS) + 1
_CHANCE = 2  # times the root of 1/n + 1/m: Kolmogorov and Smirnov's bound, at about 1 in 1,000
_SURE = 4.5  # standard errors, since every leaf and column is tried
_TAIL = 0.88  # a number's tail starts at a mark with this share short of it, or at the last
_FOLD = 3  # a new group's tail holds at least this many times the rows that it did
_WIDER = 1.5  # or, with no marks, widens the column's variance this much
_SHRUNK = 0.2  # of its share, which a cluster must have lost for a group to be its own
SMALLEST_GROUP = 0.02  # of the rows
UNLIKE = 0.01  # the misfit that counts
_PERIOD = re.compile(r"(19|20)\d\d((0[1-9]|1[0-2])([0-3]\d)?)?")
_YEAR = re.compile(rf"(?<!\d){_PERIOD.pattern}(?!\d)")


def columns_of(fit: Fit, table: pa.Table) -> dict[str, Column]:
    """Those of the model's features that the table has, in a type that it can read."""
    columns: dict[str, Column] = {}
    for feature in fit.readable:
        with suppress(AamrtError):
            columns |= read_columns((feature,), table)
    return columns


class Census:
    """`fit` has been carried along from `before`, so what differs from its marks is no drift.

    Later dates, and the greater ages of an older log, are neither strange nor a misfit.
    """

    def __init__(self, fit: Fit, before: Baseline, table: pa.Table, weights: np.ndarray) -> None:
        leaves = fit.tree.leaves
        self._fit, self._weights = fit, weights
        self._leaves = label_rows(fit.tree, table, {leaf: i for i, leaf in enumerate(leaves)})
        members = [np.flatnonzero(self._leaves == i) for i in range(len(leaves))]
        self._columns = list(columns_of(fit, table).values())
        ageing = fit.events.ageing if fit.events else ()
        self._timeless = [
            j
            for j, column in enumerate(self._columns)
            if not (_tells_the_time(column) or column.feature.name in ageing)
        ]
        shape = len(self._columns), len(leaves)
        self._cells = np.full((shape[0], table.num_rows), -1, np.int8)
        self._then, self._n_then = np.ones((*shape, _WIDTH)), np.ones(shape)
        for j, column in enumerate(self._columns):
            name = column.feature.name
            for i, leaf in enumerate(leaves):
                if marks := fit.baseline.at(leaf, name):
                    rows = members[i][~column.missing[members[i]]]
                    points = [*marks.moved(fit.baseline.drift(name)).points[: _WIDTH - 1]]
                    were = marks.moved(before.drift(name)).points
                    if column.feature.kind == "quantitative":  # rows left behind are not new
                        points[0], points[-1] = min(points[0], were[0]), max(points[-1], were[-1])
                    self._cells[j, rows] = _cells(column, rows, points)
                    self._then[j, i, : len(points)] = marks.shares[: len(points)]
                    self._then[j, i, len(points) : -1] = marks.shares[len(points) - 1]
                    self._n_then[j, i] = marks.n_rows

    def misfit(self, counted: np.ndarray) -> float:
        """Of these rows, the share that is out of place beyond chance, summed over the columns."""
        n_rows = sum(self._out_of_place(j, counted).sum() for j in self._timeless)
        return float(n_rows / max(1, counted.sum()))

    def has_moved(self, name: str) -> bool:
        """Whether a column differs from its marks in some leaf, beyond chance."""
        j = [column.feature.name for column in self._columns].index(name)
        return bool(self._out_of_place(j, np.ones(len(self._leaves), bool)).any())

    def _out_of_place(self, j: int, counted: np.ndarray) -> np.ndarray:
        now, n_now = self._counted(j, counted)
        return (np.abs(now - self._then[j]).max(axis=1) - self._chance(j, n_now)).clip(0) * n_now

    def strangers(self, counted: np.ndarray) -> list[tuple[str, np.ndarray]]:
        """Masks of rows that may be a new group, each with its column, the largest first.

        They crowd one tail of a column, in leaves whose other rows are as they were.
        """
        found = [
            (column.feature.name, mask)
            for j, column in enumerate(self._columns)
            if j in self._timeless
            for mask in (
                self._crowded_tails(j, column, counted)
                if self._cells[j].max(initial=-1) >= 0
                else self._widening_tails(column, counted)
            )
            if np.average(mask, weights=self._weights) >= SMALLEST_GROUP
        ]
        return sorted(found, key=lambda pair: -pair[1].sum())

    def home_of(self, group: np.ndarray, counted: np.ndarray) -> int | None:
        """The cluster that has shrunk since the baseline by about these rows, if there is one."""
        tree, baseline = self._fit.tree, self._fit.baseline
        positions = np.array([tree.positions[leaf] for leaf in tree.leaves])
        sampled = [[m.n_rows for m in baseline.marks.get(n, {}).values()] for n in tree.leaves]
        sizes = (
            [max(own, default=0) for own in sampled]
            if any(sampled)
            else [tree.nodes[n].n_rows for n in tree.leaves]
        )
        then = np.bincount(positions, sizes) / sum(sizes)
        now = np.bincount(positions[self._leaves], counted & ~group, len(then))
        lacking = then - now / max(1, now.sum())
        left = np.abs(then - (now + group.sum()) / (now.sum() + group.sum()))
        mended = (lacking - left) * (left < lacking / 2) * (lacking > _SHRUNK * then)
        return tree.cluster_ids[mended.argmax()] if mended.any() else None

    def _crowded_tails(self, j: int, column: Column, counted: np.ndarray) -> Iterator[np.ndarray]:
        is_number, n_then = column.feature.kind == "quantitative", self._n_then[j]
        cumulative, n_now = self._counted(j, counted)
        for sign in (1, -1)[: 1 + is_number]:
            # (leaves, marks): the shares short of each mark, so that the tail lies beyond it.
            now, then = (
                s[:, :-1] if sign > 0 else 1 - s[:, -2::-1] for s in (cumulative, self._then[j])
            )
            excess = (1 - now / then.clip(1e-9)).clip(0, 1)
            rest = now[:, None, :] / (1 - excess).clip(1e-9)[:, :, None]
            off = np.tril(np.abs(rest - then[:, None, :])).max(axis=2)
            n_left = (1 - excess) * n_now[:, None]
            is_tail = (then >= _TAIL) & is_number | (np.arange(_WIDTH - 1) == _WIDTH - 2)
            is_crowded = is_tail & (1 - now >= _FOLD * (1 - then)) & (n_left >= 1)
            is_crowded &= off <= self._chance(j, n_left.T).T / 2 + excess / 4
            at = np.arange(len(now)), (excess * is_crowded).argmax(axis=1)
            n_new = (excess * is_crowded)[at] * n_now
            pooled = (now[at] * n_now + then[at] * n_then) / (n_now + n_then)
            variance = (pooled * (1 - pooled) * n_now * (1 + n_now / n_then)) @ (n_new > 0)
            if n_new.sum() <= _SURE * math.sqrt(max(0, variance)):
                continue
            mask = np.zeros(len(counted), bool)
            for i in np.flatnonzero(n_new):
                rows = np.flatnonzero(counted & (self._leaves == i) & (self._cells[j] >= 0))
                if is_number:  # the nearest are the tail that was always there
                    rows = rows[np.argsort(-sign * column.numbers[rows])]
                    share = np.cumsum(self._weights[rows]) / self._weights[rows].sum()
                    mask[rows[share <= n_new[i] / n_now[i] + 1e-9]] = True
                else:
                    mask[rows[self._cells[j, rows] == _WIDTH - 1]] = True
            yield mask

    def _widening_tails(self, column: Column, counted: np.ndarray) -> Iterator[np.ndarray]:
        """With no marks, the farthest rows without which the column varies as it did."""
        fit, rows = self._fit, np.flatnonzero(counted & ~column.missing)
        deviation = fit.deviations.get(column.feature.name)
        if not (deviation and len(rows) and column.feature.kind == "quantitative"):
            return
        position = fit.target_positions[column.feature.name]
        target, channel = fit.targets[position], sum(t.n_channels for t in fit.targets[:position])
        values = (target.transformed(column)[rows] - target.centre) / target.unit
        offsets = ((values - fit.tree.nodes[ROOT].mean[channel]) / deviation).clip(-1e9, 1e9)
        if np.mean(offsets**2) > _WIDER:
            order = np.argsort(offsets * np.sign(offsets.mean()))
            is_usual = np.cumsum(offsets[order] ** 2) <= np.arange(1, len(rows) + 1)
            n_usual = np.flatnonzero(is_usual).max(initial=len(rows) // 2) + 1
            yield np.isin(np.arange(len(counted)), rows[order[n_usual:]])

    def _counted(self, j: int, counted: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """By leaf: the share of the weight up to each mark, and the number of rows."""
        rows, n_leaves = counted & (self._cells[j] >= 0), self._then.shape[1]
        cells = self._leaves[rows] * _WIDTH + self._cells[j, rows]
        sums = np.bincount(cells, self._weights[rows], n_leaves * _WIDTH).reshape(-1, _WIDTH)
        shares = sums.cumsum(axis=1) / sums.sum(axis=1, keepdims=True).clip(1e-300)
        return shares, np.bincount(self._leaves[rows], minlength=n_leaves)

    def _chance(self, j: int, n_now: np.ndarray) -> np.ndarray:
        return _CHANCE * np.sqrt(1 / self._n_then[j] + 1 / np.maximum(n_now, 1))


def _tells_the_time(column: Column) -> bool:
    """A date, or a period written as a number or a word: 2024, 202403 or 2024-Q1."""
    feature = column.feature
    if feature.type in TIME_TYPES or column.missing.all():
        return feature.type in TIME_TYPES
    if feature.kind != "quantitative":
        return all(_YEAR.search(str(value)) for value in feature.categories or [""])
    numbers = column.numbers[~column.missing]
    return all(_PERIOD.fullmatch(f"{end:.12g}") for end in (numbers.min(), numbers.max()))


def _cells(column: Column, rows: np.ndarray, points: list[Any]) -> np.ndarray:
    """What lies beyond the last point, or is no marked category, is in the last cell."""
    feature = column.feature
    if feature.kind == "quantitative":
        cells = np.searchsorted(points, column.numbers[rows])
        return np.where(cells < len(points), cells, _WIDTH - 1)
    values = {
        str(value): value for value in (*points * (feature.type == "string"), *feature.categories)
    }
    places = [place for place, point in enumerate(points) if point in values]
    codes = Column(feature, column.array.take(rows)).codes([values[points[i]] for i in places])
    return np.take([*places, _WIDTH - 1], codes)
