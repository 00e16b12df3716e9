"""The rows that come to the driver, for the figures that sums cannot give."""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from aamrt_spark.backends.base import Backend
from aamrt_spark.evaluate.labels import Labels
from aamrt_spark.evaluate.subject import Subject
from aamrt_spark.model.errors import AamrtError
from aamrt_spark.settings import Settings

SAMPLE_ROWS = 10_000
PAIRED_ROWS = 2000  # for work that grows with the square of the rows
_SAMPLE_CELLS = 10_000_000


@dataclass(frozen=True, eq=False)
class Sample:
    """Rows that are in a cluster, in random order, so that the first few are a sample too."""

    rows: pa.Table
    labels: Labels


def draw_sample(backend: Backend, subject: Subject, settings: Settings) -> Sample:
    """Also refuses, before any pass over all rows, a column with plainly too many values."""
    affordable = max(PAIRED_ROWS, _SAMPLE_CELLS // subject.space.encoding.n_values)
    size = min(settings.sample_size, SAMPLE_ROWS, affordable)
    rows = backend.sample(subject.names, size, settings.seed)
    if rows.num_rows == 0:
        raise AamrtError("The table has no rows to evaluate.")
    labels = subject.labeller.read(rows)
    classes = [subject.truth.read(rows).codes] if subject.truth else []
    # Ordered by content first, so that the backend and the order of the rows do not matter.
    order = np.lexsort([*classes, labels.codes, subject.space.encode(rows).hashes])
    order = np.random.default_rng(settings.seed).permutation(order[labels.codes[order] >= 0])
    return Sample(rows.take(order), Labels(labels.values, labels.codes[order]))
