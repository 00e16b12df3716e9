"""How many rows must stand behind a value or a figure before it is stored or shown.

Models and reports get shared, and what only a few rows have may be one person's. Rows are counted,
whatever their weights.
"""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import ArrayLike

_FEWEST_ROWS = 5
_ANSWERS = (
    "0", "1", "false", "true", "no", "yes", "n", "y",
    "", "-", "?", "missing", "n/a", "na", "none", "null", "other", "unknown",
)  # fmt: skip


def fewest_rows(n_rows: int) -> int:
    """In a table of `n_rows`. A tenth of a very small one is enough, but one row never is."""
    return min(_FEWEST_ROWS, max(2, -(-n_rows // 10)))


def are_few(counts: ArrayLike, n_rows: int) -> np.ndarray:
    """For each count, whether there are some rows, but too few."""
    return np.greater(counts, 0) & np.less(counts, fewest_rows(n_rows))


def may_be_named(values: pa.Array, counts: np.ndarray, n_rows: int) -> np.ndarray:
    """For each value, from the rows that have it. Yes, no and unknown are nobody's own."""
    is_common = counts >= fewest_rows(n_rows)
    if pa.types.is_temporal(values.type):  # whose text needs a database of time zones
        return is_common
    is_answer = pc.is_in(pc.utf8_lower(values.cast(pa.string())), pa.array(_ANSWERS))
    return is_common | is_answer.to_numpy(zero_copy_only=False)
