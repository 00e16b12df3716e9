"""Under the "auto" scale, an infinite value is a far one."""

import sqlite3
from contextlib import closing

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import adjusted_rand_score

from aamrt_spark import AAMRT, AamrtError, Segmenter, database_table, explain_labels

GROUP = np.arange(600) % 3
NOISE = np.random.default_rng(0).normal(size=(2, 600))
FINITE = pd.DataFrame({"ratio": 10 * GROUP + NOISE[0], "y": 10 * (GROUP == 1) + NOISE[1]})
TABLE = FINITE.assign(ratio=[-np.inf, FINITE.ratio[1], np.inf, *FINITE.ratio[3:]])
LINE = "Took the infinite values in 'ratio' as far ones, and limited their pull."


def assert_counts_its_rows(model, table):
    assert np.bincount(model.predict(table)).tolist() == model.cluster_sizes
    error = model.drift(table).set_index("check").loc["error"]
    assert error.now == pytest.approx(error.fitted)


@pytest.mark.parametrize("sample_size", [600, 500, 100])
@pytest.mark.parametrize("where", ["memory", "database"])
def test_it_joins_the_nearest_group(where, sample_size, tmp_path):
    with closing(sqlite3.connect(tmp_path / "t.db")) as link:
        TABLE.to_sql("t", link, index=False)
    table = TABLE if where == "memory" else database_table(f"sqlite:///{tmp_path}/t.db", "t")
    model = Segmenter(3, sample_size=sample_size).fit(table)
    assert adjusted_rand_score(model.predict(TABLE), GROUP) == 1
    assert_counts_its_rows(model, TABLE)
    assert LINE in model.preparation or sample_size < 600


@pytest.mark.parametrize("values", [GROUP == 1, np.ones(600), np.exp(2 * NOISE[0]), GROUP])
def test_a_flag_a_constant_and_a_skewed_column_may_have_them(values):
    table = FINITE.assign(other=np.where(np.arange(600) % 50 == 0, np.inf, values))
    assert_counts_its_rows(Segmenter(3, weights={"other": 1}).fit(table), table)


def test_a_later_table_may_bring_the_first():
    model = Segmenter().fit(TABLE, previous=Segmenter(3).fit(FINITE))
    assert_counts_its_rows(model, TABLE)
    assert Segmenter().fit(TABLE, previous=model).preparation.count(LINE) == 1
    assert LINE.replace("'", "&#39;") in model.to_html(TABLE)
    assert model.evaluate(TABLE, resamples=2).clusters.shape[0] == 3


@pytest.mark.parametrize("sample_size", [600, 100])
def test_a_plain_fit_takes_them_too_unless_it_was_given_a_scale(sample_size):
    model = AAMRT(3, sample_size=sample_size).fit(TABLE)
    assert adjusted_rand_score(model.predict(TABLE), GROUP) == 1
    assert_counts_its_rows(model, TABLE)
    assert LINE in model.preparation
    assert_counts_its_rows(AAMRT(3, refit="keep").fit(TABLE, previous=model), TABLE)
    with pytest.raises(AamrtError, match=r"'ratio' holds an infinite.*scale='auto'"):
        AAMRT(3, scale="range", sample_size=sample_size).fit(TABLE)


def test_a_tree_predicts_from_them():
    table = TABLE.assign(group=GROUP)
    model = explain_labels(table, "group")
    assert (model.predict(table) == GROUP).all()
    assert_counts_its_rows(model.as_clusters(), table)
