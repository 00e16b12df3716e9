"""Flags that together are one category, as one-hot encoding writes it."""

import re
from collections.abc import Iterator, Mapping

import numpy as np
import pyarrow as pa

from aamrt_spark.model.columns import Column
from aamrt_spark.model.features import NUMBER_TYPES, Feature

_CHANCE_OVERLAPS = 10  # independent flags that would share so many rows never share none


def find_dummies(columns: Mapping[str, Column]) -> Iterator[dict[str, np.ndarray]]:
    """Sets of flags, with the rows of each, of which no row has two.

    Every row has one, or else their names start alike, as when the first category was dropped.
    """
    flags = {n: rows for n in sorted(columns) if (rows := _set_rows(columns[n])) is not None}
    by_start: dict[str, list[str]] = {}
    for name in flags:
        for separator in re.finditer(r"[\W_]+|(?<=[a-z])(?=[A-Z\d])", name):
            by_start.setdefault(name[: separator.end()].casefold(), []).append(name)
    for _, names in sorted(by_start.items()):
        if names[1:] and flags.keys() >= set(names):
            table = np.array([flags[name] for name in names])
            counts, n_set = table.sum(axis=1), table.sum(axis=0)
            expected = (counts.sum() ** 2 - counts @ counts) / 2 / len(n_set)
            if n_set.max() == 1 and expected >= _CHANCE_OVERLAPS:
                yield {name: flags.pop(name) for name in names}
    yield from _covering(flags)


def _covering(flags: Mapping[str, np.ndarray]) -> Iterator[dict[str, np.ndarray]]:
    if not flags:
        return
    names = sorted(flags, key=lambda name: -flags[name].sum())
    table = np.array([flags[name] for name in names], np.float32)
    overlaps, is_free = table @ table.T, np.ones(len(names), bool)
    for first in range(len(names)):
        chosen, may_join = [first], is_free & is_free[first] & (overlaps[first] == 0)
        while may_join.any():
            chosen.append(int(may_join.argmax()))
            may_join &= overlaps[chosen[-1]] == 0
        if chosen[2:] and overlaps[chosen, chosen].sum() == table.shape[1]:  # two are copies
            is_free[chosen] = False
            yield {names[i]: flags[names[i]] for i in chosen}


def _set_rows(column: Column) -> np.ndarray | None:
    if column.feature.type == "boolean":
        rows = column.codes((True,)) == 0
    elif column.feature.type in NUMBER_TYPES and np.isin(column.numbers, (0, 1)).all():
        rows = column.numbers == 1
    else:
        return None
    return rows if rows.any() and not (rows.all() or column.missing.any()) else None


def as_category(name: str, flags: Mapping[str, np.ndarray]) -> Column:
    codes = np.arange(1, len(flags) + 1) @ np.array(list(flags.values()))
    feature = Feature(name, "integer", "nominal", tuple(np.unique(codes).tolist()))
    return Column(feature, pa.array(codes))


def shares_of(flags: Mapping[str, np.ndarray]) -> dict[str, float]:
    """Each flag's part of the category's variance, and so of its weight."""
    variances = {name: float(rows.var()) for name, rows in flags.items()}
    return {name: variance / sum(variances.values()) for name, variance in variances.items()}
