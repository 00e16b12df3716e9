import pytest

from aamrt_spark import AAMRT
from aamrt_spark.datasets import synthetic_customers

HOSTILE = "<img src=x onerror=alert(1)> $a_$ {{ 7*7 }} 日本"


@pytest.fixture(scope="session")
def table():
    table = synthetic_customers(1200)
    table["channel"] = table.channel.replace({"app": "</pre><script>alert(1)</script>\r"})
    table["email"] = [f"secret{i}@example.com" for i in range(len(table))]
    long_name = "AVERAGE_VALUE_OF_A_BASKET_OVER_THE_LAST_TWELVE_MONTHS_IN_LOCAL_CURRENCY"
    return table.rename(columns={"basket_value": long_name, "days_since_order": HOSTILE})


@pytest.fixture(scope="session")
def large(table):
    return AAMRT(30, search="greedy", outcome="churned", outcome_weight=0).fit(table)
