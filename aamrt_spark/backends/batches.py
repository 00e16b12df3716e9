"""Work on batches of rows that is the same wherever this process gets them from."""

import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from typing import TypeVar

import numpy as np
import pyarrow as pa

from aamrt_spark.stats.requests import SampleRequest

T = TypeVar("T")
_MAX_THREADS = 8  # each holds a batch and its statistics


def on_threads(work: Callable[[pa.Table], T], batches: Iterable[pa.Table]) -> Iterator[T]:
    """Each batch's result, in order. Only a batch for each thread is read ahead."""
    threads = min(_MAX_THREADS, os.cpu_count() or 1)
    running: deque[Future[T]] = deque()
    with ThreadPoolExecutor(threads) as pool:
        for batch in batches:
            running.append(pool.submit(work, batch))
            if len(running) > threads:
                yield running.popleft().result()
        while running:
            yield running.popleft().result()


def in_batches_of(rows: int, tables: Iterable[pa.Table]) -> Iterator[pa.Table]:
    """All but the last have exactly `rows`, so that sums do not depend on how a table is stored."""
    held: list[pa.Table] = []
    room = rows
    for table in tables:
        start = 0
        while start < table.num_rows:
            held.append(table.slice(start, room))
            start, room = start + held[-1].num_rows, room - held[-1].num_rows
            if not room:
                yield pa.concat_tables(held)
                held, room = [], rows
    if held:
        yield pa.concat_tables(held)


def sampled_positions(n_rows: int, request: SampleRequest) -> np.ndarray:
    if n_rows <= request.size:
        return np.arange(n_rows)
    return np.sort(np.random.default_rng(request.seed).choice(n_rows, request.size, False))
