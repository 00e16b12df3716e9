"""All the rows of a table, answering requests by scanning it within a memory budget."""

from collections.abc import Iterator, Sequence

from aamrt_spark.engines import Engine
from aamrt_spark.learn.planning import Plan, checked, missed_by_sample
from aamrt_spark.learn.scaling import calibrated
from aamrt_spark.learn.scan_task import FINGERPRINT, SURVEY, ScanTask
from aamrt_spark.learn.statistics import Request
from aamrt_spark.learn.steps import Progress, Results, by_request
from aamrt_spark.learn.survey import Survey
from aamrt_spark.model.errors import AamrtError
from aamrt_spark.settings import Settings


class SampleMissed(Exception):
    """The first scan met something that the encoding has no place for."""

    def __init__(self, survey: Survey) -> None:
        self.survey = survey


class Scanner:
    """The first scan also surveys the columns, which turns the sample's scaling into the real one.

    A plan that was made from a `survey` needs no other.
    """

    def __init__(
        self,
        engine: Engine,
        plan: Plan,
        settings: Settings,
        progress: Progress,
        survey: Survey | None = None,
    ) -> None:
        self.criterion = plan.criterion
        self.weight = plan.weight
        self.scans = int(survey is not None)
        self._engine, self._sample, self._settings = engine, plan.sample, settings
        self._progress = progress
        self._surveyed = survey is not None
        self._fingerprint: int | None = None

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
        self._progress(f"scan {self.scans} of {self._engine.count():,} rows")
        task = ScanTask(encoding, requests, 0 if self._surveyed else self._settings.max_bins)
        totals = self._engine.scan(encoding.names, task, encoding.batch_rows)
        self._check_unchanged(*map(int, totals.pop(FINGERPRINT, (0, 0))))
        if not self._surveyed:
            survey = checked(totals.pop(SURVEY), encoding)
            if missed_by_sample(survey, encoding):
                raise SampleMissed(survey)
            self.criterion = calibrated(survey, self._sample, self._settings)
            self._surveyed = True
        return by_request(totals, len(requests))

    def _check_unchanged(self, n_rows: int, fingerprint: int) -> None:
        expected = self._engine.count()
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
