"""Ids and bookkeeping columns are left out or warned of, and quantities are kept."""

import hashlib

import duckdb
import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

from aamrt_spark import AAMRT, Segmenter
from aamrt_spark.backends import backend_for
from aamrt_spark.model.columns import Column
from aamrt_spark.model.features import Feature
from aamrt_spark.prepare.identifiers import is_serial, why_an_id, why_doubtful
from aamrt_spark.prepare.selection import select, with_doubts
from aamrt_spark.report.columns import cautions, omissions
from aamrt_spark.settings import SEGMENTER, Settings
from tests.tables import blobs

pytestmark = pytest.mark.compat

N = 200
random = np.random.default_rng(0)
NINE_DIGITS = 700_000_000 + random.choice(10**8, N, replace=False)
REPEATED = random.choice(NINE_DIGITS[:40], N)
SMALL = random.integers(1, 150, N)
COUNTS = random.poisson(3, N)
FLAGS = random.integers(2, size=N)
AMOUNTS = np.argsort(random.random(N)) + np.round(random.lognormal(11, 1, N), -3).astype(int)
TIMES = pd.Timestamp("2024-01-01") + pd.to_timedelta(random.integers(10**6, size=N), "s")


def named(names, values):
    return dict.fromkeys(names.split(), values)


IDS = {
    **named("CLIENTNUM CUST_NUM id_customer customer_sk phone AccountNo PID", NINE_DIGITS),
    **named("customer ssn num_client SK_ID_CURR c_custkey policy_ref home_phone2", NINE_DIGITS),
    **named("account_number OrderNo mobile household_key msisdn", REPEATED),
    **named("userid STOREID product_key fk_order invoice_no id_cliente customer_id_x", SMALL),
    **named("batch_id _fivetran_deleted etl_run __index_level_0__", COUNTS),
    **named("_loaded_at _fivetran_synced IngestionTime load_date dbt_updated_at", TIMES),
    **named("acct_nbr surrogate_key", 10_000 + REPEATED % 90_000),
    "Unnamed: 0": SMALL,
    "member_no": np.where(FLAGS, NINE_DIGITS, np.nan),
    "card_number": NINE_DIGITS.astype("float32"),
    "row_hash": random.integers(-(2**63), 2**63 - 1, N),
    "synced_at": 1_700_000_000 + SMALL,
    "visitor_id": [f"V{number}" for number in REPEATED],
    "run_id": [f"nightly-{number}" for number in FLAGS],
    "owner": [hashlib.sha256(bytes(number)).hexdigest() for number in COUNTS],
    "_source_file": [f"part-{number}.csv" for number in FLAGS],
}
QUANTITIES = {
    **named("num_orders phone_calls key_accounts order_num order_id_count id_checks", COUNTS),
    **named("n_order_id count(order_id) batch_size load_time mobile_visits key", COUNTS),
    **named("paid valid has_id id_verified phone", FLAGS),
    **named("bid humid PAID AmountPaid max_bid views_num mobile income sales_sk", AMOUNTS),
    **named("population account_balance revenue bytes_loaded", NINE_DIGITS),
    **named("signup_date last_order created_at", TIMES),
    "loan": NINE_DIGITS // 1000,
    "_c3": TIMES,
    "salary": 30_000 + random.permutation(N),
    "country_code": [f"C{number % 30}" for number in SMALL],
}
DOUBTFUL = {
    "x7": NINE_DIGITS,
    "zip": 10_000 + SMALL * 37,
    "store_no": COUNTS,
    "plan_id": [f"plan {number}" for number in FLAGS],
    "updated_at": TIMES,
}


def selected(columns, settings):
    return with_doubts(select(backend_for(blobs(N, 1).assign(**columns)), settings), N)


@pytest.mark.parametrize("settings", [Settings(), SEGMENTER])
def test_ids_are_left_out_and_the_note_says_how_to_keep_them(settings):
    selection = selected(IDS, settings)
    assert [feature.name for feature in selection.features] == ["x0"]
    assert all("list it in features" in line for line in omissions(selection.findings))
    asked = selected(IDS, Settings(features=list(IDS)))
    assert [feature.name for feature in asked.features] == list(IDS)
    assert asked.findings == ()


def test_quantities_are_kept_without_a_word():
    selection = selected(QUANTITIES, Settings())
    assert selection.findings == ()
    assert [feature.name for feature in selection.features] == ["x0", *QUANTITIES]


@pytest.mark.parametrize("name", DOUBTFUL)
def test_what_may_be_an_id_is_kept_with_a_warning(name):
    selection = selected({name: DOUBTFUL[name]}, Settings())
    assert selection.features[-1].name == name
    assert cautions(selection.findings)[0].startswith(f"Kept {name!r}, though")


@pytest.mark.parametrize("estimator", [AAMRT, Segmenter])
@pytest.mark.parametrize("engine", [pd.DataFrame, duckdb.from_df])
def test_a_fit_uses_the_quantities_and_not_the_ids(estimator, engine):
    table = blobs(N, 2).assign(CLIENTNUM=NINE_DIGITS, _loaded_at=TIMES, income=AMOUNTS)
    model = estimator(2).fit(engine(table))
    assert model.features == ["x0", "x1", "income"]
    assert "Left out 'CLIENTNUM'" in " ".join([*model.notes, *model.preparation])


def test_an_id_that_is_the_only_column_is_used_with_a_warning():
    assert "Kept 'order_id'" in AAMRT(2).fit(pd.DataFrame({"order_id": SMALL})).notes[0]


def integers(name, values):
    return Column(Feature(name, "integer"), pa.array(values))


def test_a_sample_too_small_to_repeat_does_not_show_a_row_number():
    rows = 10**8
    few, many = (random.choice(rows, size, replace=False) for size in (5000, 100_000))
    assert why_an_id(integers("x", few), rows) is None
    assert why_doubtful(integers("x", few), rows) == "all_differ"
    assert why_an_id(integers("x", many), rows) == "row_number"


def test_distinct_incomes_are_not_serial_numbers():
    values = 20_000 + random.choice(60_000, 2000, replace=False)
    assert is_serial(integers("x", values))
    assert not is_serial(integers("annual_income", values))
