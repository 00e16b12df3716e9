"""Every layout of plain values is fitted and labelled, and any other column is carried through."""

from datetime import date, datetime, time, timedelta
from decimal import Decimal
from uuid import UUID

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pytest

from aamrt_spark import AAMRT
from aamrt_spark.model.errors import AamrtWarning

pytestmark = pytest.mark.compat
GROUPS = [0, 1] * 20


def series(first, second, dtype=object):
    return pd.Series([(first, second)[group] for group in GROUPS], dtype=dtype)


def array(first, second, kind=None):
    return pa.array([(first, second)[group] for group in GROUPS], kind)


def table_of(column):
    columns = {"x": column, "y": GROUPS}
    return pd.DataFrame(columns) if isinstance(column, pd.Series) else pa.table(columns)


def assert_separates(table, kind):
    model = AAMRT(2, features=["x"]).fit(table)
    assert model._fit.columns[0].type == kind
    assert list(model.predict(table)) in (GROUPS, GROUPS[::-1])
    return model


@pytest.mark.parametrize(
    ("column", "kind"),
    [
        (series(False, True, pd.SparseDtype(bool)), "boolean"),
        (series(np.int8(1), np.uint64(7)), "integer"),
        (series(Decimal("1.5"), 3.5), "float64"),
        (series(2**70, 1), "decimal"),
        (series(date(2024, 1, 1), datetime(2024, 1, 1, 9)), "timestamp_ntz"),
        (series(np.datetime64("2024-01-01"), np.datetime64(5, "ns")), "timestamp_ntz"),
        (series(UUID(int=1), UUID(int=2)), "string"),
        (series(1, "a", "category"), "string"),
        (series(date(2024, 1, 1), date(2025, 1, 1), "category"), "date"),
        (pd.cut(pd.Series(GROUPS), 2), "string"),
        (series(1.5, 2.5, "float16"), "float32"),
        (series(1, 2, ">i4"), "integer"),
        (pc.run_end_encode(pa.array(["c", *array("a", "b").to_pylist()]))[1:], "string"),
    ],
)
def test_plain_values_are_used(column, kind):
    assert_separates(table_of(column), kind)


@pytest.mark.skipif(not hasattr(pa, "bool8"), reason="needs pyarrow 18")
def test_arrows_own_extensions_are_used():
    flags = pa.ExtensionArray.from_storage(pa.bool8(), array(0, 2, pa.int8()))
    assert_separates(table_of(flags), "boolean")
    ids = pa.ExtensionArray.from_storage(pa.uuid(), array(bytes(16), b"a" * 16, pa.binary(16)))
    assert str(UUID(int=0)) in assert_separates(table_of(ids), "string").to_json()


def test_polars_integers_beyond_a_decimal_are_floats():
    pl = pytest.importorskip("polars")
    if not hasattr(pl, "Int128"):
        pytest.skip("needs Int128")
    column = pl.Series([(1, 2**127 - 1)[group] for group in GROUPS], dtype=pl.Int128)
    assert_separates(pl.DataFrame({"x": column}).lazy(), "float64")


@pytest.mark.parametrize(
    "column",
    [
        series(timedelta(1), timedelta(2), None),
        series(time(1), time(2)),
        series(pd.Period("2024-01"), pd.Period("2024-02"), None),
    ],
)
def test_what_sql_could_not_compare_is_left_out_and_carried_through(column):
    table = table_of(column)
    with pytest.warns(AamrtWarning, match="Left out 'x'"):
        model = AAMRT(2).fit(table)
    pd.testing.assert_frame_equal(model.transform(table)[["x", "y"]], table)


@pytest.mark.parametrize("settings", [{"describe": ["x"]}, {"features": ["x"]}])
@pytest.mark.parametrize(
    "column",
    [
        array(datetime.min, datetime.max, pa.timestamp("us", "Asia/Tokyo")),
        array(-(2**62), 2**62, pa.timestamp("ms")),
        array(-(2**31), 2**31 - 1, pa.date32()),
    ],
)
def test_the_ends_of_time_are_fitted_and_reported(column, settings, no_plots):
    table = table_of(column)
    model = AAMRT(2, **settings).fit(table)
    assert model.cluster_sizes == [20, 20]
    assert "9999-12-31" in model.to_html(table, examples=1)
