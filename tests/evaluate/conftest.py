import numpy as np
import pandas as pd
import pytest

from aamrt_spark import AAMRT


@pytest.fixture(scope="session")
def fit_of():
    return lambda table, **settings: AAMRT(**settings).fit(table)._fit


@pytest.fixture(scope="session")
def blobs():
    """Three far-apart groups of 60 rows."""
    rng = np.random.default_rng(0)
    group = np.repeat([0, 1, 2], 60)
    points = np.array([[0, 0], [20, 0], [0, 20]])[group] + rng.normal(size=(180, 2))
    return pd.DataFrame({"x": points[:, 0], "y": points[:, 1], "group": group})


@pytest.fixture(scope="session")
def mixed(blobs):
    """The groups, with a nominal column and gaps in every feature."""
    rng = np.random.default_rng(1)
    table = blobs.assign(colour=np.array(["red", "green", "blue"])[blobs["group"]])
    table.loc[rng.random(180) < 0.2, "colour"] = "grey"
    for name in ("x", "y", "colour"):
        table.loc[rng.random(180) < 0.1, name] = None
    return table
