"""Raw columns: which are used, how they are scaled, and values at the limits of their types."""

from datetime import date, datetime, timedelta
from decimal import Decimal

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from scipy.stats import rankdata

from aamrt_spark import AAMRT, AamrtError, AamrtWarning
from tests.tables import GRADES, blobs, mixed, same_partition, splits, squared_error

pytestmark = pytest.mark.compat

SCALINGS = {
    "standard": lambda x: x / x.std(ddof=0),
    "robust": lambda x: x / (x.quantile(0.75) - x.quantile(0.25)),
    "range": lambda x: x / (x.max() - x.min()),
    "log": lambda x: SCALINGS["standard"](np.sign(x) * np.log1p(x.abs())),
    "rank": lambda x: SCALINGS["standard"](pd.Series(rankdata(x))),
    "none": lambda x: x,
}


@pytest.mark.parametrize("scale", SCALINGS)
def test_scalings_and_weights_change_the_error_only(scale):
    table = blobs(200, 3) ** 3
    model = AAMRT(4, scale=scale, weights={"X0": 2}).fit(table)
    points = table.apply(SCALINGS[scale]) * np.sqrt([0.5, 0.25, 0.25])
    assert model.error == pytest.approx(squared_error(points, model.predict(table)))
    shares = points.var() / points.var().sum()
    assert model.variable_shares == pytest.approx(shares.to_dict())


def test_scale_per_column():
    table = blobs(200, 2)
    model = AAMRT(3, scale={"x1": "none"}).fit(table)
    assert model.total_error == pytest.approx(100 * (1 + table.x1.var(ddof=0)))


LOW_AND_HIGH = {
    pa.int8(): (-128, 127),
    pa.int64(): (2**62, 2**62 + 1),
    pa.uint64(): (2**64 - 2, 2**64 - 1),
    pa.float32(): (0.1, 0.2),
    pa.float64(): (1.6e308, 1.7e308),
    pa.decimal128(10, 2): (Decimal("0.10"), Decimal("0.11")),
    pa.decimal128(38, 10): (Decimal("-1e27"), Decimal("1e27")),
    pa.bool_(): (False, True),
    pa.large_string(): ("a", "A"),
    pa.date32(): (date(1969, 12, 31), date(2024, 3, 1)),
    pa.timestamp("us"): (datetime(2024, 1, 1), datetime(2024, 1, 1, microsecond=1)),
    pa.timestamp("ns", "Asia/Tokyo"): (datetime(2024, 1, 1), datetime(2024, 1, 1) + timedelta(1)),
}
EXTREME_FLOATS = [
    (1.0, np.nextafter(1, 2)),
    (-1.7e308, 1.7e308),
    (5e-324, 1e-323),
    (1e-200, 2e-200),
]


@pytest.mark.parametrize(
    ("kind", "pair"), [*LOW_AND_HIGH.items(), *((pa.float64(), p) for p in EXTREME_FLOATS)], ids=str
)
@pytest.mark.parametrize("sample_size", [1000, 20])
def test_two_values_of_any_type_are_told_apart(kind, pair, sample_size):
    table = pa.table({"x": pa.array([pair[0]] * 40 + [pair[1]] * 30 + [None], kind)})
    model = AAMRT(2, sample_size=sample_size).fit(table)
    labels = model.predict(table)
    assert same_partition(labels[:70], [0] * 40 + [1] * 30)
    assert model.cluster_sizes == np.bincount(labels).tolist()
    assert type(model).from_json(model.to_json()).predict(table).tolist() == labels.tolist()


def test_a_large_offset_loses_no_precision():
    table = (blobs(500) * 8).round()
    plain, shifted = AAMRT(4).fit(table), AAMRT(4).fit(table + 1e15)
    assert same_partition(plain.predict(table), shifted.predict(table + 1e15))
    assert shifted.error == pytest.approx(plain.error, rel=1e-9)


def test_thresholds_are_round_and_in_the_columns_own_type():
    rng = np.random.default_rng(0)
    noise, high = rng.uniform(0, 30, 1000), rng.random(1000) < 0.5
    days = [date(2023 + int(h), 6, 1) + timedelta(int(n)) for n, h in zip(noise, high, strict=True)]
    numbers = noise + 170 * high
    table = pd.DataFrame({"real": numbers, "whole": numbers.astype(int), "day": days})
    found = [splits(AAMRT(2, features=[name]).fit(table))[1].threshold for name in table]
    assert list(map(repr, found)) == ["100.0", "100", repr(date(2023, 12, 31))]


@pytest.mark.parametrize("max_bins", [2, 16, 256])
def test_bins_and_thresholds_route_alike(max_bins):
    table = pd.DataFrame({"x": np.arange(10_000) / 100, "y": np.exp(np.arange(10_000) % 997 / 30)})
    model = AAMRT(12, max_bins=max_bins, sample_size=3000).fit(table)
    assert model.cluster_sizes == np.bincount(model.predict(table)).tolist()


def test_useless_columns_are_left_out_with_a_warning():
    useful = blobs(100, 1)
    table = useful.assign(
        constant=1, empty=np.nan, row=range(100), customer_id=np.arange(100) // 2 * 977,
        comment=[f"text {i}" for i in range(100)], nested=[[1]] * 100,
        accountnumber=np.arange(100) ** 3,
    )  # fmt: skip
    with pytest.warns(AamrtWarning) as caught:
        model = AAMRT(3).fit(table)
    assert splits(model) == splits(AAMRT(3).fit(useful))
    said = " ".join(str(warning.message) for warning in caught)
    assert all(repr(name) in said for name in table.columns[1:])
    assert AAMRT(3, features=["row", "x0"]).fit(table).features == ["row", "x0"]


def test_a_short_list_of_numbers_with_stray_words_is_reported():
    table = blobs(200).assign(income=[str(i % 8) for i in range(199)] + ["unknown"])
    assert any("'income'" in note and "'unknown'" in note for note in AAMRT(2).fit(table).notes)


def test_pandas_nullable_and_categorical_types():
    table = mixed(300)
    converted = table.convert_dtypes().astype({"region": "category"})
    converted["grade"] = pd.Categorical(table.grade, GRADES["grade"], ordered=True)
    assert splits(AAMRT(5).fit(converted)) == splits(AAMRT(5, ordinal=GRADES).fit(table))


def test_numeric_codes_as_categories_and_levels():
    table = pd.DataFrame({"code": [1, 2, 3] * 20, "y": [0.0, 9, 0] * 20})
    assert splits(AAMRT(2, nominal=["code"]).fit(table))[1].categories == (2,)
    assert splits(AAMRT(2, ordinal={"code": ["2", "1", "3"]}).fit(table))[1].categories == (2,)


def test_rare_categories_pool():
    shops = ["big"] * 300 + [f"shop {i}" for i in range(200)]
    table = pd.DataFrame({"shop": shops, "y": [0.0] * 300 + [9.0] * 200})
    model = AAMRT(2, max_categories=4).fit(table)
    assert sorted(model.cluster_sizes) == [200, 300]
    assert model.predict_one({"shop": "shop 77"}) != model.predict_one({"shop": "big"})


@pytest.mark.parametrize("n_rows", [1, 100])
@pytest.mark.parametrize("n_clusters", ["auto", 3, "gap"])
def test_identical_rows_are_one_cluster(n_rows, n_clusters):
    table = pd.DataFrame({"x": [1.5] * n_rows, "y": ["a"] * n_rows})
    model = AAMRT(n_clusters).fit(table)
    assert model.cluster_sizes == [n_rows]
    assert type(model).from_json(model.to_json()).to_sql("sqlite") == "0"
    assert model.predict(table).tolist() == [0] * n_rows


def test_outliers_that_dominate_are_reported_and_the_remedy_works():
    table = blobs(2000)
    assert AAMRT(4).fit(table).notes == []
    table.loc[:19, ["x1", "x2"]] = np.random.default_rng(0).normal(0, 300, (20, 2))
    table.loc[:19, "x0"] *= 100
    assert "scale='rank'" in AAMRT(4).fit(table).notes[0]
    assert AAMRT(4, scale="rank").fit(table).notes == []


@pytest.mark.parametrize("twin", ["Orléans ", "ORLÉANS", "Orle\u0301ans", "Orléans."])
def test_categories_that_look_alike_are_reported_and_kept_apart(twin):
    model = AAMRT(3).fit(pd.DataFrame({"town": ["Orléans", twin, "Bern"] * 5}))
    assert model.cluster_sizes == [5, 5, 5]
    assert "'town' has both" in model.notes[0]


def test_a_nominal_with_a_value_for_almost_every_row():
    rng = np.random.default_rng(0)
    words = np.char.add("w", rng.integers(10**6, size=60_000).astype(str))
    table = pd.DataFrame({"word": words, "x": rng.normal(size=len(words))})
    assert "Left out 'word'" in AAMRT(2).fit(table).notes[0]
    forced = AAMRT(2, nominal=["word"], search="greedy").fit(table)
    assert "Most values of 'word' are in so few rows" in forced.notes[0]
    assert np.bincount(forced.predict(table)).tolist() == forced.cluster_sizes


@pytest.mark.parametrize(
    ("table", "settings", "message"),
    [
        (blobs().iloc[:0], {}, "no rows"),
        (blobs()[[]], {}, "no columns"),
        (pd.DataFrame({"x": [None, None]}), {}, "No column can be"),
        (pd.DataFrame({"x": [1, np.inf]}), {"scale": "log"}, "'x' holds an infinite"),
        (pd.DataFrame({"x": [1e200, 3e200]}), {"scale": "none"}, "'x' varies by too much"),
        (pd.DataFrame({"x": [[1], [2]]}), {"features": ["x"]}, "'x' cannot be used"),
        (pd.DataFrame([[1, 2]], columns=["x", "x"]), {}, "2 columns named 'x'"),
        (blobs(), {"exclude": ["x00"]}, "Did you mean 'x0'"),
        (blobs(n_columns=1), {"weights": {"x0": 0}}, "weight 0"),
        (blobs(), {"ordinal": {"x0": ["low", "high"]}}, "not all values of column 'x0'"),
        (blobs().to_numpy().tolist(), {}, "pandas.DataFrame"),
    ],
)
def test_bad_input_is_named(table, settings, message):
    with pytest.raises(AamrtError, match=message):
        AAMRT(2, **settings).fit(table)
