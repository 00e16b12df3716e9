"""Scores on every engine: the same totals as Python's, at every boundary of every type."""

import random
from dataclasses import replace

import numpy as np
import pyarrow as pa
import pytest
import sqlglot

from aamrt_spark import AAMRT, Segmenter
from aamrt_spark.model.features import Term
from aamrt_spark.model.scores import extent, score_of
from aamrt_spark.model.tree import ThresholdSplit
from aamrt_spark.sql import DIALECTS
from benchmarks.wide_tables import questionnaire
from tests.sql import samples as s
from tests.sql.engines import stored
from tests.sql.test_check import with_rules_changed


def random_score(samples, seed):
    rng = random.Random(seed)

    def term(sample):
        levels = rng.sample(sample.cuts, rng.randint(1, min(3, len(sample.cuts))))
        feature = sample.feature
        if has_bands := feature.kind == "quantitative":
            levels.sort()
            is_plain = feature.type in ("integer", "float64")
            feature = replace(feature, placeholders=tuple(sample.cuts[2:3] * is_plain))
        points = [rng.randint(-1, 2) for _ in range(len(levels) + has_bands)]
        return Term(feature, tuple(levels), tuple(points), rng.choice([points[0], 1]))

    return score_of(f"score {seed}", map(term, samples))


def model_on(score, offsets=(-2, 0, 2)):
    low, middle, high = (sum(extent(score)) // 2 + offset for offset in offsets)
    cuts = {1: middle, 2: low, 3: high}
    return s.model_of(s.tree_of({n: ThresholdSplit(score, t, n == 2) for n, t in cuts.items()}))


@pytest.mark.compat
def test_totals_are_pythons(labeller):
    samples = s.samples_for(labeller)
    table = s.table_of(samples)
    models = [model_on(random_score(samples[i::2], i)) for i in range(2)]
    expected = [model.predict(table).tolist() for model in models]
    assert all(len(set(labels)) > 2 for labels in expected)
    assert labeller.labels(models, table) == expected
    assert [models[0].predict_one(row) for row in table.to_pylist()] == expected[0]


@pytest.mark.compiled
def test_the_longest_count(engine):
    rng = np.random.default_rng(0)
    samples = [s.ordered(f"aisle{i}", pa.float64(), [0.0]) for i in range(200)]
    spend = {each.feature.name: rng.integers(2, size=40) * 2.5 for each in samples}
    table = pa.table({"row_id": range(40), **spend})
    score = score_of("count", (Term(each.feature, (0.0,), (0, 1), 0) for each in samples))
    model = s.model_of(s.tree_of({1: ThresholdSplit(score, 100, True)}))
    assert engine.labels([model], table) == [(sum(spend.values()) > 250).astype(int).tolist()]


def test_one_segments_filter_has_both_bounds(database):
    samples = s.pick("whole", "precise", "word", "flag")
    table, model = s.table_of(samples), model_on(random_score(samples, 3), (-1, 0, 1))
    database.load("scored", table)
    for cluster in model.cluster_ids:
        where = model.to_sql(database.dialect, form="where", cluster=cluster)
        found = sorted(row for (row,) in database.run(f"SELECT row_id FROM scored WHERE {where}"))
        assert found == np.flatnonzero(model.predict(table) == cluster).tolist() != []


def test_the_check_query_passes_and_catches_a_wrong_band(database):
    every = model_on(random_score(s.samples_for(database)[::2], 0))
    assert database.run(every.to_sql(database.dialect, form="check")) == []
    features = [s.ordered(name, pa.int64(), []).feature for name in "abc"]
    score = score_of("total", (Term(f, (10, 20), (0, 1, 2), 1) for f in features))
    query = model_on(score, (-1, 0, 1)).to_sql(database.dialect, form="check")
    for old, new in [("c <= 20", "c < 20"), ("b IS NULL THEN 1", "b IS NULL THEN 2")]:
        assert database.run(with_rules_changed(query, old, new)) != []


@pytest.mark.parametrize("dialect", DIALECTS)
def test_every_dialect_writes_each_test_once(dialect):
    model = model_on(random_score(s.pick("whole", "price", "flag"), 1))
    sql = model.to_sql(dialect, form="select", table="t")
    parsed = sqlglot.parse_one(sql, read={"sqlserver": "tsql"}.get(dialect, dialect))
    assert len(list(parsed.find_all(sqlglot.exp.Add))) == 3 * 2


@pytest.mark.compat
def test_a_fit_counts_in_the_engine_as_predict_does(engine):
    table = questionnaire(0, 1200)
    source = stored(engine, "answers", pa.Table.from_pandas(table))
    model = Segmenter(sample_size=700).fit(source)
    assert model.scores and model.scans == 1
    assert model.cluster_sizes == np.bincount(model.predict(table)).tolist()


def test_a_declared_score_has_its_histograms_in_a_database(database):
    table = questionnaire(0, 400, traits=["calm"], n_items=3).fillna(3)
    given = {"scores": {"all": list(table)}, "split_on": ["all"], "search": "greedy"}
    source = stored(database, "three", pa.Table.from_pandas(table))
    scanned = AAMRT(3, sample_size=150, tolerance=0, **given).fit(source)
    assert scanned.predict(table).tolist() == AAMRT(3, **given).fit(table).predict(table).tolist()
