"""What is shared holds no one's values: markers are planted, and every artifact is searched."""

import base64
import re
import sqlite3

import numpy as np
import pandas as pd
import pytest

from aamrt_spark import (
    AAMRT,
    CART,
    MRT,
    AamrtError,
    Model,
    RandomForest,
    Segmenter,
    database_table,
    explain_labels,
    plots,
)
from aamrt_spark.report import page

N = 420
ROWS = np.arange(N)


def people(seed=0):
    """Three groups. Every seventh row has an address, which up to four rows share."""
    rng, group = np.random.default_rng(seed), ROWS % 3
    owners = np.repeat(np.arange(N), 1 + np.arange(N) % 4)[ROWS // 7]
    return pd.DataFrame(
        {
            "x": 8 * group + rng.normal(size=N),
            "y": 8 * (group == 1) + rng.normal(size=N),
            "address": np.where(ROWS % 7 == 0, [f"{n} SECRET Road" for n in owners], "unknown"),
            "plan": np.array(["basic", "plus", "pro"])[group],
            "salary": rng.integers(30_000, 60_000, N).astype(float),
        }
    )


@pytest.fixture
def no_pictures(monkeypatch):
    monkeypatch.setattr(page, "_images", lambda *_, **__: [])


def readable(html):
    pictures = re.findall(r"base64,([^\"]*)", html)
    texts = [re.findall(r">([^<]+)</text>", base64.b64decode(p).decode()) for p in pictures]
    return re.sub(r"base64,[^\"]*|<meta[^>]*>", "", html) + str(texts)


def shared(model, table):
    texts = [model.to_json(), str(model), model._repr_html_(), model.to_sql("postgres")]
    if not isinstance(model, Model):
        return "".join([*texts, model.to_html()])
    texts += [model.to_sql("sqlite", form="check"), model.profile(table).to_csv()]
    return "".join([*texts, readable(model.to_html(table))])


@pytest.mark.parametrize(
    "estimator",
    [
        Segmenter(),
        AAMRT(4, sample_size=200),
        AAMRT(3, nominal=["address"], row_weights="salary"),
        AAMRT(2, split_on=["address"]),
        AAMRT(4, first_split="address"),
        AAMRT(3, describe=["address"]),
        CART("address", n_leaves=3, sample_size=100),
        MRT(["address", "x"], n_leaves=3),
        RandomForest(CART("x", n_leaves=4), n_trees=3),
    ],
    ids=repr,
)
def test_a_value_of_a_few_rows_is_never_stored_or_shown(estimator, no_pictures):
    table = people()
    text = shared(estimator.fit(table), table)
    assert "unknown" in text
    assert "SECRET" not in text


def test_five_rows_make_a_category_and_a_tiny_table_needs_fewer():
    def categories(values):
        table = pd.DataFrame({"v": values, "x": np.arange(len(values)) % 3})
        return AAMRT(2, nominal=["v"]).fit(table)._fit.features[0].categories

    assert categories(["a"] * 90 + ["b"] * 5 + ["c"] * 4) == ("a", "b")
    assert categories([10] * 90 + [20] * 5 + [30] * 4) == (10, 20)
    assert categories(list("aaabbc")) == ("a", "b")
    assert categories([False] * 99 + [True]) == (False, True)


def test_a_number_that_few_rows_have_is_left_out():
    table = people().assign(loan=pd.Series([111_111, 666_666, 999_111]))
    assert "666666" not in AAMRT(3).fit(table).to_json()


def test_rare_text_among_numbers_is_not_quoted():
    table = people().assign(age=["call SECRET"] + [str(20 + i % 9) for i in ROWS[1:]])
    assert "SECRET" not in AAMRT(3, nominal=["age"]).fit(table).to_json()


def test_rare_classes_count_as_none_unless_they_are_listed_or_number_clusters():
    table = people().assign(plan=lambda t: t.plan.mask(ROWS < 2, "SECRET"))
    model = CART("plan", n_leaves=3).fit(table)
    assert model.classes == ["basic", "plus", "pro"]
    assert model.fidelity.rows.sum() == N - 2
    np.testing.assert_allclose(model.predict_proba(table).sum(axis=1), 1)
    assert "count as having no class" in model.notes[0]
    assert "SECRET" not in explain_labels(table, "plan").to_json()
    levels = {"plan": sorted(set(table.plan))}
    assert CART("plan", n_leaves=3, ordinal=levels).fit(table).classes == levels["plan"]
    numbered = people().assign(plan=np.where(ROWS < 2, 7, ROWS % 3))
    assert explain_labels(numbered, "plan").classes == [0, 1, 2, 7]
    with pytest.raises(AamrtError, match="Every class of the target 'plan'"):
        CART("plan").fit(table[:60].assign(plan=[f"p{i}" for i in range(60)]))


@pytest.mark.parametrize("where", ["memory", "database"])
@pytest.mark.parametrize(
    "estimator",
    [
        AAMRT(3, features=["x", "plan"], sample_size=300),
        AAMRT(3, features=["x", "y"], split_on=["plan"]),
        MRT(["x"], features=["plan"], n_leaves=3),
        MRT(["x"], features=["plan"], n_leaves=3, sample_size=40),
    ],
    ids=repr,
)
def test_each_printed_test_holds_for_the_rows_that_it_counts(estimator, where, tmp_path):
    rare = [f"SECRET{i}" for i in ROWS]
    table = people().assign(plan=lambda t: t.plan.mask(ROWS % 33 == 0, rare))
    with sqlite3.connect(tmp_path / "t.db") as link:
        table.to_sql("t", link, index=False)
    stored = database_table(f"sqlite:///{tmp_path}/t.db", "t")
    model = estimator.fit(table if where == "memory" else stored)
    model = model if isinstance(model, Model) else model.as_clusters()
    labels = [row[0] for row in link.execute(f"SELECT {model.to_sql('sqlite')} FROM t")]
    link.close()
    assert np.bincount(labels).tolist() == model.cluster_sizes
    assert model.predict(table).tolist() == labels

    lines = re.findall(r"(\d+)\) (plan|x) (.*?) {2,}(\d+) ", str(model))
    rows = {1: table}
    for node, column, test, count in lines:
        above = rows[int(node) // 2]
        if column == "x":
            holds = above.eval(f"x {test.removesuffix(' or missing')}")
        else:
            holds = above.plan.isin(re.findall("'(.*?)'", test)) != ("not" in test)
        rows[int(node)] = above[holds]
        assert holds.sum() == int(count), test
    assert len(lines) == 4


def test_an_excluded_column_is_shown_only_where_it_is_named(no_pictures):
    table = people().assign(password=np.where(ROWS % 2, "SECRET1", "SECRET2"))
    ordered = {"PASSWORD": ["SECRET1", "SECRET2"]}
    model = AAMRT(3, exclude=["password", "address"], ordinal=ordered).fit(table)
    assert "SECRET" not in shared(model, table) + model.to_html(table, examples=2)
    assert "password" not in model.to_html(table, examples=2)
    assert "SECRET1" in model.profile(table, ["password"]).to_csv()
    assert "SECRET" not in AAMRT(3, features=["x", "y"]).fit(table).to_html(table)
    for exclude in ([], ["password"]):
        model = AAMRT(3, describe=["password"], exclude=exclude).fit(table)
        assert "SECRET" not in model.to_json()
        assert "password is &#39;SECRET1&#39;" in model.to_html(table)
        assert model.profile(table).loc[("password", "share of SECRET1"), "all"] == 0.5
    assert model.to_html(table.drop(columns="password"))


@pytest.mark.parametrize("row_weights", [None, "w"])
def test_figures_of_a_few_rows_are_hidden(row_weights, tmp_path, request):
    if row_weights:
        request.getfixturevalue("no_pictures")
    table = people().assign(bonus=np.nan, loan=np.nan, w=np.where(ROWS < 3, 50, 1))
    table.loc[0, ["x", "y", "salary"]] = 500, 777, 888_888
    table.loc[1, "loan"], table.loc[2, "bonus"] = 666_666, 555_555
    table.loc[ROWS % 3 == 1, "bonus"] = 10
    model = AAMRT(
        4, features=["x", "y"], split_on=["x"], scale="none", describe=["bonus", "loan"],
        values=["salary", "bonus", "loan"], row_weights=row_weights,
    ).fit(table)  # fmt: skip
    tiny = model.cluster_sizes.index(1)
    assert model.cluster_names[tiny].startswith("x over")
    model.save_profile(table, tmp_path / "profile.csv")
    report = readable(model.to_html(table, examples=0))
    text = report + readable(model.to_html()) + (tmp_path / "profile.csv").read_text("utf-8")
    assert not re.findall(r"(?<![\d.,])(?:777|888,?888|666,?666|555,?555)(?:\.0)?(?![\d.])", text)
    assert f"{table.salary.sum():,.0f}" not in report  # less the others, it is the hidden one
    assert "Its figures are hidden" in report
    profile = model.profile(table)
    assert profile[tiny].dropna().index.get_level_values(1).tolist() == ["rows", "share"]
    weights = table.w if row_weights else 1
    totals = (table.salary * weights).groupby(model.predict(table)).sum().drop(tiny)
    assert profile.loc[("salary", "total"), totals.index].tolist() == totals.tolist()
    if not row_weights:
        assert plots.plane(model, table, "components").axes[0].get_xlim()[1] < 100


def test_the_outcome_of_a_tiny_cluster_is_not_in_its_name():
    table = people()
    table.loc[0, ["x", "salary"]] = 500, 888_888
    model = MRT(["salary"], features=["x"], n_leaves=2).fit(table).as_clusters()
    assert model.cluster_sizes == [N - 1, 1]
    assert "888" not in str(model)


def test_a_report_on_another_table_has_only_its_figures():
    october = people()
    model = AAMRT(3, features=["x", "y"], values=["salary"]).fit(october)
    december = people(1)[(ROWS % 3 == 0) | ((ROWS % 3 == 1) & (ROWS < 150))]
    report = readable(model.to_html(december))
    labels = model.predict(december)
    counts = re.findall(r"of all rows \((\d+) rows\)", report)
    assert list(map(int, counts)) == np.bincount(labels, minlength=3).tolist()
    assert "190 rows in 3 segments" in report
    assert "fitted to another table, of 420 rows" in report
    figures = re.sub("(?s)<pre.*</pre>|<style.*</style>|<[^>]*>|another table, of 420", " ", report)
    assert not re.findall(r"\b420\b|\b33%|\bnan\b", figures)
    scaled = december[["x", "y"]] / october[["x", "y"]].std()
    within = (scaled - scaled.groupby(labels).transform("mean")).pow(2).sum().sum()
    explained = 1 - within / (scaled - scaled.mean()).pow(2).sum().sum()
    assert f"{explained:.0%} of the differences" in report
