"""The setting `guide`, from the user's side."""

import duckdb
import numpy as np
import pandas as pd
import pytest
from sklearn.datasets import make_circles
from sklearn.metrics import adjusted_rand_score

from aamrt_spark import AAMRT, AamrtError, Model, Segmenter, plots
from benchmarks.known_k_awkward import blobs, categories, correlated
from benchmarks.messy_tables import planted
from tests.tables import as_points, squared_error

GUIDES = ["kmeans", "mixture", "graph", "auto"]


def rings(n_rows=1000, seed=0):
    values, truth = make_circles(n_rows, noise=0.04, factor=0.4, random_state=seed)
    return pd.DataFrame(values, columns=["x", "y"]), truth


def text_of(model):
    return " ".join(model.details().split())


@pytest.fixture(scope="module")
def model():
    return Segmenter().fit(rings()[0])


@pytest.mark.compat
def test_rings_are_found_and_followed_on_new_rows(model):
    table, truth = rings(seed=1)
    assert (model.has_structure, model.n_clusters, model.guide) == (True, 2, "graph")
    assert model.n_leaves <= 8
    assert adjusted_rand_score(truth, model.predict(table)) > 0.9
    assert "The guide is graph, since its groups cut the fewest links" in text_of(model)
    labelled = duckdb.from_df(table).select(model.to_sql("duckdb")).df().iloc[:, 0]
    assert labelled.tolist() == model.predict(table).tolist()
    assert Model.from_json(model.to_json())._fit == model._fit


def test_the_reported_agreement_is_that_of_the_rules():
    table, truth = rings()
    model = AAMRT(2, guide="graph", max_leaves=3).fit(table)
    same = np.mean(model.predict(table) == truth)
    assert 0.7 < model.agreement == pytest.approx(max(same, 1 - same)) != 1
    assert f"agree with it on {model.agreement:.1%} of its sample" in text_of(model)
    assert AAMRT(2, guide="graph").fit(table).n_leaves == 2
    assert AAMRT(2).fit(table).guide is None


def test_a_mixture_parts_long_groups_that_k_means_cuts_across():
    rng = np.random.default_rng(0)
    truth = np.arange(1500) % 2
    values = correlated(rng, 1500, 2, 0.85) + np.outer(truth, [0, 3])
    table = pd.DataFrame(values).add_prefix("x")
    plain, guided = (AAMRT(2, guide=g, max_leaves=8).fit(table) for g in ("kmeans", "auto"))
    assert guided.guide == "mixture"
    assert adjusted_rand_score(truth, plain.predict(table)) < 0.6
    assert adjusted_rand_score(truth, guided.predict(table)) > 0.85


def test_a_rule_is_added_only_where_it_pays():
    model = Segmenter().fit(planted(0, 1500)[0])
    assert model.n_leaves == model.n_clusters == 4


@pytest.mark.parametrize("size", ["auto", 5])
def test_without_groups_the_segments_are_those_of_k_means(size):
    table = pd.DataFrame(np.exp(correlated(np.random.default_rng(0), 1000, 4, 0.5)))
    model = Segmenter(size).fit(table)
    assert (model.guide, model.agreement) == ("kmeans", None)
    assert model.to_sql() == Segmenter(size, guide="kmeans").fit(table).to_sql()
    assert "no guide found this many natural groups" in text_of(model)


@pytest.mark.parametrize("seed", range(3, 6))
def test_noise_of_a_given_size_follows_no_guide(seed):
    model = Segmenter(3).fit(pd.DataFrame(np.random.default_rng(seed).normal(size=(300, 4))))
    assert (model.guide, model.n_leaves) == ("kmeans", 3)


def test_forty_groups_need_no_setting():
    truth = np.arange(1600) % 40
    table = pd.DataFrame(blobs(np.random.default_rng(0), truth, 2))
    assert adjusted_rand_score(truth, Segmenter().fit(table).predict(table)) > 0.97


@pytest.mark.parametrize("guide", GUIDES)
def test_every_guide_takes_a_messy_table(guide):
    rng = np.random.default_rng(0)
    truth = np.arange(900) % 3
    table = pd.DataFrame(8 * np.eye(3)[truth] + rng.normal(size=(900, 3))).add_prefix("x")
    table = table.mask(rng.random(table.shape) < 0.004, 900).join(categories(rng, truth, 2))
    table["grade"] = np.array(["low", "mid", "high"])[
        (truth + rng.normal(0, 0.4, 900)).round().clip(0, 2).astype(int)
    ]
    table = table.mask(rng.random(table.shape) < 0.05).assign(weight=rng.uniform(0.5, 2, 900))
    settings = {"ordinal": {"grade": ["low", "mid", "high"]}, "row_weights": "weight"}
    model = Segmenter(3, guide=guide, **settings).fit(table)
    assert adjusted_rand_score(truth, model.predict(table)) > 0.9
    assert model.agreement > 0.95


@pytest.mark.parametrize("guide", ["mixture", "graph"])
def test_nominal_columns_alone_can_guide(guide):
    truth = np.arange(900) % 3
    table = categories(np.random.default_rng(0), truth, 8)
    assert adjusted_rand_score(truth, Segmenter(3, guide=guide).fit(table).predict(table)) > 0.85


@pytest.mark.parametrize("guide", GUIDES[1:])
def test_whole_weights_act_as_repeated_rows(guide):
    table = rings(300)[0].assign(copies=np.arange(300) % 4)
    repeated = table.loc[table.index.repeat(table.copies), ["x", "y"]]
    weighted = Segmenter(2, guide=guide, row_weights="copies").fit(table)
    labels = Segmenter(2, guide=guide).fit(repeated).predict(table)
    assert adjusted_rand_score(labels, weighted.predict(table)) > 0.9


def test_figures_come_from_all_rows_in_one_scan():
    table, _ = rings(9000)
    model = AAMRT(2, guide="auto", max_leaves=8, sample_size=1500).fit(table)
    labels = model.predict(table)
    assert (model.guide, model.scans) == ("graph", 1)
    assert np.bincount(labels).tolist() == model.cluster_sizes
    assert model.error == pytest.approx(squared_error(as_points(table), labels))


def test_such_a_model_is_pruned_refitted_checked_and_drawn(model, tmp_path):
    table, _ = rings(seed=2)
    assert (model.prune(1).n_leaves, model.prune(1).guide) == (1, None)
    refit = Segmenter().fit(table, previous=model.with_names({0: "rim", 1: "core"}))
    assert (refit.cluster_names, refit.guide) == (["rim", "core"], "graph")
    assert np.trace(refit.moves) > 950
    assert not model.drift(table).drifted.any()
    assert model.drift(table / 3).drifted.any()
    plots.size_curve(model).savefig(tmp_path / "sizes.png")
    assert "The guide is graph" in model.to_html(table)
    assert "Following the graph guide with rules costs" in str(model.compare(table[:200]))


@pytest.mark.parametrize("guide", GUIDES[1:])
@pytest.mark.parametrize("values", [[1.0], [2.0] * 30, [0, 1] * 9, [0, 1, 5], range(12)])
def test_tiny_and_flat_tables_are_no_error(guide, values):
    table = pd.DataFrame({"x": values, "y": np.square(values)})
    for size in ("auto", 3):
        model = Segmenter(size, guide=guide).fit(table)
        assert np.bincount(model.predict(table)).tolist() == model.cluster_sizes


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"guide": "grpah"}, "graph"),
        ({"guide": "graph", "search": "greedy"}, "search='greedy' follows no guide"),
        ({"guide": "mixture", "n_clusters": 101}, "at most 100 clusters"),
    ],
)
def test_impossible_guides_are_refused(settings, message):
    with pytest.raises(AamrtError, match=message):
        AAMRT(**settings)


@pytest.mark.parametrize("seed", range(3))
def test_a_far_blob_does_not_get_the_rings_cut_up(seed):
    table, truth = rings(1500, seed)
    blob = np.random.default_rng(seed).normal([4, 0], 0.2, (750, 2))
    table = pd.concat([table, pd.DataFrame(blob, columns=["x", "y"])])
    assert adjusted_rand_score([*truth, *[2] * 750], Segmenter().fit(table).predict(table)) > 0.95


def test_a_tree_that_limits_keep_from_the_rings_claims_no_gap():
    table, _ = rings()
    model = Segmenter(max_leaves=3).fit(table)
    assert "do not follow them closely" in text_of(model)
    assert "over" not in model.cluster_names[0]
    assert Segmenter(2, min_gain=0.3).fit(table).guide == "kmeans"
