"""The report, as text and in a real browser."""

import os
import re
import shutil
from dataclasses import replace

import duckdb
import numpy as np
import pandas as pd
import pytest

from aamrt_spark import AAMRT, CART, MRT, Model, RandomForest
from tests.tables import blobs


@pytest.fixture(scope="module")
def model(table):
    return AAMRT(6, weights={"channel": 4}).fit(table).with_names({0: "<b>O'Brien</b>"})


@pytest.fixture(scope="module")
def report(model, table):
    notes = ("A long warning about a column. " * 20,) * 5
    return Model(replace(model._fit, notes=notes)).to_html(table)


def test_it_holds_no_raw_rows_unless_asked(model, table, report, no_plots):
    assert "secret" not in report
    assert model.to_html(table, examples=2).count("@example.com") == 12


def parts(pattern, page):
    return [re.sub("<[^>]*>", "", part) for part in re.findall(pattern, page, re.S)]


def test_every_card_has_the_same_lines(report):
    cards = re.findall("<article.*?</article>", report, re.S)
    first, *others = (parts('<th scope="row">(.*?)</th>', card) for card in cards)
    assert len(first) > 3 and others == [first] * 5


def test_rules_and_figures_read_as_people_say_them(no_plots):
    rows = np.arange(360)
    group = rows % 3
    table = pd.DataFrame(
        {
            "active_member": (group > 0) * 1,
            "products": np.array([1 + rows // 3 % 3, 1 + 0 * rows, 2 + rows // 3 % 2])[group, rows],
            "balance": (group == 2) * (100_000.1 + rows / 7),
            "built": 1927 + 30 * group,
            "claims": (group == 1) * (rows % 4 == 1) * 1.03**rows,
        }
    )
    page = AAMRT(3, split_on=["active_member", "products"]).fit(table).to_html(table)
    assert set(parts("<li>(.*?)</li>", page.partition('id="differences"')[0])) == {
        "not active member", "active member", "and products is 1", "and products is above 1",
    }  # fmt: skip
    cells = set(parts("<td.*?</td>", page))
    assert "1927" in cells and not [cell for cell in cells if "e-" in cell]
    (medians,) = re.findall(r"claims \(median\)</th>(.*?)</tr>", page, re.S)
    assert medians.count("<td>0</td>") == 3  # with no colour


@pytest.mark.compat
def test_noise_is_called_noise():
    table = pd.DataFrame(np.random.default_rng(0).normal(size=(300, 3)))
    assert "Not natural groups" in AAMRT().fit(table).to_html(table).partition("<table")[0]


@pytest.mark.parametrize(
    ("estimator", "phrase"),
    [
        (AAMRT(1), "300 rows in 1 segment"),
        (AAMRT(70, search="greedy"), "the 64 largest"),
        (AAMRT(3, max_leaves=9, features=["x0", "x1"]), "Or where"),
        (AAMRT(2, features=["kind"]), "kind is &#39;a&#39; or"),
        (RandomForest(AAMRT(2), n_trees=3), "votes that agree"),
        (CART("kind", n_leaves=3), "Right when predicted"),
        (MRT(["x0", "kind"], n_leaves=40), "The top of the tree"),
        (RandomForest(CART("x0", n_leaves=90), n_trees=8), "too long for this page"),
    ],
)
@pytest.mark.slow
def test_every_kind_of_model_has_a_report_and_a_notebook_view(estimator, phrase):
    table = blobs(300, spread=1.0)
    table["kind"] = np.take(list("abc"), np.digitize(table.x1, [-1, 1]))
    model = estimator.fit(table)
    assert phrase in model.to_html(*[table] * hasattr(model, "profile"))
    assert "<img" in model._repr_html_()


@pytest.fixture(scope="module")
def browser():
    program = shutil.which("chromium") or shutil.which("chromium-browser")
    if not program and not os.environ.get("AAMRT_TEST_BROWSER"):
        pytest.skip("no Chromium on the PATH")
    with pytest.importorskip("playwright.sync_api").sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program)


@pytest.mark.parametrize("width", [1280, 375])
def test_it_works_offline_in_a_browser(browser, report, model, table, tmp_path, width):
    path, faults = tmp_path / "report.html", []
    path.write_text(report, encoding="utf-8")
    page = browser.new_context(
        viewport={"width": width, "height": 800},
        offline=True,
        permissions=["clipboard-read", "clipboard-write"],
    ).new_page()
    for event in ("console", "pageerror", "dialog", "requestfailed"):
        page.on(event, lambda fault: faults.append(fault))
    page.goto(path.as_uri())
    if width > 1000:
        assert page.evaluate("summary.getBoundingClientRect().bottom") < 800
    assert page.locator("#summary bdi:visible").count() == 6
    page.evaluate("onbeforeprint()")  # which unfolds the details

    assert page.evaluate("document.documentElement.scrollWidth") <= width
    assert page.evaluate("[...document.images].map(image => image.naturalWidth > 0)") == [True] * 2
    assert page.locator("script").count() == 1
    assert page.locator(".card h3").first.inner_text().split() == ["0", "<b>O'Brien</b>"]

    page.select_option("#dialect", "duckdb")
    page.click("#copy")
    page.wait_for_selector("text=Copied.")
    query = page.evaluate("navigator.clipboard.readText()")
    assert query == page.locator("#sql pre:visible").text_content()
    with duckdb.connect() as connection:
        connection.register("your_table", table)
        labels = connection.sql(query).df().cluster
    assert list(labels) == list(model.transform(table, labels="names").cluster)
    assert faults == []


@pytest.mark.filterwarnings("error::RuntimeWarning")
@pytest.mark.parametrize(("low", "high"), [(-1.7e308, 1.7e308), (1e-300, 3e-300)])
def test_extreme_magnitudes_keep_their_means(low, high):
    table = pd.DataFrame({"x": [low] * 30 + [high] * 70, "y": np.arange(100) % 2 / 2})
    model = AAMRT(2, weights={"x": 2}).fit(table)
    means = model.profile(table).loc["x", "mean"]
    assert [means[0], means[1]] == pytest.approx([low, high], rel=1e-9, abs=0)
    assert "low x" in model.to_html(table)
    assert not model.drift(table).drifted.any()
