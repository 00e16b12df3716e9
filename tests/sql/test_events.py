"""A log's features, segments and moves on every engine, against Python's exact decimals."""

import warnings
from collections import Counter
from datetime import date, datetime, timedelta, timezone
from itertools import count

import jinja2
import pyarrow as pa
import pytest
import sqlglot

from aamrt_spark import AAMRT, CART, AamrtError, from_events
from aamrt_spark.backends import backend_for
from aamrt_spark.backends.derived import collected
from aamrt_spark.events.history import timeline_of
from aamrt_spark.sql import DIALECTS
from tests.events.logs import LAST, ROLES, by_key, expected, messy_log, rows_of, with_times
from tests.sql.engines import stored

pytestmark = pytest.mark.slow
LOG, EARLIER, NAMES = messy_log(), date(2024, 3, 31), count()


@pytest.fixture(scope="module")
def model():
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        return AAMRT(8).fit(from_events(LOG, **ROLES, category="kind", horizon_days=91))


def labels(model, as_of):
    rows = expected(LOG, as_of, kinds=model._fit.events.category.categories)
    names = model._fit.events.features
    return {who: model.predict_one(dict(zip(names, row, strict=True))) for who, row in rows.items()}


def fetched(table):
    return rows_of(collected(backend_for(table)))


@pytest.mark.parametrize(
    "clock", ["wall", pytest.param("zoned", marks=pytest.mark.compat), "date", "digits", "seconds"]
)
def test_the_engine_and_the_statement_give_exact_features(engine, clock):
    log = with_times(LOG, clock)
    table = stored(engine, "orders", log)
    customers = from_events(table, **ROLES, category="kind", horizon_days=91)
    kinds = customers._events.category.categories
    assert (customers.as_of, len(kinds)) == (EARLIER, 4)
    assert by_key(fetched(customers.table)) == expected(LOG, EARLIER, horizon=91, kinds=kinds)

    model = AAMRT(6).fit(from_events(log, **ROLES, category="kind"))
    engine.load("orders", log)
    found = by_key(engine.run(model.to_sql(engine.dialect, form="select", as_of=LAST)))
    rows, own = expected(LOG, kinds=model._fit.events.category.categories), labels(model, LAST)
    assert found == {who: [*row, own[who]] for who, row in rows.items()}


@pytest.mark.parametrize("priced", [True, False])
def test_a_window_and_orders_by_the_day(engine, priced):
    roles = ROLES | {"order": None} | ({} if priced else {"amount": None})
    table = stored(engine, "orders", LOG)
    customers = from_events(table, **roles, category="kind", window_days=100, horizon_days=91)
    assert by_key(fetched(customers.table)) == expected(
        LOG, EARLIER, by_order=False, priced=priced, window=100, horizon=91,
        kinds=customers._events.category.categories,
    )  # fmt: skip


@pytest.mark.compat
def test_a_fit_its_history_and_its_moves(engine, model):
    table = stored(engine, "orders", LOG)
    customers = from_events(table, **ROLES, category="kind", horizon_days=91)
    own = AAMRT(8).fit(customers)
    assert own.to_sql() == model.to_sql()
    assert own._fit.snapshot == model._fit.snapshot

    before, after = labels(model, EARLIER), labels(model, LAST)
    history = fetched(model.history(table, "quarter", since="2024-01-01"))
    assert sorted(history) == sorted(
        (who, day, cluster)
        for day, known in [(EARLIER, before), (LAST, after)]
        for who, cluster in known.items()
    )
    pairs = {who: (before.get(who), after.get(who)) for who in before | after}
    moves = model.migration(customers, customers.at(LAST)).stack()
    assert moves[moves > 0].to_dict() == Counter(
        ("new" if a is None else a, "gone" if b is None else b) for a, b in pairs.values()
    )
    movers = by_key(fetched(model.movers(customers, table)))
    assert movers == {who: [a, b] for who, (a, b) in pairs.items() if a != b}
    timeline = timeline_of(customers.at(LAST), model._fit)
    assert timeline.sizes == tuple(Counter(labels(model, day).values()) for day in timeline.dates)
    assert {(m.before, m.after): m.n_rows for m in timeline.moves} == Counter(pairs.values())


def test_a_fit_of_more_customers_than_its_sample(engine):
    log = messy_log(700)
    model = AAMRT(3, sample_size=200).fit(from_events(stored(engine, "orders", log), **ROLES))
    assert model.scans
    assert model.cluster_sizes == [n for _, n in sorted(Counter(model.predict(log)).items())]


@pytest.mark.parametrize("zone", [None, timezone.utc])
def test_a_view_is_as_of_the_current_date(engine, zone):
    now = datetime.now(timezone.utc).replace(tzinfo=zone)
    times = [now - timedelta(days) for days in (10, 50, -9)]
    log = pa.table({"id": [1, 2, 2], "at": times, "total": [1.5, 2.5, 100.0]})
    model = AAMRT(2).fit(from_events(log, entity="id", time="at", amount="total"))
    table, view = engine.store(f"log_{next(NAMES)}", log), f"nightly_{next(NAMES)}"
    engine.run(model.to_sql(engine.dialect, form="view", table=table, view=view))
    found = by_key(engine.run(f"SELECT id, recency_days, spend FROM {view}"))
    slack = 0 if zone and now.date() == datetime.now(zone).date() else 1  # the session's own zone
    assert found == {1: [pytest.approx(10, abs=slack), 1.5], 2: [pytest.approx(50, abs=slack), 2.5]}


def test_a_sum_at_a_threshold_does_not_depend_on_its_order(engine):
    prices = [[0.1, 0.2, 0.3], [0.3, 0.2, 0.1], [0.6], [1e6, 0.6, -1e6], [0.61], [9.0]]
    assert len({sum(own) for own in prices[:4]}) == 3
    ids = [i for i, own in enumerate(prices) for _ in own]
    log = pa.table({"id": ids, "at": [LAST] * len(ids), "total": sum(prices, [])})  # noqa: RUF017
    customers = from_events(log, entity="id", time="at", amount="total")
    model = AAMRT(2, features=["spend"]).fit(customers).move_cut(2, 0.6, customers)
    engine.load("orders", log)
    query = model.to_sql(engine.dialect, form="select", as_of=LAST, keep=["id"])
    assert [cluster for _, cluster in sorted(engine.run(query))] == [0, 0, 0, 0, 1, 1]
    assert list(model.predict(log)) == [0, 0, 0, 0, 1, 1]


def test_columns_may_have_the_names_that_the_steps_use(engine):
    names = ["Entity", "day_number", "line_total", "spend", "order", "age_days"]
    log = LOG.rename_columns(names)
    roles = {"entity": names[0], "time": names[1], "amount": names[2:4], "order": names[4]}
    customers = from_events(stored(engine, "log_lines", log), **roles)
    assert by_key(fetched(customers.table)) == expected(LOG)
    engine.load("log_lines", log)
    model = AAMRT(3).fit(from_events(log, **roles))
    found = engine.run(model.to_sql(engine.dialect, form="select", table="log_lines", as_of=LAST))
    assert by_key(row[:-1] for row in found) == expected(LOG)


def test_a_tree_that_predicts_starts_from_the_log_too(connect):
    customers = from_events(LOG, **ROLES, horizon_days=91)
    tree, duckdb = CART("next_spend", n_leaves=4).fit(customers), connect("duckdb")
    assert tree.features == customers._events.features
    duckdb.load("sales", LOG.rename_columns(["buyer", *LOG.column_names[1:]]))
    query = tree.to_sql(
        "duckdb", form="select", table="sales", as_of=LAST, rename={"who": "buyer"}, keep=["buyer"]
    )
    assert [value for _, value in sorted(duckdb.run(query))] == pytest.approx(tree.predict(LOG))


@pytest.mark.parametrize("dialect", DIALECTS)
def test_every_dialect_parses_and_dbt_renders_the_same(model, dialect):
    select = model.to_sql(dialect, form="select", table="shop.sales")
    read = {"sqlserver": "tsql"}.get(dialect, dialect)
    assert len(sqlglot.parse_one(select, read=read).named_selects) == 13
    template = jinja2.Template(model.to_sql(dialect, form="dbt", table="shop.sales"))
    assert template.render(source="{}.{}".format) == select
    assert "next_" not in select


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"form": "update", "table": "t"}, "nothing to update"),
        ({"as_of": LAST}, "no use for `as_of`"),
        ({"form": "select", "as_of": "2024-06-31'"}, "is not a date"),
        ({"form": "select", "rename": {"spend": "s"}}, "this SQL reads the log"),
        ({"form": "select", "keep": ["price"]}, "no column 'price'"),
        ({"form": "select", "column": "who"}, "cannot have that name"),
    ],
)
def test_what_is_refused(model, options, message):
    with pytest.raises(AamrtError, match=message):
        model.to_sql("duckdb", **options)
