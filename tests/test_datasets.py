"""The generated order log has what a real one has."""

import pandas as pd
import pytest

from aamrt_spark import AamrtError
from aamrt_spark.datasets import synthetic_orders


def test_the_order_log_has_baskets_returns_guests_and_customers_who_come_and_go():
    lines = synthetic_orders(1000)
    orders = lines.groupby("order_id")[["customer_id", "ordered_at"]].nunique(dropna=False)
    assert (orders == 1).all(axis=None)
    assert len(lines) > 2 * len(orders)
    assert 0.01 < (lines.quantity < 0).mean() < 0.05
    assert 0.01 < lines.customer_id.isna().mean() < 0.05
    assert set(lines.ordered_at.dt.year) == {2024, 2025}
    span = lines[lines.quantity > 0].groupby("customer_id").ordered_at.agg(["min", "max"])
    assert len(span) == 1000
    assert (span["min"] > "2025-10-01").mean() > 0.1
    assert (span["max"] < "2025-01-01").mean() > 0.1
    assert ((span["min"] < "2025-01-01") & (span["max"] > "2025-12-01")).mean() > 0.05


def test_the_seed_decides_the_order_log():
    assert synthetic_orders(50, seed=1).equals(synthetic_orders(50, seed=1))
    assert not synthetic_orders(50, seed=1).equals(synthetic_orders(50, seed=2))
    with pytest.raises(AamrtError, match="n_customers=0 is not a whole number from 1"):
        synthetic_orders(0)


@pytest.mark.slow
@pytest.mark.spark
def test_spark_makes_the_same_order_log(spark):
    made = synthetic_orders(50, spark=spark).toPandas().astype({"customer_id": "Int64"})
    pd.testing.assert_frame_equal(made, synthetic_orders(50), check_dtype=False)
