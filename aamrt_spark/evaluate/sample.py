"""Draw the labelled sample for the indices that cannot be computed from sums."""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from aamrt_spark.evaluate.partition import Partition
from aamrt_spark.model.errors import AamrtError
from aamrt_spark.numeric.labels import Labels, read_labels
from aamrt_spark.numeric.weights import weighted_rows
from aamrt_spark.sampling.draw import SAMPLE_CELLS, draw_sample
from aamrt_spark.settings import Settings
from aamrt_spark.stats.backend import Backend

SAMPLE_ROWS = 10_000
PAIRED_ROWS = 2000  # for work that grows with the square of the rows


@dataclass(frozen=True, eq=False)
class Sample:
    """Rows that are in a cluster, in random order, so that the first few are a sample too.

    If it `is_redrawn`, rows occur in proportion to their weights, and so count alike.
    """

    rows: pa.Table
    labels: Labels
    is_redrawn: bool


def draw_labelled_sample(backend: Backend, partition: Partition, settings: Settings) -> Sample:
    """Draw it, and reject a label column with too many values before any full scan."""
    affordable = max(PAIRED_ROWS, SAMPLE_CELLS // partition.space.encoding.n_values)
    size = min(settings.sample_size, SAMPLE_ROWS, affordable)
    rows = draw_sample(backend, partition.names, size, settings.seed)
    rows, weights = weighted_rows(rows, partition.row_weights)
    if partition.row_weights and rows.num_rows == 0:
        raise AamrtError(
            f"Column {partition.row_weights.name!r} gives every sampled row the weight 0, which "
            "leaves none to evaluate. Check the weights, or filter out such rows."
        )
    labels = read_labels(partition.key, rows)
    classes = [read_labels(partition.truth, rows).codes] if partition.truth else []
    # Ordered by content first, so that the backend and the order of the rows do not matter.
    ties = [] if weights is None else [weights]
    order = np.lexsort([*ties, *classes, labels.codes, partition.space.encode(rows).digests])
    random = np.random.default_rng(settings.seed)
    order = random.permutation(order[labels.codes[order] >= 0])
    is_redrawn = False
    if weights is not None and (is_redrawn := bool(weights.min() < weights.max())):
        order = random.permutation(order[_in_proportion(weights[order], size)])
    return Sample(rows.take(order), Labels(labels.values, labels.codes[order]), is_redrawn)


def _in_proportion(weights: np.ndarray, most: int) -> np.ndarray:
    """Positions, evenly spaced by weight. Whole weights that fit are so many copies."""
    ends = np.cumsum(weights)
    size = min(int(ends[-1]), most) if (weights % 1 == 0).all() else len(weights)
    return np.searchsorted(ends, (np.arange(size) + 0.5) * ends[-1] / size)
