"""Where having a value at all says something: tick boxes, and blocks of missing values."""

from collections.abc import Mapping
from itertools import compress

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from aamrt_spark.model.columns import Column
from aamrt_spark.model.features import NUMBER_TYPES, Feature

_TICKS = {"1", "checked", "on", "selected", "t", "true", "x", "y", "yes", "✓", "✔"}
_DENIALS = {"", "0", "f", "false", "n", "no", "none"}
_BLANKS = 0.2  # with fewer, one word in every row is a constant with gaps
_SMALLEST_BLOCK, _FULL_BLOCK = 0.05, 0.2  # of the rows
# A flag's error is half a number's. At that, the rows with the farthest values would join the
# block, whose own rows have no say in its mean.
_WEIGHT = 2
_TOGETHER = 0.9  # of the rows that lack either of two columns, the share that lack both


def is_tick_box(column: Column) -> bool:
    """A mark, or the text of the option, in some rows, and nothing in the others."""
    kind = column.feature.type
    if not column.missing.any() or column.missing.all():
        return False
    if kind in NUMBER_TYPES:
        return bool((column.numbers[~column.missing] == 1).all())
    if kind not in ("string", "boolean"):
        return False
    first, *others = pc.unique(column.array.filter(pa.array(~column.missing)))[:2].to_pylist()
    word = str(first).strip().casefold()
    is_option = kind == "string" and word not in _DENIALS and column.missing.mean() >= _BLANKS
    return not others and (is_option or word in _TICKS)


def as_flag(column: Column) -> Column:
    feature = Feature(column.feature.name, "boolean", "nominal", (False, True))
    return Column(feature, pa.array(~column.missing))


def in_blocks(columns: Mapping[str, Column]) -> dict[str, float]:
    """The columns that are missing in the same rows as another, with the weight of that.

    It is less for a small block, as a rare flag's is.
    """
    shares = {name: float(column.missing.mean()) for name, column in columns.items()}
    names = [name for name in shares if _SMALLEST_BLOCK <= shares[name] <= 1 - _SMALLEST_BLOCK]
    if not names:
        return {}
    missing = np.array([columns[name].missing for name in names], np.float32)
    both, counts, n_rows = missing @ missing.T, missing.sum(axis=1), missing.shape[1]
    either = counts + counts[:, None] - both
    # Two nearly empty columns lack the same rows by chance, so the filled ones must agree too.
    agree = (both >= _TOGETHER * either) & (n_rows - either >= _TOGETHER * (n_rows - both))
    blocks = compress(names, agree.sum(axis=1) > 1)
    return {n: _WEIGHT * min(1.0, min(shares[n], 1 - shares[n]) / _FULL_BLOCK) for n in blocks}
