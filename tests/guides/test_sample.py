"""The sample in which groups are sought, and the test for a valley."""

import numpy as np
import pandas as pd
import pytest
from scipy.spatial.distance import pdist

from aamrt_spark.backends import LocalBackend
from aamrt_spark.guides.cleaning import count_copies, imputed, without_strays
from aamrt_spark.guides.sample import clustering_sample
from aamrt_spark.prepare.planning import plan
from aamrt_spark.prepare.selection import select
from aamrt_spark.prepare.valley import is_multimodal, step_of, valley_score
from aamrt_spark.settings import Settings
from tests.tables import as_points


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def test_distances_are_those_of_the_trees_error(rng):
    table = pd.DataFrame(rng.normal(size=(200, 2))).assign(kind=rng.choice(list("abc"), 200))
    selection = select(LocalBackend(table), Settings())
    own, plain = (
        np.sort(pdist(points))
        for points in (
            clustering_sample(selection, plan(selection).criterion).points,
            as_points(table),
        )
    )
    np.testing.assert_allclose(own / own.mean(), plain / plain.mean())


def test_a_valley_needs_two_peaks_however_many_rows(rng):
    one = rng.normal(size=50_000)
    assert valley_score(one, -4, 4) < 1
    assert valley_score(rng.uniform(size=50_000), 0, 1) < 0
    assert valley_score(np.concatenate([one[:200], one[200:400] + 5]), -3, 8) > 4


def test_rounding_and_heaps_are_steps_and_no_peaks():
    rng = np.random.default_rng(1)
    amounts = rng.normal(50, 5, 2000)
    rounded, heaped = 5 * (amounts / 5).round(), amounts * (rng.random(2000) < 0.6)
    assert step_of(amounts) < 0.1
    assert step_of(rounded) == 5
    assert step_of(heaped) == pytest.approx(50, abs=1)
    assert not any(map(is_multimodal, (amounts, rounded, heaped, np.sign(heaped))))
    assert is_multimodal(rounded + 50 * (heaped > 0))


def test_missing_values_are_filled_from_the_own_cluster(rng):
    side = np.where(np.arange(400) % 2, 1.0, -1.0)
    values = side[:, None] + rng.normal(0, 0.05, (400, 3))
    values[:50, 0] = np.nan
    filled = imputed(values)
    assert filled[:50, 0] == pytest.approx(side[:50], abs=0.4)
    assert np.array_equal(filled[50:], values[50:])


def test_far_values_become_missing_unless_their_rows_are_alike(rng):
    values, beyond = rng.normal(size=(1000, 4)), np.zeros((1000, 4))
    values[:20, 0], beyond[:20, 0] = 4, 1
    values[20:40], beyond[20:40, 1:] = [0, -4, -4, -4], -1
    assert np.argwhere(np.isnan(without_strays(values, beyond))).tolist() == [
        [row, 0] for row in range(20)
    ]


def test_copies_count_once_but_rows_that_repeat_by_luck_do_not(rng):
    assert count_copies(rng.normal(size=(100, 3)).repeat(2, axis=0)).tolist() == [2, 0] * 100
    assert count_copies(rng.integers(10, size=(1000, 2)).astype(float)).all()
