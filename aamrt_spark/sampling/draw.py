"""Drawing a uniform sample, of a size that the table's width allows."""

from collections.abc import Sequence

import numpy as np
import pyarrow as pa

from aamrt_spark.settings import Settings
from aamrt_spark.stats.backend import Backend
from aamrt_spark.stats.requests import SampleRequest
from aamrt_spark.stats.scheduler import table_empty

SAMPLE_CELLS = 10_000_000
MIN_SAMPLE_ROWS = 5000  # of a fit, however wide the table


def fit_sample_size(settings: Settings, n_columns: int) -> int:
    return min(settings.sample_size, max(MIN_SAMPLE_ROWS, SAMPLE_CELLS // n_columns))


def few_rows(width: int) -> int:
    """How many sampled rows to use for work that is repeated, or quadratic in the width."""
    return min(10_000, max(1000, 1_000_000 // width))


def spaced_rows(n_rows: int, most: int) -> np.ndarray:
    """The numbers of at most so many rows, evenly spaced, since a whole sample is sorted."""
    return np.linspace(0, n_rows, min(n_rows, most), endpoint=False).astype(int)


def draw_sample(backend: Backend, names: Sequence[str], size: int, seed: int) -> pa.Table:
    """All rows if there are at most `size`; otherwise about that many."""
    sample = backend.sample(SampleRequest(tuple(names), size, seed))
    if sample.num_rows == 0:
        raise table_empty()
    return sample
