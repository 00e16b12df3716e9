"""Choosing the number of clusters, from the user's side."""

import numpy as np
import pandas as pd
import pytest
from sklearn.tree import DecisionTreeRegressor

from aamrt_spark import AAMRT, AamrtError
from aamrt_spark.backends import LocalBackend
from aamrt_spark.numeric.resampling import resample
from aamrt_spark.prepare.planning import plan
from aamrt_spark.prepare.selection import select
from aamrt_spark.sampling.resamples import find_repeats
from aamrt_spark.settings import Settings
from aamrt_spark.stats.resamples import Fold
from tests.tables import as_points, blobs, squared_error


def corners(n_rows=800):
    rng = np.random.default_rng(0)
    return pd.DataFrame(10 * np.eye(4)[rng.integers(4, size=n_rows)] + rng.normal(size=(n_rows, 4)))


@pytest.mark.parametrize("rule", ["auto", "gap", "elbow", "calinski_harabasz", "silhouette"])
@pytest.mark.compat
def test_each_rule_finds_plain_clusters_and_keeps_its_table(rule):
    model = AAMRT(rule, max_clusters=10).fit(corners())
    assert model.n_clusters == 4
    assert model.has_structure is (True if rule == "auto" else None)
    table = model.size_table.set_index("n_clusters")
    assert list(table.index) == list(range(1, 11))
    assert table.error[4] == pytest.approx(model.error)
    assert table.criterion.notna().any()


@pytest.mark.parametrize(
    "settings", [{}, {"sample_size": 500}, {"sample_size": 500, "search": "greedy"}]
)
def test_a_chosen_size_can_be_revised_either_way(settings):
    table = corners(3000)
    model = AAMRT(**settings).fit(table)
    for size in (2, 9):
        other = model.prune(n_clusters=size)
        labels = other.predict(table)
        assert other.cluster_sizes == np.bincount(labels).tolist()
        assert other.error == pytest.approx(squared_error(as_points(table), labels))
        assert other.n_clusters == size


def test_noise_is_called_noise_and_still_segmented():
    model = AAMRT().fit(blobs(1500, n_groups=1))
    assert model.has_structure is False
    assert model.n_clusters > 1
    assert "No clusters were found" in str(model)
    assert "* segment 0" in str(model)


def test_cross_validation_warns_that_the_error_never_turns_up():
    table = blobs(3000)
    model = AAMRT("cv", max_clusters=8, cv_folds=4).fit(table)
    assert any("never turned up" in note for note in model.notes)
    shuffled = AAMRT("cv", max_clusters=8, cv_folds=4).fit(table.sample(frac=1, random_state=0))
    assert shuffled.to_json() == model.to_json()


def test_cross_validated_error_matches_scikit_learn():
    table = corners(400).clip(-1, 11)
    table = table.mask(table.abs().sub(5).abs() < 4, 10 * (table > 5))  # no row lies in a gap
    model = AAMRT("cv", max_clusters=4, cv_folds=5, scale="none", search="greedy").fit(table)
    selection = select(LocalBackend(table), Settings(scale="none"))
    block, rows = plan(selection).sample, selection.sample.to_pandas().to_numpy()
    error = 0.0
    for number in range(5):
        fold = Fold(number, 5, 0, find_repeats(block, block.copies, block.weight), held_out=True)
        held = np.isin(block.digests, resample(block, fold).digests)
        peer = DecisionTreeRegressor(max_leaf_nodes=4).fit(rows[~held], rows[~held])
        error += ((peer.predict(rows[held]) - rows[held]) ** 2).sum()
    total = ((rows - rows.mean(axis=0)) ** 2).sum()
    assert model.size_table.criterion.iloc[-1] == pytest.approx(error / total)


def test_folds_share_scans_and_copies_of_a_row():
    table = pd.DataFrame({"x": np.tile([0.0, 5, 9], 500), "y": np.tile([1.0, 7, 2], 500)})
    model = AAMRT("cv", sample_size=200, search="greedy").fit(table)
    assert model.n_clusters == 3
    assert model.size_table.criterion.iloc[-1] == pytest.approx(0, abs=1e-9)
    assert model.scans < 10


def test_too_few_rows_for_the_folds():
    with pytest.raises(AamrtError, match="too few for 10 folds"):
        AAMRT("cv").fit(blobs(4))
