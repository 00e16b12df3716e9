"""Requests are plain data, and their results do not depend on how the rows are batched."""

from dataclasses import fields, is_dataclass, replace
from datetime import date
from typing import get_args

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

from aamrt_spark import AAMRT, CART, GradientBoosting, RandomForest, evaluate_labels
from aamrt_spark.backends import LocalBackend
from aamrt_spark.model.features import Feature
from aamrt_spark.model.targets import Target
from aamrt_spark.stats.encoding import Encoding
from aamrt_spark.stats.expressions import Category, Key, Label, Number, Quantity
from aamrt_spark.stats.requests import Distinct, MomentsRequest, Request, SummaryRequest
from aamrt_spark.stats.resamples import Resample
from aamrt_spark.stats.scheduler import Scheduler
from tests.tables import GRADES, mixed

pytestmark = pytest.mark.compat

TABLE = mixed(500).round()  # so that rows repeat
TABLE.loc[[8, 498], "x1"] = np.nan  # which the sample misses


@pytest.fixture(scope="module")
def scans():
    """The encoding and requests of the scans that everything public makes of TABLE."""
    made, scan = [], LocalBackend.scan

    def recording(backend, encoding, requests, n_leaves):
        made.append((encoding, requests))
        return scan(backend, encoding, requests, n_leaves)

    given = {"sample_size": 200, "max_bins": 16}
    narrow = {"n_leaves": 3, "features": ["region", "member"], **given}
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(LocalBackend, "scan", recording)
        model = AAMRT(3, ordinal=GRADES, scale="range", row_weights="visits", **given).fit(TABLE)
        RandomForest(AAMRT(2, **given), n_trees=2).fit(TABLE, previous=model)
        RandomForest(CART("grade", **narrow), n_trees=2).fit(TABLE)
        GradientBoosting(CART("x1", **narrow), n_trees=2).fit(TABLE)
        CART("x1", max_leaves=3, cv_folds=2, tolerance=0, row_weights="visits", **given).fit(TABLE)
        model.profile(TABLE), model.drift(TABLE), model.evaluate(TABLE, truth="grade", resamples=0)
        evaluate_labels(TABLE, "region", resamples=0)
    return made


def parts(value):
    """The value, and all that it holds."""
    yield value
    if is_dataclass(value):
        value = [getattr(value, field.name) for field in fields(value)]
    if isinstance(value, dict):
        value = [*value, *value.values()]
    for part in value if isinstance(value, list | tuple) else ():
        yield from parts(part)


def test_every_request_is_plain_data(scans):
    found = list(parts(scans))
    plain = (
        int | float | str | date | None | list | tuple | dict | np.ndarray | np.number | pa.Array
    )
    assert {type(p) for p in found if not is_dataclass(p) and not isinstance(p, plain)} == set()
    assert not any(isinstance(p, np.ndarray) and p.dtype == object for p in found)
    layers = {type(p).__module__.split(".")[1] for p in found if is_dataclass(p)}
    assert layers == {"model", "binning", "stats"}
    every_kind = {kind for union in (Request, Key, Quantity, Resample) for kind in get_args(union)}
    assert every_kind <= set(map(type, found))


def test_no_result_depends_on_batches_or_on_the_order_of_rows(scans, monkeypatch):
    whole = [LocalBackend(TABLE).scan(*scan) for scan in scans]
    assert any(answers.encoding.n_late for answers in whole)
    monkeypatch.setattr("aamrt_spark.backends.base.batch_rows", lambda *_: 61)
    shuffled = LocalBackend(TABLE.sample(frac=1, random_state=0))
    for scan, expected in zip(scans, whole, strict=True):
        answers = shuffled.scan(*scan)
        assert answers.encoding.nullable == expected.encoding.nullable
        for ours, theirs in zip(parts(answers.results), parts(expected.results), strict=True):
            if isinstance(ours, np.ndarray | float) and np.asarray(ours).dtype == float:
                np.testing.assert_allclose(ours, theirs, rtol=1e-9, atol=1e-9)
            elif not is_dataclass(ours) and not isinstance(ours, list | tuple):
                np.testing.assert_array_equal(ours, theirs)


@pytest.mark.parametrize("rows", [3, 1000])
def test_results_match_pandas(rows, monkeypatch):
    monkeypatch.setattr("aamrt_spark.backends.base.batch_rows", lambda *_: rows)
    x, weights = Feature("x0", "float64"), Feature("visits", "integer")
    grade = Feature("grade", "string", "nominal", ("low", "mid"))
    keys, table = [Label("region"), Category(grade)], TABLE[:120]
    encoding = Encoding(targets=(Target(x),), row_weights=weights)
    values, numbers, summary = Scheduler(LocalBackend(table), encoding).answer(
        [
            MomentsRequest(keys),
            MomentsRequest(keys, [Number(x, 1.0, 2.0)]),
            SummaryRequest(distinct=[Distinct(x, 4), Distinct(grade, 4, unlisted=True)]),
        ]
    )

    table = table[table.visits > 0]
    assert (summary.n_rows, summary.weight) == (len(table), table.visits.sum())
    distinct = [each.values.to_pylist() for each in summary.distinct]
    assert distinct == [sorted(set(table.x0.dropna()))[:4], ["high"]]
    regions = sorted(set(table.region.dropna()))
    assert values.labels == (tuple(regions), None)
    assert values.n_rows.sum() == table.region.notna().sum()
    for (region, level), group in table.groupby(["region", "grade"]):
        at = regions.index(region), ["low", "mid", "high"].index(level)
        w, x0 = group.visits, group.x0
        assert values.n_rows[at] == len(group)
        assert values.sums[at] == pytest.approx([w.sum(), (w * x0).sum(), w @ x0.isna()])
        assert values.squares[at][1] == pytest.approx((w * x0**2).sum())
        assert numbers.sums[at][1:3] == pytest.approx([w @ x0.notna(), (w * (x0 - 1) / 2).sum()])


def test_a_budget_cuts_a_round_into_scans(scans):
    encoding, requests = max(scans, key=lambda scan: len(scan[1]))
    tight = Scheduler(LocalBackend(TABLE), replace(encoding), memory_mb=0.01)
    groups = list(tight.within_budget(requests))
    assert len(groups) > 1
    assert [request for group in groups for request in group] == list(requests)


def test_labels_past_the_limit_are_refused_however_they_are_batched(monkeypatch):
    monkeypatch.setattr("aamrt_spark.backends.base.batch_rows", lambda *_: 500)
    table = pd.DataFrame({"x": np.sin(np.arange(1500)), "label": np.arange(1500)})
    with pytest.raises(ValueError, match="more than 1,000 different values"):
        evaluate_labels(table, "label", sample_size=100)
