"""`from_events` on each kind of table, and on logs as they come."""

from datetime import date, datetime, timedelta

import duckdb
import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.dataset
import pyarrow.parquet as pq
import pytest

from aamrt_spark import AAMRT, AamrtError, AamrtWarning, from_events, read_table
from aamrt_spark.events.days import last_true_day, period_ends
from tests.events.logs import LAST, ROLES, by_key, expected, messy_log, rows_of, with_times

LOG = messy_log()
KINDS = {
    "pandas": (pa.Table.to_pandas, pd.DataFrame, pa.table),
    "arrow": (lambda log: log, pa.Table, pa.table),
    "stream": (pa.Table.to_reader, pa.Table, pa.table),
    "dataset": (pa.dataset.dataset, pa.Table, pa.table),
    "duckdb": (duckdb.from_arrow, duckdb.DuckDBPyRelation, pa.table),
}


def found(customers):
    return by_key(rows_of(pa.table(customers.table)))


@pytest.mark.parametrize("kind", KINDS)
def test_the_rows_come_in_the_kind_of_table_given(kind):
    make, own, in_arrow = KINDS[kind]
    table = from_events(make(LOG), **ROLES).table
    assert isinstance(table, own)
    assert by_key(rows_of(in_arrow(table))) == expected(LOG)


@pytest.mark.parametrize("kind", ["DataFrame", "LazyFrame"])
def test_polars_gets_its_own_kind_too(kind):
    own = getattr(pytest.importorskip("polars"), kind)
    table = from_events(own(LOG), **ROLES).table
    assert isinstance(table, own)
    assert by_key(rows_of(table.lazy().collect().to_arrow())) == expected(LOG)


@pytest.mark.compat
@pytest.mark.parametrize("name", ["log.parquet", "log.csv"])
def test_a_file_and_the_sql_for_it(name, tmp_path):
    path = tmp_path / name
    if name.endswith("csv"):
        LOG.to_pandas().to_csv(
            path, sep=";", decimal=",", date_format="%d.%m.%Y %H:%M", na_rep="NA", index=False
        )
        text = f"read_csv('{path}', all_varchar = true)"
    else:
        pq.write_table(LOG, path)
        text = f"'{path}'"
    for log in (path, read_table(path)):
        customers = from_events(log, **ROLES)
        assert found(customers) == expected(LOG)
        with duckdb.connect() as connection:
            connection.execute(f"CREATE VIEW orders AS FROM {text}")
            rows = connection.sql(
                AAMRT(3).fit(customers).to_sql("duckdb", form="select", as_of=LAST)
            )
            assert by_key(row[:-1] for row in rows.fetchall()) == expected(LOG)


def test_the_sql_reads_a_files_codes_as_python_does(tmp_path):
    path = tmp_path / "log.csv"
    lines = "1.0,2024-01-01,1", "0.0,2024-01-02,2", "NA,2024-01-03,1", "2.0,2024-01-04,NA"
    path.write_text("\n".join(["id,day,kind", *lines * 3]))
    customers = from_events(read_table(path, missing=0), entity="id", time="day", category="kind")
    query = AAMRT(2).fit(customers).to_sql("duckdb", form="select", as_of=LAST, keep=["share_1"])
    with duckdb.connect() as connection:
        connection.execute(f"CREATE VIEW orders AS FROM '{path}'")
        assert sorted(share for share, _ in connection.sql(query).fetchall()) == [0, 1]


def test_a_zoned_time_has_its_day_in_utc():
    log = with_times(LOG, "zoned").to_pandas()
    log["at"] = log["at"].astype("datetime64[ns, Asia/Tokyo]")
    assert found(from_events(log, **ROLES)) == expected(LOG)


def test_every_date_as_digits():
    days = pd.date_range("1901-01-01", "2099-12-31")
    digits = [*days.strftime("%Y%m%d").astype(int), 0, 20230229, 20231301, 20230431, 99991231]
    log = pd.DataFrame({"id": range(len(digits)), "day": digits})
    with pytest.warns(AamrtWarning, match="Left out 5 line.s. with no date in 'day'"):
        rows = from_events(log, entity="id", time="day").table
    assert list(rows["recency_days"]) == list(range(len(days)))[::-1]


def test_what_is_left_out_is_counted_in_the_model():
    with pytest.warns(AamrtWarning) as caught:
        customers = from_events(LOG, **ROLES)
    notes = AAMRT(2).fit(customers).notes
    assert notes == [str(warning.message) for warning in caught]
    assert notes == [
        f"Left out 2 of the {len(LOG) - 1:,} lines up to 2024-06-30, which have no 'who'.",
        "Left out 1 line(s) with no date in 'at'.",
        "Counted 1 line(s) with no number in 'qty' or 'price' as 0.",
    ]


@pytest.mark.parametrize("stray", [datetime(2025, 6, 30), datetime(2204, 1, 1), datetime.max])
def test_a_stray_date_does_not_end_the_log(stray):
    line = {"who": "c0", "at": stray, "qty": 1, "price": 5.0}
    log = pa.concat_tables([LOG, pa.Table.from_pylist([line], LOG.schema)])
    with pytest.warns(AamrtWarning, match=f"end on 2024-06-30. Left out 1 line.*{stray.date()}"):
        assert found(from_events(log, **ROLES)) == expected(LOG)


def test_a_pause_or_a_season_is_no_stray():
    summers = np.r_[0:150, 365:515, 730]
    assert last_true_day(summers, np.r_[[1000] * 300, 3]) == 730
    assert last_true_day(np.r_[0:300, 320], np.r_[[1000] * 300, 1]) == 320
    assert last_true_day(np.array([0, 10, 30, 200]), np.ones(4)) == 200


def test_nothing_after_the_date_is_seen():
    day = date(2023, 12, 31)
    later = LOG.to_pandas().query("at >= '2024-01-01'").assign(kind="later", price=1e7)
    logs = LOG.to_pandas().query("at < '2024-01-01'"), LOG.to_pandas().dropna(subset="at")
    models = [
        AAMRT(4).fit(from_events(log, **ROLES, category="kind", as_of=day))
        for log in (logs[0], pd.concat([logs[1], later, later]))
    ]
    assert models[0].to_json() == models[1].to_json()


def test_the_commonest_categories_have_shares_with_plain_names():
    kinds = [
        kind for i, kind in enumerate(["é/è", "A b", "a-B", "!", *"cdefgh"]) for _ in range(30 - i)
    ]
    log = pd.DataFrame({"id": range(len(kinds)), "at": LAST, "kind": kinds})
    rows = from_events(log, entity="id", time="at", category="kind").table.filter(like="share_")
    names = ["é_è", "A_b", "a_B__3", "blank", *"cdef"]
    assert rows.sum().to_dict() == {f"share_{name}": 30 - i for i, name in enumerate(names)}


@pytest.mark.parametrize("unit", [1e-8, 1e7])
def test_amounts_of_any_size_keep_their_digits(unit):
    log = pd.DataFrame({"id": 1, "at": LAST, "total": np.array([1.234567, 2.5, np.inf]) * unit})
    (spend,) = from_events(log, entity="id", time="at", amount="total").table["spend"]
    assert spend == pytest.approx(3.734567 * unit, rel=1e-9)


def test_a_giant_line_counts():
    log = pd.DataFrame({"id": 1, "at": pd.date_range("2024", periods=5), "x": [1, 2, 3, 4, 5e13]})
    (spend,) = from_events(log, entity="id", time="at", amount="x").table["spend"]
    assert spend == pytest.approx(5e13 + 10, abs=0.1)


def test_a_log_with_no_purchase_or_with_dates_long_ago_says_so():
    log = LOG.to_pandas()
    with pytest.raises(AamrtError, match="Nobody has an order with a positive 'price'"):
        AAMRT(2).fit(from_events(log.assign(price=-1), entity="who", time="at", amount="price"))
    log.loc[0, "at"] = datetime(1970, 1, 1)
    with pytest.warns(AamrtWarning, match="1 line.s. long before the others, from 1970-01-01"):
        assert from_events(log, **ROLES)._log.span[0] == date(2023, 1, 1)


def test_days_that_the_log_has_not_reached_are_not_counted_as_quiet():
    customers = from_events(LOG, **ROLES, horizon_days=91)
    assert "next_spend" not in customers.at(LAST).columns
    day = LAST - timedelta(10)
    with pytest.warns(AamrtWarning, match="ends 10 day.s. after 2024-06-20"):
        assert found(customers.at(day)) == expected(LOG, day, horizon=10)
    with pytest.raises(AamrtError, match="no 'next_spend' as of 2024-06-30"):
        AAMRT(2, outcome="next_spend").fit(customers.at(LAST))


@pytest.mark.parametrize(("every", "code"), [("week", "W"), ("month", "M"), ("quarter", "Q")])
def test_periods_end_where_the_calendar_says(every, code):
    first, last = date(2019, 12, 31), date(2024, 6, 29)
    ends = pd.period_range(first, last, freq=code).end_time.date
    assert period_ends(every, first, last) == [end for end in ends if end <= last]


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"entity": "whom"}, "no column 'whom'"),
        ({"time": "kind"}, "Column 'kind' holds .*, which is not read as a date"),
        ({"time": "qty", "amount": None}, "Column 'qty' holds 2, which is not read as a date"),
        ({"amount": "kind"}, "Give `amount` a column of numbers"),
        ({"order": "who"}, "'who' is both `entity` and `order`"),
        ({"entity": ["who", "ref"]}, "must be a column's name"),
        ({"as_of": "30/06/2024"}, "Write it as 2024-06-30"),
        ({"as_of": "2001-01-01"}, "runs from 2023-01-01 to 2024-06-30"),
        ({"horizon_days": 900}, "Give fewer `horizon_days`"),
        ({"window_days": 0}, "window_days=0` is not allowed"),
    ],
)
def test_what_is_refused(changes, message):
    with pytest.raises(AamrtError, match=message):
        from_events(LOG, **ROLES | changes)


@pytest.mark.slow
@pytest.mark.compat
def test_spark_aggregates_once_and_leaves_no_cache(spark, tmp_path):
    from aamrt_spark.backends.spark.backend import SparkBackend

    pq.write_table(messy_log(700), tmp_path / "log.parquet")
    customers = from_events(spark.read.parquet(str(tmp_path / "log.parquet")), **ROLES)
    were_cached, run = [], SparkBackend._run

    def watched(backend, queries):
        were_cached.append(backend._given.storageLevel.useMemory)
        return run(backend, queries)

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(SparkBackend, "_run", watched)
        AAMRT(3, sample_size=200).fit(customers)
    assert set(were_cached) == {True}
    assert not customers.table.storageLevel.useMemory
