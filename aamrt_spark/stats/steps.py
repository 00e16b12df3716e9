"""Learners as generators, so that any number of them can share a scan.

A learner yields a list of requests, is sent one result per request, and finally returns its answer.
"""

from collections.abc import Callable, Generator, Sequence
from typing import Any, Protocol, TypeVar

from aamrt_spark.backends.executor.block import Block
from aamrt_spark.backends.executor.kernels import Request, gather_all
from aamrt_spark.tree.criterion import SquaredError

T = TypeVar("T")
Progress = Callable[[str], None]
Results = list[dict[Any, Any]]
Steps = Generator[list[Request], Results, T]


class Rows(Protocol):
    """Rows that answer requests. The criterion may be revised by the first answer."""

    @property
    def criterion(self) -> SquaredError: ...

    @property
    def weight(self) -> float: ...

    @property
    def scans(self) -> int: ...

    def answer(self, requests: Sequence[Request]) -> Results: ...


class RowsInMemory:
    scans = 0

    def __init__(self, block: Block, criterion: SquaredError) -> None:
        self.block = block
        self.criterion = criterion
        self.weight = block.weight

    def answer(self, requests: Sequence[Request]) -> Results:
        return by_request(dict(gather_all(requests, self.block)), len(requests))


def by_request(totals: dict[Any, Any], n_requests: int) -> Results:
    results: Results = [{} for _ in range(n_requests)]
    for (position, key), value in totals.items():
        results[position][key] = value
    return results


def asking(request: Request) -> Steps[Any]:
    """The learner that asks for one total."""
    (result,) = yield [request]
    return result[None]


def run(learner: Steps[T], rows: Rows) -> T:
    try:
        requests = next(learner)
        while True:
            requests = learner.send(rows.answer(requests))
    except StopIteration as stop:
        return stop.value


def together(learners: Sequence[Steps[Any]]) -> Steps[list[Any]]:
    """One learner that advances all of `learners` with each scan, and returns all their answers."""
    answers: list[Any] = [None] * len(learners)
    replies: dict[int, Any] = dict.fromkeys(range(len(learners)))
    while True:
        asked = {}
        for position, reply in replies.items():
            try:
                asked[position] = learners[position].send(reply)
            except StopIteration as stop:
                answers[position] = stop.value
        if not asked:
            return answers
        results = iter((yield [request for requests in asked.values() for request in requests]))
        replies = {
            position: [next(results) for _ in requests] for position, requests in asked.items()
        }
