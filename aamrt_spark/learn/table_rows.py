"""All the rows of a table, answering requests by scanning it within a memory budget."""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from functools import cached_property

from aamrt_spark.backends import Backend
from aamrt_spark.backends.executor.cells import Packing
from aamrt_spark.backends.executor.kernels import Request
from aamrt_spark.backends.executor.scan import FINGERPRINT, SURVEY, ScanTask
from aamrt_spark.backends.executor.survey import Survey
from aamrt_spark.model.errors import AamrtError
from aamrt_spark.prepare.planning import Plan, checked, missed_by_sample
from aamrt_spark.prepare.scaling import calibrate
from aamrt_spark.settings import Settings
from aamrt_spark.stats.steps import Progress, Results, by_request

_FEW_LEAVES = 32
_LONGEST_STRETCH = 4


class SampleMissed(Exception):
    """The first scan met something that the encoding has no place for."""

    def __init__(self, survey: Survey) -> None:
        self.survey = survey


class Scanner:
    """The first scan also surveys the columns, which turns the sample's scaling into the real one.

    A plan that was made from a `survey` needs no other. Where many scans are to come, the second
    caches the encoded rows, until `caches` is closed.
    """

    def __init__(
        self,
        backend: Backend,
        plan: Plan,
        settings: Settings,
        progress: Progress,
        caches: ExitStack,
        survey: Survey | None = None,
    ) -> None:
        self.criterion = plan.criterion
        self.weight = plan.weight
        self.scans = int(survey is not None)
        self._backend, self._sample, self._settings = backend, plan.sample, settings
        self._progress = progress
        self._surveyed = survey is not None
        self._fingerprint: int | None = None
        self._caches = caches
        # Each batch costs a histogram for every leaf, so a large tree takes larger ones.
        n_leaves = settings.leaves_to_grow if settings.predicts else 1
        stretch = min(max(1, n_leaves // _FEW_LEAVES), _LONGEST_STRETCH)
        self._packing = Packing(plan.sample.encoding, stretch * plan.sample.encoding.batch_rows)

    def answer(self, requests: Sequence[Request]) -> Results:
        return [result for group in self._within_budget(requests) for result in self._scan(group)]

    def _within_budget(self, requests: Sequence[Request]) -> Iterator[list[Request]]:
        # A task holds its running totals, and one batch's results while it adds them.
        budget = self._settings.memory_mb * 2**20 / 2
        group: list[Request] = []
        used = 0
        for request in requests:
            n_bytes = request.n_bytes(self._sample.encoding)
            if group and used + n_bytes > budget:
                yield group
                group, used = [], 0
            group.append(request)
            used += n_bytes
        yield group

    def _scan(self, requests: list[Request]) -> Results:
        encoding = self._sample.encoding
        self.scans += 1
        self._progress(f"scan {self.scans} of {self._backend.count():,} rows")
        if self._fingerprint is not None and (cells := self._cells):
            task = ScanTask(self._packing.unpack, requests, 0)
            totals = cells.scan(cells.names, task, self._packing.batch_cells)
            self._check_unchanged(self._backend.count(), int(totals.pop(FINGERPRINT, (0, 0))[1]))
        else:
            most_distinct = 0 if self._surveyed else self._settings.max_bins
            task = ScanTask(encoding.encode, requests, most_distinct)
            totals = self._backend.scan(encoding.names, task, self._packing.batch_rows)
            self._check_unchanged(*map(int, totals.pop(FINGERPRINT, (0, 0))))
        if not self._surveyed:
            survey = checked(totals.pop(SURVEY), encoding)
            if missed_by_sample(survey, encoding):
                raise SampleMissed(survey)
            self.criterion = calibrate(survey, self._sample, self._settings)
            self._surveyed = True
        return by_request(totals, len(requests))

    @cached_property
    def _cells(self) -> Backend | None:
        settings, packing = self._settings, self._packing
        takes_many_scans = settings.is_ensemble or settings.leaves_to_grow > _FEW_LEAVES
        if settings.cache is False or not (settings.predicts and takes_many_scans):
            return None
        cells = self._backend.packed(packing.encoding.names, packing.pack, packing.batch_rows)
        return self._caches.enter_context(cells)

    def _check_unchanged(self, n_rows: int, fingerprint: int) -> None:
        expected = self._backend.count()
        if n_rows != expected or self._fingerprint not in (None, fingerprint):
            how = (
                "its values differ"
                if n_rows == expected
                else f"{expected:,} rows became {n_rows:,}"
            )
            raise AamrtError(
                f"The table changed between scans: {how}. Fit a fixed version of it: set "
                "cache=True, write it to files first, or read one version of a Delta table."
            )
        self._fingerprint = fingerprint
