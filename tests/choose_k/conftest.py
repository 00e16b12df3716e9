import numpy as np
import pandas as pd
import pytest

from aamrt_spark.guides.points import Points


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.fixture(scope="session")
def as_points():
    """Numbers are z-scored, and text columns are nominal."""

    def convert(values):
        table = pd.DataFrame(values)
        numbers = table.select_dtypes("number")
        scaled = (numbers - numbers.mean()) / numbers.std().replace(0, 1)
        codes = [pd.factorize(table[name])[0] for name in table.columns.drop(numbers.columns)]
        nominal = np.array(codes, dtype=int).reshape(len(codes), len(table)).T
        return Points(scaled.to_numpy(float), nominal, np.full(len(codes), 0.7))

    return convert
