"""The commands on a log of orders, against features and moves computed here with pandas."""

import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from aamrt_spark import load_model, read_table
from aamrt_spark.cli import main, run_job

FLAGS = "--entity who --time day --amount count,price"
LAST = "2024-06-30"


@pytest.fixture(scope="module")
def orders():
    random = np.random.default_rng(0)
    who = np.repeat(np.arange(80), random.integers(1, 12, 80))
    back = random.integers(0, 182, len(who))
    back[0] = 0
    return pd.DataFrame(
        {
            "who": [f"c{n:02}" for n in who],
            "day": (pd.Timestamp(LAST) - pd.to_timedelta(back, "D")).strftime("%Y-%m-%d"),
            "count": random.integers(1, 4, len(who)),
            "price": random.integers(4, 200, len(who)) / 4,
        }
    )


@pytest.fixture(scope="module")
def log_folder(orders, tmp_path_factory):
    folder = tmp_path_factory.mktemp("log")
    orders.to_csv(folder / "orders.csv", index=False)
    with closing(sqlite3.connect(folder / "shop.db")) as database:
        orders.to_sql("sales", database, index=False)
    flags = f"{FLAGS} --horizon-days 30 --outcome next_spend --clusters 3 --dialect sqlite"
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("aamrt_spark.report.page._images", lambda *_, **__: [])
        main(["segment", str(folder / "orders.csv"), *flags.split(), "--out", str(folder / "log")])
    return folder


@pytest.fixture(autouse=True)
def _beside_the_log(aamrt, log_folder):
    shutil.copytree(log_folder, ".", dirs_exist_ok=True)


@pytest.fixture
def expected(orders):
    """Each customer's features and cluster on a day."""

    def on(day, model="log"):
        seen = orders[orders["day"] <= day]
        age = (pd.Timestamp(day) - pd.to_datetime(seen["day"])).dt.days
        customers = seen.assign(age=age, total=seen["count"] * seen["price"]).groupby("who")
        table = customers.agg(
            recency_days=("age", "min"),
            tenure_days=("age", "max"),
            orders=("day", "nunique"),
            spend=("total", "sum"),
        )
        table["average_order"] = table["spend"] / table["orders"]
        recent = seen[age < 90].assign(total=seen["count"] * seen["price"]).groupby("who")
        sums = recent.agg(recent_orders=("day", "nunique"), recent_spend=("total", "sum"))
        table = table.join(sums).fillna(0)
        return table.assign(cluster=load_model(f"{model}/model.json").predict(table)).reset_index()

    return on


def assert_same(found, expected):
    found = found.sort_values(list(expected.columns[:2]), ignore_index=True)
    pd.testing.assert_frame_equal(found, expected.reset_index(drop=True), check_dtype=False)


def query(sql):
    with closing(sqlite3.connect("shop.db")) as database:
        return pd.read_sql(sql, database)


def moves(before, after):
    both = before.merge(after, on="who", how="outer", suffixes=("_before", "_after"))
    return both.rename(columns={"cluster_before": "before", "cluster_after": "after"})


def assert_saved(path, both, value=None):
    saved = pd.read_csv(path, index_col="before").drop(columns="name").stack()
    ends = [
        both[side].map(lambda c, other=other: other if pd.isna(c) else str(int(c)))
        for side, other in (("before", "new"), ("after", "gone"))
    ]
    totals = both.groupby(ends).size() if value is None else both.groupby(ends)[value].sum()
    assert saved[saved != 0].to_dict() == pytest.approx(totals.to_dict())


def test_a_fit_holds_back_the_horizon_and_labelling_does_not(aamrt, expected):
    sizes = expected("2024-05-31")["cluster"].value_counts().sort_index()
    assert load_model("log/model.json").cluster_sizes == list(sizes)
    aamrt("label log orders.csv --out now.csv")
    assert_same(pd.read_csv("now.csv"), expected(LAST))
    assert "No drift" in aamrt("drift log orders.csv").out


@pytest.mark.parametrize("suffix", ["parquet", "xlsx"])
def test_flags_override_the_model(aamrt, orders, expected, suffix):
    orders.rename(columns={"day": "paid"}).to_csv("other.csv", index=False, sep=";")
    aamrt(f"label log other.csv --time paid --as-of 2024-03-31 --out then.{suffix}")
    assert_same(read_table(f"then.{suffix}"), expected("2024-03-31"))


def test_a_log_with_other_names_is_told_of_the_flags(refusal, orders):
    orders.add_prefix("the_").to_csv("other.csv", index=False)
    assert "name its columns with --entity, --time" in refusal("drift log other.csv")


def test_a_model_of_a_plain_table_labels_a_log_that_the_config_describes(aamrt, expected):
    expected(LAST).drop(columns=["who", "cluster"]).to_csv("plain.csv", index=False)
    aamrt("fit plain.csv --clusters 3 --out plain")
    Path("log.yaml").write_text("entity: who\ntime: day\namount: [count, price]\nhorizon_days: 30")
    aamrt("label plain orders.csv --config log.yaml --out now.csv")
    assert_same(pd.read_csv("now.csv"), expected(LAST, "plain"))


def test_a_database_gets_a_view_of_one_day_and_sql_for_any(aamrt, expected):
    said = aamrt("label log sqlite:///shop.db --table sales --out view:now").err
    assert f"view:now stays as of {LAST}. `aamrt sql --form view`" in said
    assert_same(query("SELECT * FROM now"), expected(LAST))
    sql = aamrt("sql log --dialect sqlite --table sales --as-of 2024-04-15").out
    assert_same(query(sql), expected("2024-04-15"))


def test_the_folder_keeps_the_whole_query_through_every_change(aamrt):
    def assert_whole():
        rules = load_model("log/model.json").to_sql("sqlite", form="select")
        assert Path("log/rules.sql").read_text() == rules + "\n"

    assert_whole()
    for line in ("edit log orders.csv --merge 0,1", "name log 0=Few"):
        aamrt(f"{line} --out log")
        assert_whole()
    load_model("log/model.json").with_names({0: "Some"}).save("log/model.json")
    assert_whole()
    aamrt("segment sqlite:///shop.db --table sales --previous log --out log")
    assert_whole()
    assert len(query(Path("log/rules.sql").read_text())) == 80


def test_history(aamrt, expected):
    printed = aamrt("history log orders.csv --every quarter --out history.csv").out
    days = ["2024-03-31", LAST]
    rows = pd.concat(expected(day).assign(as_of=day) for day in days)[["who", "as_of", "cluster"]]
    assert_same(pd.read_csv("history.csv"), rows.sort_values(["who", "as_of"]))
    sizes = pd.crosstab(rows["as_of"], rows["cluster"], margins=True).loc[days]
    lines = [line.split() for line in printed.splitlines()[1:3]]
    assert lines == [list(map(str, line)) for line in sizes.itertuples()]


def test_migration_in_a_log(aamrt, expected):
    printed = aamrt("migration log orders.csv --out moves.csv --movers left.csv --left 0").out
    assert f"from 2024-05-31 (down) to {LAST} (across)" in printed
    assert f"0: {load_model('log/model.json').cluster_names[0]}" in printed
    both = moves(expected("2024-05-31"), expected(LAST))
    assert_saved("moves.csv", both)
    left = both.query("before == 0 and after != 0")[["who", "before", "after"]]
    assert len(left)
    assert_same(pd.read_csv("left.csv"), left)

    aamrt(
        "migration log orders.csv --from 2024-02-29 --to 2024-04-30 --value spend --out moves.csv"
    )
    assert_saved("moves.csv", moves(expected("2024-02-29"), expected("2024-04-30")), "spend_after")


@pytest.mark.parametrize("tables", ["may.csv june.csv", "sqlite:///shop.db --table may june"])
def test_migration_between_two_tables(aamrt, shop, tables):
    rows = shop.assign(who=range(120))
    may, june = rows[:100], rows.assign(who=rows["who"][::-1].to_numpy())[10:]
    with closing(sqlite3.connect("shop.db")) as database:
        for name, table in (("may", may.drop(index=3)), ("june", june[june["who"] != 7])):
            table.to_csv(f"{name}.csv", index=False)
            table.to_sql(name, database, index=False)
    aamrt(f"migration fitted {tables} --on who --out moves.csv")
    model = load_model("fitted/model.json")
    assert_saved(
        "moves.csv", moves(*(model.transform(pd.read_csv(f"{n}.csv")) for n in ("may", "june")))
    )


def test_movers_cannot_replace_the_later_table(aamrt, refusal):
    for name, day in (("was", "2024-03-31"), ("now", LAST)):
        aamrt(f"label log sqlite:///shop.db --table sales --as-of {day} --out table:{name}")
    line = "migration log sqlite:///shop.db --table was now --movers table:now --overwrite"
    assert "'now' is the input" in refusal(line)


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("segment orders.csv --entity who --out new", "columns with --time too"),
        ("label fitted shop.csv --as-of 2024-01-31 --out new.csv", "--as-of is for a log"),
        ("label log orders.csv --as-of May --out new.csv", "'May' is not a date"),
        ("label log orders.csv --as-of 2020-01-01 --out new.csv", "--as-of"),
        (f"fit orders.csv {FLAGS} --horizon-days 400 --out new", "fewer --horizon-days"),
        ("sql fitted --dialect spark --as-of 2024-01-31", "no use for --as-of"),
        ("history fitted shop.csv", "--entity, --time and --amount"),
        ("migration fitted shop.csv", "AFTER, with --on KEY"),
        ("migration fitted shop.csv shop.csv", "--on customer_id"),
        ("migration log orders.csv --before 2024-07-01", f"Give a day before {LAST}"),
        ("migration log orders.csv --left 0", "--movers PATH"),
        ("migration log orders.csv --movers orders.csv", "Choose another --movers."),
        ("migration log orders.csv --out shop.csv", "does not look like a migration table"),
    ],
)
def test_a_mistake_names_the_flag(refusal, line, message):
    assert message in refusal(line)


@pytest.mark.slow
@pytest.mark.usefixtures("spark")
def test_the_jobs(expected, tmp_path, monkeypatch):
    def job(line):
        monkeypatch.setattr("sys.argv", line.split())
        run_job(line.split()[0])

    log = tmp_path / "orders.csv"
    job(f"segment {log} {FLAGS} --clusters 3 --out new")
    job(f"label new {log} --out {tmp_path}/now.parquet")
    assert_same(pd.read_parquet("now.parquet"), expected(LAST, "new"))
    job(f"history new {log} --since {LAST} --out {tmp_path}/history.parquet")
    last = pd.read_parquet("history.parquet")[["who", "cluster"]]
    assert_same(last, expected(LAST, "new")[["who", "cluster"]])
    job(f"migration new {log} --out moves.csv")
    assert_saved("moves.csv", moves(expected("2024-05-31", "new"), expected(LAST, "new")))
