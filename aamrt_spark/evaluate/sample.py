"""Draw the labelled sample for the indices that cannot be computed from sums."""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from aamrt_spark.backends.executor.labels import Labels, read_labels
from aamrt_spark.evaluate.partition import Partition
from aamrt_spark.sampling.draw import SAMPLE_CELLS, draw_sample
from aamrt_spark.settings import Settings
from aamrt_spark.stats.backend import Backend

SAMPLE_ROWS = 10_000
PAIRED_ROWS = 2000  # for work that grows with the square of the rows


@dataclass(frozen=True, eq=False)
class Sample:
    """Rows that are in a cluster, in random order, so that the first few are a sample too."""

    rows: pa.Table
    labels: Labels


def draw_labelled_sample(backend: Backend, partition: Partition, settings: Settings) -> Sample:
    """Draw it, and reject a label column with too many values before any full scan."""
    affordable = max(PAIRED_ROWS, SAMPLE_CELLS // partition.space.encoding.n_values)
    size = min(settings.sample_size, SAMPLE_ROWS, affordable)
    rows = draw_sample(backend, partition.names, size, settings.seed)
    labels = read_labels(partition.key, rows)
    classes = [read_labels(partition.truth, rows).codes] if partition.truth else []
    # Ordered by content first, so that the backend and the order of the rows do not matter.
    order = np.lexsort([*classes, labels.codes, partition.space.encode(rows).digests])
    order = np.random.default_rng(settings.seed).permutation(order[labels.codes[order] >= 0])
    return Sample(rows.take(order), Labels(labels.values, labels.codes[order]))
