import numpy as np
import pandas as pd
import pytest


def customers(n_rows=3000, seed=0):
    """Four columns go together, and would make the segments. Churn hangs on two others."""
    rng = np.random.default_rng(seed)
    table = pd.DataFrame(
        rng.normal(size=(n_rows, 4)) + 1.5 * rng.normal(size=(n_rows, 1)), columns=list("abcd")
    )
    table["calls"] = rng.poisson(2, n_rows)
    table["plan"] = rng.choice(["basic", "plus", "pro"], n_rows)
    chance = 0.05 + 0.35 * (table["calls"] >= 4) + 0.2 * (table["plan"] == "basic")
    return table.assign(gone=rng.random(n_rows) < chance), chance


@pytest.fixture(scope="session")
def make_customers():
    return customers


@pytest.fixture(scope="session")
def table():
    return customers()[0]


@pytest.fixture(scope="session")
def steered(table):
    from aamrt_spark import Segmenter

    return Segmenter(6, outcome="gone").fit(table)
