"""How a model of an order log reads: its words, names, next period and timeline."""

import html
import re
from dataclasses import replace
from datetime import date

import numpy as np
import pandas as pd
import pytest

from aamrt_spark import Segmenter, from_events
from aamrt_spark.model.events import Move, Timeline
from aamrt_spark.model.features import Feature
from aamrt_spark.report.entities import reworded
from aamrt_spark.report.page import cluster_report, renamed_report
from aamrt_spark.report.timeline import change_of, flows_of
from aamrt_spark.report.words import row_noun

CATEGORY = "Front-Row <i>rows</i>"
# The days before the fit's date of the first and last order, how many there are, and their amount.
KINDS = {
    "new": (20, 10, 2, 30),
    "loyal, big spenders": (600, 5, 25, 200),
    "loyal": (600, 5, 20, 20),
    "slipping": (500, 55, 15, 20),
    "lapsed, one-time": (450, 450, 1, 20),
}


def log_of(kinds, n_each):
    rng, lines = np.random.default_rng(0), []
    for user, (first, last, n_orders, amount) in enumerate(np.repeat(kinds, n_each, axis=0)):
        ages = np.linspace(first, last, n_orders) + rng.integers(0, 6)
        lines += [(user, -age, amount * rng.uniform(0.9, 1.1)) for age in ages.round()]
        lines += [(user, 30, float(amount))] * int(rng.random() < 10 / last)
    log = pd.DataFrame(lines, columns=["user_id", "day", "paid"])
    return log.assign(day=pd.Timestamp("2024-06-30") + pd.to_timedelta(log.day, "D"))


def users_of(log, **more):
    return from_events(log, entity="user_id", time="day", amount="paid", horizon_days=30, **more)


@pytest.fixture(scope="module")
def users():
    return users_of(log_of(list(KINDS.values()), [60, 40, 60, 60, 100]))


@pytest.fixture(scope="module")
def model(users):
    return Segmenter(5, weights={"orders": 1}).fit(users)  # or it is taken for a copy of spend


def words_on(page):
    return html.unescape(re.sub(r"<(style|script|pre)\b.*?</\1>|<[^>]*>", " ", page, flags=re.S))


def test_planted_kinds_get_the_trades_names(users, model):
    rows = users.table.sort_values("user_id")
    names = model.transform(rows, labels="names").cluster.to_numpy()
    planted = np.repeat(list(KINDS), [60, 40, 60, 60, 100])
    assert all(name.startswith(kind) for name, kind in zip(names, planted, strict=True))
    assert max(map(len, model.cluster_names)) <= 32


def test_a_pruned_segment_keeps_only_the_words_that_still_hold(users, model):
    rows = users.table
    holds = {
        "new": rows.tenure_days < 30,
        "lapsed": rows.recency_days > 400,
        "loyal": (rows.orders >= 20) & (rows.recency_days < 15),
        "slipping": rows.recency_days.between(50, 70),
        "big spenders": rows.spend > 4000,
    }
    for size in (2, 3, 4):
        names = model.prune(size).transform(rows, labels="names").cluster
        for name in set(names):
            for word in holds.keys() & set(name.split(", ")):
                assert holds[word][names == name].mean() >= 0.75, name
    assert model.prune(1).cluster_names == ["all users"]


@pytest.mark.slow
def test_nobody_is_new_in_a_cohort_or_lapsed_within_the_usual_gap():
    kinds = [(900, 300, 3, 20), (850, 10, 4, 20), (880, 280, 2, 90)]
    names = Segmenter(3).fit(users_of(log_of(kinds, 50))).cluster_names
    assert not re.search("new|lapsed|short tenure", " ".join(names))


@pytest.mark.parametrize(
    ("column", "noun"),
    [
        ("AccountNo", "account"),
        ("donor", "donor"),
        ("USERID", "user"),
        ("store_member_key", "member"),
        ("cust", "customer"),
        ("x17", "customer"),
    ],
)
def test_the_entity_gives_its_word(model, column, noun):
    events = replace(model._fit.events, entity=Feature(column, "integer"))
    assert row_noun(replace(model._fit, events=events)) == noun


def test_quoted_text_is_not_reworded(model):
    quoted = repr("Bob's rows"), repr('it\'s "rows"'), "'rows'"
    said = "Rows: the guide's rows grow in {}, {} and share_row, the rows' {} a row."
    wanted = "Users: the guide's users grow in {}, {} and share_row, the users' {} a user."
    assert reworded(said.format(*quoted), model._fit) == wanted.format(*quoted)


def test_nothing_speaks_of_rows_but_the_users_own_text(users, model, no_plots):
    edited = model.with_names({0: "Front rows"}).merge([3, 4], users)
    page = edited.to_html(users)
    for text in (repr(edited), words_on(page), words_on(edited._repr_html_())):
        assert set(re.findall(r"\S* ?\b[Rr]ows?\b", text)) == {"Front rows"}
        assert "320 users as of 2024-06-30" in text
    assert "your_table" not in page
    assert "GROUP BY" in page


@pytest.mark.slow
def test_a_share_shows_its_category_as_it_is(no_plots):
    log = log_of([(300, 10, 5, 20)], 100)
    users = users_of(log.assign(seat=np.where(log.user_id % 2, CATEGORY, "box")), category="seat")
    shares = [name for name in users.columns if name.startswith("share_Front")]
    model = Segmenter(2, features=shares).fit(users)
    assert f"share of {CATEGORY} is above" in html.unescape(page := model.to_html())
    assert "<i>" not in page
    assert not [name for name in model.cluster_names if "front" in name]


def test_each_segment_shows_what_it_did_next(users, model):
    rows, lines = model.transform(users.table), repr(model).splitlines()
    for cluster, own in rows.groupby("cluster"):
        (line,) = (line for line in lines if f"segment {cluster}:" in line)
        again, spent = line.partition("  *")[0].split()[-2:]
        assert again == f"{(own.next_orders > 0).mean():.0%}"
        assert float(spent) == pytest.approx(own.next_spend.mean(), rel=0.01)


@pytest.mark.slow
@pytest.mark.parametrize("weight", [0, 0.5])
def test_the_next_spend_has_one_average(users, no_plots, weight):
    model = Segmenter(4, outcome="next_spend", outcome_weight=weight).fit(users)
    page = model.to_html(users)
    assert "Ordered in the next 30 days" in page
    assert not re.search("spent (each|per)", " ".join(repr(model).split()) + page)
    if weight:
        assert "next_<wbr>spend" not in page.partition('id="profile"')[2]


def timeline(*moves):
    dates = date(2024, 5, 31), date(2024, 6, 30)
    return Timeline(dates, 30, ({0: 30, 1: 20}, {0: 20, 2: 30}), moves)


def test_the_parts_of_a_change_add_up_even_to_nothing(model):
    moves = Move(0, 0, 20, 100.1, 40), Move(0, 2, 10, 5, 50.1), Move(None, 2, 20, 0, 25)
    over_time = timeline(*moves, Move(1, None, 20, 10, 0))
    change = change_of(over_time, model._fit)
    assert [line[-1] for line in change.lines] == ["+45.10", "-60.10", "+25.00", "-10.00", "0.00"]
    assert "The change is 0.00: +45.10 from those who moved" in change.summary
    flows = flows_of(over_time, model._fit)
    assert flows.sides == ({0: 30, 1: 20, None: 20}, {0: 20, 2: 30, None: 20})
    assert [70 * band[3] for band in flows.bands] == pytest.approx([20, 10, 20, 20])


def test_the_summary_says_who_is_moving_under_any_names(model, no_plots):
    over_time = timeline(Move(0, 0, 20), Move(0, 2, 10), Move(1, 2, 20))
    renamed = model.with_names({1: "<Gone> \\1 & co", 2: "Back"})._fit
    page = cluster_report(renamed, None, over_time)
    said = " ".join(words_on(page.partition("</header>")[0]).split())
    assert "30 (60%) had moved" in said and "of 20, from 1 <Gone> \\1 & co to 2 Back" in said
    assert re.findall(r"(\S+\d) from (\d+) ", said)[:3] == [
        ("\N{MINUS SIGN}10", "30"),
        ("\N{MINUS SIGN}20", "20"),
        ("+30", "0"),
    ]
    assert renamed_report(cluster_report(model._fit, None, over_time), renamed) == page
    assert renamed_report(page, model.prune(4)._fit) is None


def test_the_spend_of_a_few_is_hidden(model, no_plots):
    moves = Move(0, 0, 300, 1000, 2000), Move(None, 1, 2, 0, 345.67)
    page = cluster_report(model._fit, None, timeline(*moves))
    assert "345.67" not in words_on(page)
    assert "about 1,300: +1,000.00 from those who stayed" in page
