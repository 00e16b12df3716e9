"""The steps that come before the guides and the verdict, each by itself."""

import numpy as np
import pytest
from scipy.spatial.distance import pdist
from scipy.stats import skew

from aamrt_spark.guides.points import Points
from aamrt_spark.guides.tidy.rows import count_copies, fill_from_neighbours, is_lone
from aamrt_spark.guides.tidy.screening import depends_on_others
from aamrt_spark.guides.tidy.skew import standardise, unskew_column
from aamrt_spark.prepare.valley import valley_score


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def test_the_matrix_has_the_stated_distances():
    points = Points(np.array([[-1.0], [np.nan], [1.0]]), np.array([[0], [0], [1]]), np.array([3.0]))
    assert pdist(points.to_matrix(), "sqeuclidean") == pytest.approx([1, 4 + 6, 1 + 6])


def test_a_valley_needs_two_peaks_however_many_rows(rng):
    one = rng.normal(size=50_000)
    assert valley_score(one, -4, 4) < 1
    assert valley_score(rng.uniform(size=50_000), 0, 1) < 0
    assert valley_score(np.concatenate([one[:200], one[200:400] + 5]), -3, 8) > 4


def test_a_logarithm_is_taken_of_tails_but_not_of_a_small_cluster(rng):
    for sign in (1, -1):
        assert abs(skew(unskew_column(standardise(sign * rng.lognormal(size=1000))))) < 0.3
    labels = (np.arange(1000) % 10 == 0).astype(int)
    values = standardise(6 * labels + rng.normal(size=1000))
    assert np.array_equal(unskew_column(values, labels), values)


def test_only_dependent_columns_pass_the_screen(rng):
    codes = rng.integers(4, size=(500, 4))
    codes[:200, 2] = codes[:200, 0]
    assert depends_on_others(codes).tolist() == [True, False, True, False]


def test_missing_values_are_filled_from_the_own_cluster(rng):
    side = np.where(np.arange(400) % 2, 1.0, -1.0)
    values = side[:, None] + rng.normal(0, 0.05, (400, 3))
    values[:50, 0] = np.nan
    filled = fill_from_neighbours(values, rng)
    assert filled[:50, 0] == pytest.approx(side[:50], abs=0.4)
    assert np.array_equal(filled[50:], values[50:])


def test_filling_is_the_same_in_whatever_order_a_processor_lists_the_nearest(rng, monkeypatch):
    values = rng.normal(size=(200, 3))
    values[:50, 0] = np.nan
    filled = fill_from_neighbours(values, np.random.default_rng(0))

    def other_partition(distances, kth, axis):
        order = np.argsort(distances, axis=axis)
        order[:, :kth] = order[:, :kth][:, ::-1]
        return order

    monkeypatch.setattr(np, "argpartition", other_partition)
    assert np.array_equal(fill_from_neighbours(values, np.random.default_rng(0)), filled)


def test_a_far_row_is_lone_but_a_far_group_is_not(rng):
    values = np.vstack([[[-50, 0]], rng.normal(50, 1, (8, 2)), rng.normal(size=(300, 2))])
    assert np.flatnonzero(is_lone(values)).tolist() == [0]


def test_copies_count_once_but_a_heap_stays(rng):
    values = np.vstack([rng.normal(size=(100, 3)).repeat(2, axis=0), np.zeros((80, 3))])
    assert count_copies(values).tolist() == [2, 0] * 100 + [1] * 80


def test_rows_that_repeat_by_luck_are_no_copies(rng):
    assert count_copies(rng.integers(10, size=(1000, 2)).astype(float)).all()
    celsius = rng.integers(40, size=1000)
    assert count_copies(np.column_stack([celsius, 1.8 * celsius + 32])).all()
