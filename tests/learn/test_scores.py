"""Scores: when a fit finds them, how they are declared and shown, and what follows a fit."""

import re

import numpy as np
import pandas as pd
import pytest
from sklearn.cluster import KMeans
from sklearn.metrics import adjusted_rand_score

from aamrt_spark import AAMRT, AamrtError, Model, Segmenter, plots
from aamrt_spark.cli import main
from benchmarks.wide_tables import questionnaire, sparse_spend, ticked_boxes
from tests.tables import squared_error

ANSWERS = questionnaire(0)
CALM = [f"calm_{i}" for i in range(1, 6)]


@pytest.fixture(scope="module")
def model():
    return Segmenter().fit(ANSWERS)


def amounts(seed, n_rows=3000):
    """Two hidden traits, each behind five noisy amounts."""
    rng = np.random.default_rng(seed)
    logs = np.repeat(rng.normal(size=(n_rows, 2)), 5, axis=1) + rng.normal(0, 1.2, (n_rows, 10))
    names = [f"{trait}_{i}" for trait in ("home", "travel") for i in range(5)]
    return pd.DataFrame((100 * np.exp(logs / 3)).round(2), columns=names)


def test_each_trait_becomes_a_score_with_its_name(model):
    social = [name.replace("calm", "social") for name in CALM]
    assert {n: sorted(own) for n, own in model.scores.items()} == {
        "calm score": CALM,
        "social score": social,
    }
    assert len(set(model.cluster_names)) == 4
    assert all(re.fullmatch(r"(low|high) calm, (low|high) social", n) for n in model.cluster_names)


def test_scores_come_near_k_means_where_columns_do_not(model):
    points = ((ANSWERS - ANSWERS.mean()) / ANSWERS.std()).fillna(0)
    total = (points**2).sum().sum()
    best = total - KMeans(4, n_init=5, random_state=0).fit(points).inertia_
    own, plain = (
        (total - squared_error(points, each.predict(ANSWERS))) / best
        for each in (model, Segmenter(4, scores=False).fit(ANSWERS))
    )
    assert plain < 0.8 < 0.95 < own


def test_the_printed_scorecard_added_up_by_hand_gives_the_rows(model):
    text = str(model)
    name, threshold, n_left = re.search(r"2\) (.+) <= (\d+) +([\d,]+)", text).groups()
    assert text.count(f"{name}, from 5 to 25") == 1
    card, totals = text.split(f"{name}, from")[1].split("\n\n")[0], 0
    lines = re.findall(r"  (.+): (6 - )?its value \(1 to 5\); (\d) if missing", card)
    for columns, is_reversed, if_missing in lines:
        answers = ANSWERS[columns.split(", ")]
        totals += (6 - answers if is_reversed else answers).fillna(int(if_missing)).sum(axis=1)
    assert f"{(totals <= int(threshold)).sum():,}" == n_left


def test_names_are_true_of_most_rows(model):
    calm = ANSWERS[CALM[:4]].fillna(3).sum(axis=1) + 6 - ANSWERS.calm_5.fillna(3)
    above = (calm > calm.median()).groupby(model.predict(ANSWERS)).mean()
    assert (above > 0.5).tolist() == ["high calm" in name for name in model.cluster_names]


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.slow
def test_recency_frequency_and_spend_stay_plain_and_so_does_noise(seed):
    rng = np.random.default_rng(seed)
    orders = 1 + rng.negative_binomial(1, 0.25, 3000)
    spend = (orders * rng.lognormal(3, 0.6, 3000)).round(2)
    rfm = {"recency": rng.exponential(200 / orders).round(), "orders": orders, "spend": spend}
    assert Segmenter().fit(pd.DataFrame(rfm)).scores == {}
    noise = pd.DataFrame(rng.normal(size=(400, 20))).add_prefix("x")
    assert Segmenter().fit(noise).scores == {}


def test_baskets_give_their_kinds_as_plain_counts():
    table, kinds = sparse_spend(0, 1500, n_kinds=3, n_aisles=60, strays=0.5)
    found = Segmenter().fit(table)
    assert adjusted_rand_score(kinds, found.predict(table)) > 0.95
    assert max(map(len, found.scores.values())) == 20
    assert "1 if above 0, or else 0" in " ".join(str(found).split())


def test_rare_themes_come_off_first_and_the_rest_is_divided():
    rng = np.random.default_rng(0)
    theme = rng.choice(5, 4000, p=[0.06, 0.06, 0.06, 0.06, 0.76])
    rates = np.where(np.arange(16) // 4 == theme[:, None], 1.2, 0.02)
    table = pd.DataFrame(rng.poisson(rates)).add_prefix("word").assign(age=rng.normal(size=4000))
    found = Segmenter(weights={"age": 1}).fit(table)
    shares = pd.crosstab(theme, found.predict(table), normalize="index")
    assert shares[:4].max(axis=1).min() > 0.7 and shares[:4].idxmax(axis=1).nunique() == 4
    assert max(found.cluster_sizes) <= 0.6 * 4000


def test_a_score_counts_a_theme_and_not_all_boxes():
    table, _ = ticked_boxes(0, 1500, n_kinds=3, n_boxes=18, eagerness=1.2)
    first, *_ = Segmenter().fit(table).scores.values()
    assert len(first) > 3 and len({int(name[4:]) % 3 for name in first}) == 1


def test_a_declared_score_reverses_an_opposed_item_and_may_be_all_that_is_tested(engine, request):
    table = ANSWERS.head(400).fillna(3)
    source = request.getfixturevalue("spark").createDataFrame(table) if engine == "spark" else table
    found = Segmenter(3, scores={"Calm": CALM}, split_on=["calm"]).fit(source)
    totals = table[CALM[:4]].sum(axis=1) + 6 - table.calm_5
    ranges = totals.groupby(found.predict(table[CALM])).agg(["min", "max"])
    assert found.scores == {"Calm": CALM} and (ranges["max"][:2] + 1).tolist() == [
        *ranges["min"][1:]
    ]
    assert Model.from_json(found.to_json())._fit == found._fit
    assert Segmenter().fit(table, previous=found).scores == found.scores
    assert found.split(0, table).n_clusters == 4


def test_a_declared_count_takes_yes_for_a_point():
    boxes = ticked_boxes(0, 300, n_boxes=4)[0]
    table = boxes.replace({0: "No", 1: "Yes"})
    found = AAMRT(scores={"ticks": list(table)}, first_split="ticks", n_clusters=2).fit(table)
    counts = boxes.sum(axis=1).groupby(found.predict(table))
    assert counts.max()[0] < counts.min()[1]


@pytest.mark.parametrize(
    ("scores", "message"),
    [
        ({"s": ["calm_1", "calm_9"]}, "no column 'calm_9'"),
        ({"s": ["calm_1"]}, "1 column"),
        ({"Calm_1": CALM}, "another name"),
        ({"s": ["calm_1", "town"]}, "'town', whose categories, such as 'a', have no order"),
        ({"s": ["calm_1", "one"]}, "'one', which has the same value"),
        (True, "'auto', False, or a mapping"),
    ],
)
def test_bad_declarations_are_explained(scores, message):
    with pytest.raises(AamrtError, match=message):
        Segmenter(scores=scores).fit(ANSWERS.head(90).assign(town=[*"abc"] * 30, one=1))


@pytest.mark.parametrize("answers", [("Disagree", "Agree"), (1, 2), ("m", "f")])
def test_declared_items_with_two_answers_point_one_way(answers):
    is_second = ANSWERS[CALM[:3]].fillna(3) > [1, 3, 4]
    table = is_second.apply(lambda own: own.map(dict(zip([False, True], answers, strict=True))))
    labels = AAMRT(4, scores={"n": list(table)}, split_on=["n"]).fit(table).predict(table)
    assert adjusted_rand_score(is_second.sum(axis=1), labels) == 1


def test_a_declared_scale_from_0_is_summed_though_most_answers_are_0():
    table = (ANSWERS[CALM[:4]].fillna(3) - 3).clip(lower=0)
    given = {"scores": {"n": list(table), "other": CALM[:2]}, "split_on": ["n"]}
    found = Segmenter(4, **given).fit(table)
    assert "its value (0 to 2)" in str(found) and list(found.scores) == ["n"]


def test_a_refit_takes_higher_answers_for_higher_and_refuses_other_labels(model):
    higher = (questionnaire(1) + 1).clip(upper=5)
    text = Segmenter().fit(higher, previous=model).details()
    assert "moved the bands" not in text and "its value (1 to 5)" in text
    mine = Segmenter(scores={"mine": CALM}).fit(ANSWERS, previous=model)
    assert list(mine.scores) == ["mine"]
    labels = dict(enumerate(["Never", "Rarely", "Sometimes", "Often", "Always"], 1))
    worded = ANSWERS.apply(lambda own: own.map(labels))
    with pytest.raises(AamrtError, match="such as 'Usually'"):
        Segmenter().fit(worded.replace("Often", "Usually"), previous=Segmenter().fit(worded))


def test_split_on_limits_what_a_found_score_adds_up():
    assert [*map(sorted, Segmenter(split_on=CALM).fit(ANSWERS).scores.values())] == [CALM]


def test_a_score_is_renamed_as_a_column_is(model):
    shown = model.with_display_names({"calm score": "Poise <b>", "calm_1": "Sleeps well"})
    page = shown.to_html(ANSWERS)
    assert "Poise &lt;b&gt;, from 5 to 25" in page and "Sleeps well" in page
    assert "calm score" not in page.split("<pre")[0]
    assert "calm score, from 5 to 25" in str(shown)  # as the printed rules name it
    assert any("poise" in name for name in Segmenter().fit(ANSWERS, previous=shown).cluster_names)


def test_edits_keep_the_scores(model):
    labels = model.predict(ANSWERS)
    split = model.split(0, ANSWERS, on="Calm Score")
    assert "calm score" in split.changes[-1] and split.scores == model.scores
    assert (split.predict(ANSWERS) == labels)[labels != 0].all()
    moved = model.move_cut(2, 12, ANSWERS)
    assert " score <= 12 " in str(moved)
    assert moved.cluster_sizes == np.bincount(moved.predict(ANSWERS)).tolist()
    assert model.merge([0, 1], ANSWERS).scores == model.prune(4).scores == model.scores
    with pytest.raises(AamrtError, match="no rows"):
        model.move_cut(2, 1, ANSWERS)


def test_a_refit_keeps_the_scorecards_in_any_spelling_and_type(model):
    later = questionnaire(1).fillna(3).astype(int).rename(columns=str.upper)
    again = Segmenter().fit(later, previous=model)
    assert again.predict(later).tolist() == model.predict(later).tolist()
    assert not model.drift(questionnaire(1)).drifted.any()
    assert model.drift(ANSWERS.assign(calm_1=5, calm_2=5, calm_3=5)).drifted.any()
    assert Segmenter(scores=False).fit(later, previous=model).scores == {}
    with pytest.raises(AamrtError, match="'calm_1'"):
        Segmenter().fit(ANSWERS.drop(columns="calm_1"), previous=model)


@pytest.mark.parametrize(("factor", "is_declared"), [(1.3, False), (100, False), (100, True)])
def test_bands_follow_their_columns_drift(factor, is_declared):
    old, later = Segmenter().fit(amounts(0)), amounts(1)
    if is_declared:
        old = Segmenter(scores=old.scores).fit(amounts(0))
    expected, dearer = old.predict(later), later * np.repeat([factor, 1], 5)
    new = Segmenter().fit(dearer, previous=old)
    assert np.mean(new.predict(dearer) == expected) > 0.9 > np.mean(old.predict(dearer) == expected)
    assert new.scores == old.scores and "moved the bands of home score" in new.changes[0]
    assert new.moves.to_numpy().trace() == (old.predict(dearer) == new.predict(dearer)).sum()


def test_plots_and_importance_have_the_scores(model):
    assert set(model.importance.index[:2]) == set(model.scores)
    (axes,) = plots.plane(model, ANSWERS).axes
    assert {axes.get_xlabel(), axes.get_ylabel()} == set(model.scores)


def test_the_command_reads_a_missing_word_into_the_scores(tmp_path, capsys, no_plots):
    ANSWERS.fillna(9).astype(int).to_csv(path := tmp_path / "answers.csv", index=False)
    main(["segment", str(path), "--out", str(tmp_path / "out"), "--missing", "9"])
    saved = Model.from_json((tmp_path / "out" / "model.json").read_text())
    assert "calm score, from 5 to 25" in capsys.readouterr().out
    assert saved.predict(ANSWERS.fillna(9)).tolist() == saved.predict(ANSWERS).tolist()
