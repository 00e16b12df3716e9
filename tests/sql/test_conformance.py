"""No engine's label differs from `model.predict`."""

import math
import sys
import warnings
from collections import Counter
from copy import copy
from dataclasses import replace

import numpy as np
import pyarrow as pa
import pytest
from sklearn.datasets import load_wine

from aamrt_spark import AAMRT
from aamrt_spark.model.errors import AamrtWarning
from aamrt_spark.model.tree import ThresholdSplit
from tests.sql import samples as s

pytestmark = pytest.mark.compiled


def assert_agree(labeller, trees, table):
    models = [s.model_of(tree) for tree in trees]
    for model, labels in zip(models, labeller.labels(models, table), strict=True):
        wrong = np.flatnonzero(model.predict(table) != labels)
        assert table.take(wrong[:3]).to_pylist() == [], model.to_sql(labeller.dialect)


@pytest.mark.compat
def test_every_threshold_and_category_of_every_type(labeller):
    samples = s.samples_for(labeller)
    trees = [s.ladder(sample, side) for sample in samples for side in (False, True)]
    assert_agree(labeller, trees, s.table_of(samples))


def test_random_trees(labeller):
    samples = s.samples_for(labeller)
    table = s.table_of(samples)
    assert_agree(labeller, s.random_trees(samples, table), table)


@pytest.mark.compat
def test_placeholders_go_where_missing_values_do(labeller):
    samples = []
    for sample in s.pick("whole", "single", "precise", "price", "born", "seen", "clock"):
        cuts = [cut for cut in sample.cuts if cut in sample.values][:5]
        feature = replace(sample.feature, placeholders=tuple(cuts[::2]))
        values = [value for cut in cuts for value in s.around(cut, sample.arrow)]
        samples.append(s.Sample(feature, sample.arrow, cuts, [*values, None]))
    table = s.table_of(samples, 200)
    trees = [s.ladder(sample, side) for sample in samples for side in (False, True)]
    assert_agree(labeller, trees + s.random_trees(samples, table)[:4], table)
    for tree, sample in zip(trees[::2], samples, strict=True):
        rows = [{sample.feature.name: value} for value in (None, *sample.feature.placeholders)]
        assert len({s.model_of(tree).predict_one(row) for row in rows}) == 1


@pytest.mark.compat
def test_a_tree_that_spark_nests(labeller):
    tree, table = s.large_tree(48, 7)
    assert_agree(labeller, [tree], table)


def test_awkward_column_names(labeller):
    samples = [s.renamed(s.SAMPLES["price"], name) for name in s.AWKWARD_NAMES]
    trees = [s.tree_of({1: ThresholdSplit(x.feature, x.cuts[2], True)}) for x in samples]
    assert_agree(labeller, trees, s.table_of(samples, 40))


def test_numbers_scored_as_another_type_than_they_were_fitted_as(labeller):
    fitted = {pa.int64(): [-5, 0, 41, 10**9], pa.float64(): [-2.5, 0.1, 2.45, 3.0, 1000.0]}
    trees, samples = [], []
    for kind, cuts in fitted.items():
        for scored in (pa.int64(), pa.float64(), pa.decimal128(15, 3)):
            name = f"x{len(samples)}"
            trees += [s.ladder(s.ordered(name, kind, cuts), side) for side in (False, True)]
            sample = s.ordered(name, scored, cuts)
            if kind == pa.int64():  # rules for whole numbers do not test for NaN
                sample = replace(sample, values=[v for v in sample.values if v == v])
            samples.append(sample)
    assert_agree(labeller, trees, s.table_of(samples, 40))


@pytest.mark.slow
def test_a_tree_of_512_leaves(labeller):
    tree, table = s.large_tree(512)
    assert_agree(labeller, [tree], table)


@pytest.mark.slow
def test_a_tree_30_deep_and_a_tree_with_no_split(labeller):
    samples = [s.ordered(f"x{depth}", pa.float64(), [0.5]) for depth in range(30)]
    splits = {2**i: ThresholdSplit(x.feature, 0.5, False) for i, x in enumerate(samples)}
    steps = {f"x{i}": np.where(np.arange(31) > i, 0.5, 0.6) for i in range(30)}
    table = pa.table({"row_id": range(31), **steps})
    assert len(set(s.model_of(s.tree_of(splits)).predict(table))) == 31
    assert_agree(labeller, [s.tree_of(splits), s.tree_of({})], table)


def test_the_thresholds_that_part_infinity_from_numbers(labeller):
    cuts = [-sys.float_info.max, 1e39]
    values = [-math.inf, -3e38, 0.0, 3e38, math.inf, math.nan]
    if labeller.dialect == "mysql":  # which has no infinity
        values = values[1:4]
    samples = [
        replace(s.ordered(f"x{kind.bit_width}", kind, [0.0]), cuts=cuts, values=values)
        for kind in (pa.float32(), pa.float64())
    ]
    trees = [s.ladder(sample, side) for sample in samples for side in (False, True)]
    trees.append(s.ladder(s.nominal("x64", pa.float64(), [-math.inf, math.inf]), False))
    assert_agree(labeller, trees, s.table_of(samples, 20))


@pytest.mark.parametrize(
    ("dialect", "relative"),
    [pytest.param("databricks", "spark", marks=pytest.mark.spark), ("athena", "trino")],
)
def test_a_hosted_dialect_on_its_open_source_relative(connect, dialect, relative):
    engine = copy(connect(relative))
    engine.dialect = dialect
    samples = [s.renamed(s.SAMPLES["word"], "${x}"), *s.pick("price", "wide", "fee")]
    assert_agree(engine, [s.ladder(sample, True) for sample in samples], s.table_of(samples, 60))


@pytest.fixture(scope="module")
def fitted():
    wine = pa.Table.from_pandas(load_wine(as_frame=True).data)
    rng = np.random.default_rng(0)
    mixed = s.table_of(s.pick("price", "born", "seen", "flag", "word"))
    for name, values in {
        "tenths": rng.choice([0.1, 0.2, 0.3, np.nan], mixed.num_rows),
        "single": rng.lognormal(size=mixed.num_rows).astype(np.float32),
        "visits": rng.poisson(3, mixed.num_rows),
    }.items():
        mixed = mixed.append_column(name, pa.array(values))
    wine = wine.append_column("row_id", pa.array(range(wine.num_rows)))
    # Far more values than bins, and so close together that rows lie exactly on the bins' edges.
    dense = pa.table({"row_id": range(10_000), "x": np.arange(10_000) / 10})
    same = pa.table({"row_id": range(100), "x": [1.5] * 99 + [2.5]})
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", AamrtWarning)  # about the sizes that cannot be reached
        return [
            (AAMRT(n_clusters=k, exclude=["row_id"], max_bins=16).fit(table), table)
            for table, k in [(wine, 6), (mixed, 40), (dense, 16), (same, 1)]
        ]


def test_counts_per_label_equal_the_fitted_sizes(labeller, fitted):
    for model, table in fitted:
        (labels,) = labeller.labels([model], table)
        assert labels == model.predict(table).tolist()
        counts = Counter(labels)
        assert [counts[i] for i in range(model.n_clusters)] == list(model.cluster_sizes)
