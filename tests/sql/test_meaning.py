"""What preparing reads into columns holds on every engine, and in a model's later life."""

from functools import cache

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

from aamrt_spark import Model, Segmenter
from tests.sql.engines import stored

N = 500
AGREE = ["Strongly disagree", "Neutral", "Agree", "Strongly agree"]  # with a step left out
SETTINGS = {"n_clusters": 6, "guide": "kmeans", "sample_size": 300}


def visits(seed):
    rng = np.random.default_rng(seed)
    a, b, c, d, e, f, g = rng.normal(size=N) + 0.7 * rng.normal(size=(7, N))
    days = pd.Timestamp("2022-01-01") + pd.to_timedelta((200 * e).round(), "D")
    table = pd.DataFrame(
        {
            "reply": np.array(AGREE)[np.digitize(a, [-1, 0, 1])],
            "start_hour": (3 * b).round(2) % 24,
            "month": (1.5 * c).round().astype(int) % 12 + 1,
            "offers": np.where(d > 0, "x", None),
            "joined": days.strftime("%Y%m%d").astype(int),
            **{name: np.where(f > 0.5, np.nan, rng.normal(size=N)) for name in ("rate", "share")},
            **{f"plan_{i}": 1 * (np.digitize(g, [-0.5, 0.5]) == i) for i in range(3)},
        }
    )
    table.loc[::15, "reply"], table.loc[7, "reply"] = "Don't know", "Agre"
    return table


TABLE = visits(0)


@cache
def fitted():
    return Segmenter(**SETTINGS).fit(TABLE)


def test_the_table_has_every_meaning():
    lines = " ".join(fitted().preparation)
    for words in ("ordered", "'start_hour', 'month' as wrapping", "yyyymmdd", "ticked", "lack of"):
        assert words in lines
    assert "Counted 'plan_0', 'plan_1', 'plan_2' as one category" in lines


def assert_measures_and_labels_as_numpy_does(engine):
    rows = pa.Table.from_pandas(TABLE)
    model = Segmenter(**SETTINGS).fit(stored(engine, "meanings", rows))
    labels = model.predict(TABLE)
    assert model.cluster_sizes == np.bincount(labels).tolist()
    error = model.drift(TABLE).set_index("check").loc["error"]
    assert error["now"] == pytest.approx(error["fitted"])
    assert engine.labels([model], rows.append_column("row_id", [range(N)])) == [labels.tolist()]


@pytest.mark.compat
def test_databases_measure_and_label_as_numpy_does(database):
    assert_measures_and_labels_as_numpy_does(database)


@pytest.mark.slow
@pytest.mark.spark
def test_so_does_spark(connect):
    assert_measures_and_labels_as_numpy_does(connect("spark"))


def test_a_saved_model_refits_and_drifts_as_it_would_have():
    model, later = Model.from_json(fitted().to_json()), visits(1)
    assert model._fit.targets == fitted()._fit.targets
    assert not model.drift(later).drifted.any()
    refit = Segmenter().fit(later, previous=model)
    assert refit.predict(later).tolist() == model.predict(later).tolist()
    assert refit.preparation == model.preparation
    assert refit.error == pytest.approx(model.error, rel=0.1)


def test_edits_keep_the_scales():
    model = fitted()
    split = model.split(int(np.argmax(model.cluster_sizes)), TABLE)
    assert split.n_clusters == model.n_clusters + 1
    assert split.total_error == pytest.approx(model.total_error)
    assert split.error < model.error
    assert split.preparation == model.preparation
