"""One scan, batch by batch: encode, answer every request, and add up the results."""

from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pyarrow as pa

from aamrt_spark.numeric.answers import answer
from aamrt_spark.numeric.block import Block
from aamrt_spark.stats.backend import Answers
from aamrt_spark.stats.encoding import Encoding
from aamrt_spark.stats.requests import FarthestRequest, HistogramRequest, MomentsRequest, Request
from aamrt_spark.stats.results import FarRows, GroupMoments

# Turns a batch into keyed results. Results with one key are added with `+`, in a fixed order.
Gather = Callable[[pa.Table], Iterable[tuple[Hashable, Any]]]
Pack = Callable[[pa.Table], pa.Array]  # turns a batch into binary cells


def add_into(totals: dict[Any, Any], results: Iterable[tuple[Hashable, Any]]) -> None:
    for key, value in results:
        totals[key] = totals[key] + value if key in totals else value


@dataclass(frozen=True, eq=False)
class Total:
    """One request's result for some batches, which found missing values in the `late` targets.

    Flagging every target in case would double each histogram. So a batch flags only what it
    meets, and a result that `has_flags` gains zeros when it is added to one with more.
    """

    result: Any
    late: tuple[int, ...]
    has_flags: bool

    def __add__(self, other: "Total") -> "Total":
        late = tuple(sorted({*self.late, *other.late}))
        with np.errstate(over="ignore", invalid="ignore"):
            return Total(self.widen(late) + other.widen(late), late, self.has_flags)

    def widen(self, late: Sequence[int]) -> Any:
        """The result with a flag for each of `late`, which is sorted and includes its own."""
        result = self.result
        if not self.has_flags or len(late) == len(self.late):
            return result

        def pad(array: np.ndarray) -> np.ndarray:
            places = np.searchsorted(self.late, sorted(set(late) - set(self.late)))
            return np.insert(array, array.shape[-1] - len(self.late) + places, 0.0, axis=-1)

        if isinstance(result, GroupMoments):
            return replace(result, sums=pad(result.sums), squares=pad(result.squares))
        if isinstance(result, FarRows):
            return replace(result, values=pad(result.values))
        return pad(result)


@dataclass(frozen=True, eq=False)
class Scan:
    """A `Gather`, keyed by each request's position. `read` makes a block of a batch."""

    encoding: Encoding
    requests: Sequence[Request]
    read: Callable[[pa.Table], Block]

    def __call__(self, table: pa.Table) -> Iterator[tuple[int, Total]]:
        block = self.read(table)
        late = block.encoding.nullable[len(self.encoding.nullable) :]
        for position, result in enumerate(answer(self.requests, block)):
            if result is not None:
                yield position, Total(result, late, self._has_flags(self.requests[position]))

    def answers(self, totals: dict[int, Total]) -> Answers:
        """On the driver, from the totals of all batches."""
        late = sorted({target for total in totals.values() for target in total.late})
        results = [
            totals[i].widen(late) if i in totals else None for i in range(len(self.requests))
        ]
        return Answers(self.encoding.with_late_flags(late), results)

    def _has_flags(self, request: Request) -> bool:
        if isinstance(request, MomentsRequest):
            return request.quantities is None
        if isinstance(request, HistogramRequest):
            return self.encoding.projection is None
        return isinstance(request, FarthestRequest)
