"""A table with several rows for each customer gets the call to make, and no other table does."""

import numpy as np
import pytest

from aamrt_spark import AamrtWarning, Segmenter
from aamrt_spark.backends import backend_for
from aamrt_spark.datasets import synthetic_customers, synthetic_orders
from aamrt_spark.prepare.selection import select
from aamrt_spark.report.columns import cautions
from aamrt_spark.settings import Settings

LINES = synthetic_orders(300).dropna()
IDS = LINES.customer_id.astype("int64")


def advice(table, **settings):
    findings = select(backend_for(table), Settings(**settings)).findings
    return " ".join(cautions([finding for finding in findings if finding.kind == "repeated_id"]))


def test_a_fit_on_order_lines_warns_with_the_call_and_the_flags():
    with pytest.warns(AamrtWarning) as caught:
        Segmenter(n_clusters=2).fit(LINES.head(300))
    assert any(
        'from_events(table, entity="customer_id", time="ordered_at", amount=["quantity", "price"]),'
        " or pass --entity customer_id --time ordered_at --amount quantity,price."
        in str(warning.message)
        for warning in caught
    )
    assert not advice(LINES, exclude=("customer_id",))


@pytest.mark.parametrize("ids", [IDS, IDS.where(IDS % 9 > 0), "C" + IDS.astype(str)])
@pytest.mark.parametrize("name", ["Client No", "userid", "customer"])
def test_ids_of_any_type_are_found(ids, name):
    assert f'entity="{name}"' in advice(LINES.drop(columns="customer_id").assign(**{name: ids}))


def test_repeats_are_found_in_a_sample_that_has_few_of_them():
    ids = np.arange(400_000) // 4
    payments = LINES.sample(len(ids), replace=True, random_state=0).assign(customer_id=ids)
    assert 'entity="customer_id"' in advice(payments[["customer_id", "price"]], sample_size=2000)


def test_the_time_and_the_amount_are_those_of_the_event():
    table = LINES[["customer_id"]].assign(
        born=np.datetime64("1980-01-01") + IDS.to_numpy() % 999,
        account_value=IDS % 77,
        tax_amount=LINES.price / 5,
        **{"Sale Date": 19970101 + LINES.order_id % 28, "net_amount": LINES.price},
    )
    assert "--time 'Sale Date' --amount net_amount." in advice(table)
    assert 'a date and fit from_events(table, entity="customer_id", time=...),' in advice(
        LINES[["customer_id", "department"]]
    )


def test_other_ids_may_repeat_in_a_table_of_customers():
    customers = synthetic_customers(1000)
    groups = np.arange(1000) % 200
    shared = customers.assign(store_id=groups, account_manager_id=groups, region_code=groups)
    assert not advice(shared.drop(columns="customer_id"))
    assert not advice(shared.assign(household_id=groups))
    assert not advice(customers.assign(customer_id=customers.customer_id.where(groups > 60, 0)))
    assert not advice(customers.iloc[np.r_[:1000, :20]])
