"""A model's row weights count when it is evaluated."""

import numpy as np
import pytest

from aamrt_spark import AAMRT, AamrtError
from tests.tables import blobs

pytestmark = pytest.mark.compat


@pytest.fixture(scope="module")
def table():
    table = blobs(120, 2).assign(w=np.arange(120) % 4)
    table.loc[table.w == 0, "x0"] *= 100
    return table.assign(kind=table.x1 > table.x1.median())


@pytest.fixture(scope="module")
def model(table):
    return AAMRT(3, row_weights="w", exclude=["kind"]).fit(table)


def test_whole_weights_are_repeated_rows(table, model):
    repeated = table.loc[table.index.repeat(table.w)].drop(columns="w")
    ours, plain = (model.evaluate(rows, truth="kind", resamples=0) for rows in (table, repeated))
    assert ours["explained"] == pytest.approx(1 - model.error / model.total_error)
    assert ours.indices["value"].to_dict() == pytest.approx(plain.indices["value"].to_dict())
    figures = ["share", "sse", "radius", "silhouette"]
    np.testing.assert_allclose(ours.clusters[figures], plain.clusters[figures])
    np.testing.assert_array_equal(ours.cross_table, plain.cross_table)
    assert (ours.n_rows, ours.n_unassigned) == (90, 0)
    assert "count alike" in plain.notes[0]
    assert model.compare(table).methods.at["tree", "explained"] == pytest.approx(ours["explained"])


def test_the_unit_of_other_weights_does_not_matter(table, model):
    small, large = (
        model.evaluate(table.assign(w=table.w * unit), truth="kind", resamples=1)
        for unit in (0.001, 7.3)
    )
    for index in ("explained", "calinski_harabasz", "davies_bouldin", "adjusted_rand"):
        assert small[index] == pytest.approx(large[index])
    assert small["explained"] == pytest.approx(1 - model.error / model.total_error)


def test_weights_that_leave_no_rows(table, model):
    with pytest.raises(AamrtError, match="'w' gives every sampled row the weight 0"):
        model.evaluate(table.assign(w=0))
