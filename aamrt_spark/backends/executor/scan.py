"""What one scan does to each batch. Runs on executors, so it imports no scikit-learn."""

from collections.abc import Callable, Hashable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa

from aamrt_spark.backends.executor.block import Block
from aamrt_spark.backends.executor.kernels import Request, gather_all
from aamrt_spark.backends.executor.survey import survey_of

FINGERPRINT = "fingerprint"
SURVEY = "survey"


@dataclass(frozen=True)
class ScanTask:
    """Surveys the columns too, unless `most_distinct` is 0."""

    read: Callable[[pa.Table], Block]
    requests: Sequence[Request]
    most_distinct: int

    def __call__(self, table: pa.Table) -> Iterator[tuple[Hashable, Any]]:
        block = self.read(table)
        # Integer sums wrap round exactly, so neither order nor partitioning changes this.
        digests = block.hashes + (0 if block.weights is None else block.weights.view(np.uint64))
        yield FINGERPRINT, np.array([table.num_rows, digests.sum()], dtype=np.uint64)
        if self.most_distinct:
            survey = survey_of(block, self.most_distinct)
            yield SURVEY, survey
            if not np.isfinite(survey.moments.squares).all():
                return  # the driver refuses the table
        yield from gather_all(self.requests, block)
