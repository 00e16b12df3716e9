"""Packing requests into scans that fit a memory budget, and noticing a table that changes."""

from collections.abc import Iterator, Sequence
from typing import Any

from aamrt_spark.model.errors import AamrtError
from aamrt_spark.settings import Settings
from aamrt_spark.stats.backend import Backend
from aamrt_spark.stats.encoding import Encoding
from aamrt_spark.stats.requests import Request, SummaryRequest, result_bytes
from aamrt_spark.stats.results import Summary


class Scheduler:
    """The one way to a backend's scans.

    Each must find `n_rows`, which if not given is known after the first. With `checksum`, each must
    also find the same values, to the last bit.
    """

    def __init__(
        self,
        backend: Backend,
        encoding: Encoding,
        *,
        memory_mb: float = Settings.memory_mb,
        n_rows: int | None = None,
        checksum: bool = False,
        n_leaves: int = 1,
    ) -> None:
        self.encoding, self.n_rows = encoding, n_rows
        self._backend, self._memory_mb, self._n_leaves = backend, memory_mb, n_leaves
        self._check = SummaryRequest(checksum=checksum)
        self._checksum: int | None = None

    def answer(self, requests: Sequence[Request]) -> list[Any]:
        return [result for group in self.within_budget(requests) for result in self.scan(group)]

    def within_budget(self, requests: Sequence[Request]) -> Iterator[list[Request]]:
        """The requests of each scan, in order."""
        # A task holds its running totals, and one batch's results while it adds them.
        budget = self._memory_mb * 2**20 / 2
        group: list[Request] = []
        used = 0
        for request in requests:
            n_bytes = result_bytes(request, self.encoding)
            if group and used + n_bytes > budget:
                yield group
                group, used = [], 0
            group.append(request)
            used += n_bytes
        yield group

    def scan(self, requests: Sequence[Request]) -> list[Any]:
        answers = self._backend.scan(self.encoding, [self._check, *requests], self._n_leaves)
        self.encoding, (check, *results) = answers
        self._check_unchanged(check)
        return results

    def _check_unchanged(self, check: Summary | None) -> None:
        n_rows = check.n_rows if check else 0
        if self.n_rows not in (None, n_rows):
            raise table_changed(f"{self.n_rows:,} rows became {n_rows:,}")
        if check is None:
            raise table_empty()
        if self._checksum not in (None, check.checksum):
            raise table_changed("its values differ")
        self.n_rows, self._checksum = n_rows, check.checksum


def table_empty() -> AamrtError:
    return AamrtError("The table has no rows. Check its path and filters.")


def table_changed(how: str) -> AamrtError:
    return AamrtError(
        f"The table changed between scans: {how}. Use a fixed version of it: cache it (in a fit, "
        "set cache=True), write it to files first, or read one version of a Delta table."
    )
