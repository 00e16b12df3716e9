"""What `prepare` and `scale="auto"` decide, and how each decision is undone."""

import re
from datetime import date, timedelta
from decimal import Decimal

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from scipy.stats import skew

from aamrt_spark import AAMRT, CART, AamrtError
from aamrt_spark.datasets import synthetic_customers
from aamrt_spark.prepare.easing import choose_easing

N = 1000
pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.fixture
def related(rng):
    """Three columns that correlate at 0.8."""
    values = 2 * rng.normal(size=(N, 1)) + rng.normal(size=(N, 3))
    return pd.DataFrame(values.clip(-6, 6), columns=list("abc"))


def fit(table, **settings):
    return AAMRT(2, prepare=True, search="greedy", **settings).fit(table)


def feature(model, name):
    return next(f for f in model._fit.features if f.name == name)


def test_clean_correlated_columns_are_left_as_they_are(related):
    model = fit(related)
    assert model.preparation == []
    assert model.error == pytest.approx(AAMRT(2, search="greedy").fit(related).error)


def test_easing_removes_skew_and_the_pull_of_far_values(rng):
    for numbers in (
        rng.lognormal(5, 1.5, N),
        -rng.lognormal(5, 1, N),
        2000 + rng.exponential(3, N),
    ):
        easing = choose_easing(numbers)
        assert abs(skew(easing.apply(numbers))) < 0.4
        inside = numbers[(easing.low < numbers) & (numbers < easing.high)]
        np.testing.assert_allclose(easing.invert(easing.apply(inside)), inside)
    numbers = np.append(rng.normal(10, 1, N), [2000, 1e300])
    eased = choose_easing(numbers).apply(numbers)
    assert eased.max() < 15
    assert np.mean(eased == numbers) > 0.995


def test_a_far_value_that_the_sample_missed_is_limited_too(related):
    table = pd.concat([related] * 20, ignore_index=True)
    table.loc[7, "a"] = 1e9
    model = AAMRT(2, scale="auto", sample_size=500).fit(table)
    assert min(model.cluster_sizes) > len(table) / 3


@pytest.mark.parametrize(
    ("values", "placeholder", "share", "is_one"),
    [
        (lambda rng: rng.normal(40, 10, N), -999.0, 0.1, True),
        (lambda rng: rng.normal(0, 3000, N), -999.0, 0.1, True),
        (lambda rng: rng.integers(18, 80, N), 99, 0.1, True),
        (lambda rng: rng.integers(0, 400, N), -1, 0.6, True),
        (lambda rng: rng.lognormal(3, 1, N), 999999.0, 0.002, True),
        (lambda rng: rng.integers(1, 6, N), -1, 0.1, True),
        (lambda rng: rng.choice([19, 49, 199], N), 999999, 0.1, True),
        (lambda rng: rng.exponential(250, N).round(), 999.0, 0.1, True),
        (lambda rng: rng.choice([10, 25, 50], N), 99, 0.25, False),
        (lambda rng: rng.integers(0, 99, N), 99, 0.1, False),  # a cap
        (lambda rng: rng.integers(0, 3, N), -1, 0.3, False),  # a step of a scale
        (lambda rng: rng.choice([49, 199, 299], N), 999, 0.1, False),  # a price
        (lambda rng: rng.integers(0, 2000, N), 999, 0.002, False),
    ],
)
def test_placeholders_are_told_from_values(related, rng, values, placeholder, share, is_one):
    table = related.assign(x=np.where(np.arange(N) < share * N, placeholder, values(rng)))
    assert feature(fit(table), "x").placeholders == (placeholder,) * is_one


def test_a_placeholder_counts_exactly_as_a_missing_value(related):
    hidden = np.arange(N) % 7 == 0
    days = [date(2024, 1, 1) + timedelta(int(9 * b) ** 2 % 700) for b in related.b]
    fees = [Decimal(int(c**2 * 100)) / 100 for c in related.c]

    def table(*instead):
        columns = {"a": related.a.tolist(), "day": days, "fee": fees}
        filled = zip(columns.items(), instead, strict=True)
        return pa.table({n: np.where(hidden, v, own).tolist() for (n, own), v in filled})

    marked = table(-999.0, date(9999, 12, 31), Decimal("-999.00"))
    found, plain = fit(marked), fit(table(None, None, None))
    given = fit(marked, placeholders={"A": -999, "day": ["9999-12-31"], "fee": [-999]})
    assert found.error == given.error == pytest.approx(plain.error)
    assert np.bincount(found.predict(marked)).tolist() == plain.cluster_sizes
    assert [found.predict_one(row) for row in marked.to_pylist()] == found.predict(marked).tolist()
    pd.testing.assert_frame_equal(found.profile(marked), plain.profile(table(None, None, None)))


def test_copies_count_once_and_the_one_that_keeps_is_kept(related, rng):
    age = (100 + 15 * related.a).round().astype(int)
    table = pd.DataFrame(
        {
            "last_seen": [date(2025, 1, 1) - timedelta(days) for days in age],
            "band": pd.cut(related.b, [-9, -1, 1, 9], labels=["low", "mid", "high"]).astype(str),
            "days": age,
            "b": related.b,
            "b_cents": (100 * related.b + rng.normal(0, 5, N)).round(),
            "c": related.c,
        }
    )
    model = fit(table)
    assert model.variable_shares == pytest.approx(dict.fromkeys(["days", "b", "c"], 1 / 3))
    assert not any("stale" in line for line in model.preparation)
    assert "go stale" in fit(table[["last_seen"]]).preparation[-1]


def test_a_category_is_no_copy_of_a_number_that_gives_it_in_no_order(related, rng):
    product = rng.integers(30, size=N)
    table = related.assign(price=5 * product, kind=rng.choice(list("pqrst"), 30)[product])
    assert "kind" in fit(table).features


def test_shared_zeros_do_not_make_a_copy(related, rng):
    buys = rng.random(N) < 0.25
    table = related.assign(orders=buys * rng.integers(1, 9, N), spend=buys * rng.lognormal(size=N))
    assert {"orders", "spend"} <= set(fit(table).features)


@pytest.mark.parametrize(
    ("name", "values", "is_code"),
    [
        ("ZipCode", range(10001, 10030), True),
        ("store_number", range(1, 20), True),
        ("store_no", range(1, 20), True),
        ("STORENO", range(1, 20), True),
        ("productcode", range(1, 20), True),
        ("origin", [1043, 2217, 2391, 4408, 5126, 7781, 9033], True),
        ("number_of_stores", range(1, 20), False),
        ("orders_in_store", range(20), False),
        ("credit_limit", [500, 1000, 1500, 2500, 4000, 9000], False),
        ("income_by_zip", range(30_000, 30_050), False),
        ("engine_cc", [998, 1197, 1398, 1598, 1968, 2993], False),
        ("year", range(1990, 2020), False),
    ],
)
def test_codes_are_told_from_quantities(related, rng, name, values, is_code):
    model = fit(related.assign(**{name: rng.choice(values, N)}))
    assert (feature(model, name).kind == "nominal") == is_code


def test_an_unrelated_column_loses_weight_unless_it_has_groups_of_its_own(related, rng):
    table = related.assign(noise=rng.normal(size=N), two=rng.normal(8 * (np.arange(N) % 2)))
    shares = fit(table).variable_shares
    assert shares["noise"] / shares["a"] < 0.2
    assert shares["two"] == pytest.approx(shares["a"])
    assert fit(table[["noise", "a"]]).variable_shares["noise"] == pytest.approx(0.5)


def test_a_flag_counts_alike_however_it_is_spelled(related):
    flag = related.a + related.b.to_numpy()[::-1] > 0
    spellings = flag, flag.astype(int), flag.map({True: "yes", False: "no"})
    errors = [fit(related.assign(flag=each)).error for each in spellings]
    assert errors == pytest.approx([errors[0]] * 3)


def test_each_line_gives_a_setting_that_undoes_it():
    table = synthetic_customers(1500, messy=True)
    lines = fit(table).preparation
    undone = [re.fullmatch(r"(.*?)'(\w+)'.* Undo (?:one )?with (\w+)=(.*)\.", x) for x in lines]
    assert sum(map(bool, undone)) >= 7
    for start, column, setting, value in (match.groups() for match in undone if match):
        model = fit(table, **{setting: eval(value)})
        assert column in model.features
        assert not [x for x in model.preparation if x.startswith(start) and f"'{column}'" in x]


def test_wrong_settings_name_their_remedy(related):
    with pytest.raises(AamrtError, match="for clustering alone"):
        CART("a", scale="auto")
    with pytest.raises(AamrtError, match="list of finite values"):
        AAMRT(placeholders={"a": [float("nan")]})
    with pytest.raises(AamrtError, match="'none' are not all values of column 'a'"):
        AAMRT(placeholders={"a": ["none"]}).fit(related)
