"""Learners as generators, so that any number of them can share a scan.

A learner yields a list of requests, is sent one result per request, and finally returns its answer.
"""

from collections.abc import Callable, Generator, Sequence
from typing import Any, Protocol, TypeVar

from aamrt_spark.stats.requests import Request

T = TypeVar("T")
Progress = Callable[[str], None]
Steps = Generator[list[Request], list[Any], T]


class Answerer(Protocol):
    def answer(self, requests: Sequence[Request]) -> list[Any]: ...


def silently(step: str) -> None:
    """The `Progress` that reports nothing."""


def ask(request: Request) -> Steps[Any]:
    """The learner that only returns one request's result."""
    (result,) = yield [request]
    return result


def run(learner: Steps[T], rows: Answerer) -> T:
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
