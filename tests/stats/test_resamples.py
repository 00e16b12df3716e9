"""Folds and bootstraps of repeated rows."""

import numpy as np
import pandas as pd
import pytest

from aamrt_spark import CART, RandomForest
from aamrt_spark.backends import LocalBackend
from aamrt_spark.prepare.planning import plan
from aamrt_spark.prepare.selection import select
from aamrt_spark.sampling.resamples import find_repeats
from aamrt_spark.settings import Settings
from aamrt_spark.stats.requests import MomentsRequest
from aamrt_spark.stats.resamples import Bootstrap, Fold
from tests.tables import mixed


def weights_under(make, table, rows_per_batch, monkeypatch):
    """The weight of the rows under each resample that `make` gives for the table's repeats."""
    monkeypatch.setattr("aamrt_spark.backends.base.batch_rows", lambda *_: rows_per_batch)
    block = plan(select(LocalBackend(table), Settings())).sample
    repeats = find_repeats(block, block.copies, block.weight)
    requests = [MomentsRequest(resample=how) for how in make(repeats)]
    return [float(r.weights) for r in LocalBackend(table).scan(block.encoding, requests).results]


@pytest.mark.parametrize("rows_per_batch", [1, 3, 8])
def test_eight_equal_rows_are_dealt_round_four_folds(rows_per_batch, monkeypatch):
    def folds(repeats):
        return [Fold(n, 4, 0, repeats, held_out) for held_out in (True, False) for n in range(4)]

    weights = weights_under(folds, pd.DataFrame({"x": [1.5] * 8}), rows_per_batch, monkeypatch)
    assert weights == pytest.approx([2, 2, 2, 2, 6, 6, 6, 6])


def test_equal_rows_are_drawn_as_often_as_so_many_different_ones(monkeypatch):
    def bootstraps(repeats):
        return [Bootstrap(number, 0, repeats) for number in range(200)]

    table = pd.DataFrame({"x": [1.5] * 50})
    whole, batched = (weights_under(bootstraps, table, n, monkeypatch) for n in (50, 10))
    assert batched == pytest.approx(whole)
    assert np.mean(whole) == pytest.approx(50, rel=0.05)  # a Poisson's mean and variance
    assert np.var(whole) == pytest.approx(50, rel=0.3)


def test_batches_change_no_cross_validation_and_no_forest(monkeypatch):
    table, given = mixed(1500).round(), {"features": ["region", "member"], "sample_size": 400}

    def figures(rows_per_batch):
        monkeypatch.setattr("aamrt_spark.backends.base.batch_rows", lambda *_: rows_per_batch)
        tree = CART("x0", max_leaves=5, cv_folds=3, **given).fit(table)
        forest = RandomForest(CART("x0", n_leaves=4, **given), n_trees=4).fit(table)
        return [*tree.size_table.criterion.dropna(), forest.oob_error, *forest.predict(table)]

    assert figures(130) == pytest.approx(figures(1500), rel=1e-9)


@pytest.mark.slow
def test_repeats_too_rare_for_the_sample_bias_neither_folds_nor_bags():
    """Were all copies of (x, yes) held out together, (x, no) would be left to predict them."""
    rng = np.random.default_rng(0)
    table = pd.DataFrame(rng.integers(10, size=(20_000, 3)), columns=list("abc"))
    table["y"] = rng.random(len(table)) < 0.5
    tree = CART("y", max_leaves=32, cv_folds=4, sample_size=1500, tolerance=1)
    errors = tree.fit(table).size_table.criterion.dropna()
    assert errors.between(0.9, 1.02).all()
    assert RandomForest(tree, n_trees=8).fit(table).oob_error == pytest.approx(0.5, abs=0.02)
