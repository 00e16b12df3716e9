import math
from datetime import date, datetime, timedelta, timezone
from decimal import Decimal

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

from aamrt_spark.model.errors import AamrtError
from aamrt_spark.model.features import Feature
from aamrt_spark.model.routing import label_rows, leaf_of_row
from aamrt_spark.model.tree import CategorySplit, ThresholdSplit
from tests.sql import samples as s

pytestmark = pytest.mark.compat

LEFT, RIGHT = 2, 3


def leaves(tree, table):
    """By both routes, which must agree."""
    whole = label_rows(tree, table, {leaf: leaf for leaf in tree.leaves}).tolist()
    assert [leaf_of_row(tree, row) for row in table.to_pylist()] == whole
    return whole


def stump(column_type, threshold, missing_goes_left=False):
    return s.tree_of({1: ThresholdSplit(Feature("x", column_type), threshold, missing_goes_left)})


@pytest.mark.parametrize("gap", [LEFT, RIGHT])
def test_the_threshold_goes_left_and_missing_values_as_the_split_says(gap):
    values = [math.nextafter(0.3, 0), 0.3, math.nextafter(0.3, 1), math.inf, None, math.nan]
    found = leaves(stump("float64", 0.3, gap == LEFT), pa.table({"x": values}))
    assert found == [LEFT, LEFT, RIGHT, RIGHT, gap, gap]


def test_with_no_threshold_only_missing_values_go_right():
    table = pa.table({"x": [math.inf, math.nan, None]})
    assert leaves(stump("float64", None), table) == [LEFT, RIGHT, RIGHT]


@pytest.mark.parametrize(("listed", "gap"), [(LEFT, RIGHT), (RIGHT, LEFT)])
def test_unseen_categories_go_with_missing_values(listed, gap):
    feature = Feature("x", "string", "nominal", ("A", "B"))
    tree = s.tree_of({1: CategorySplit(feature, ("A",), gap == LEFT)})
    assert leaves(tree, pa.table({"x": ["A", "B", "C", "a", "", None]})) == [listed, *[gap] * 5]


def test_rows_and_tables_agree_for_every_type():
    samples = list(s.SAMPLES.values())
    table = s.table_of(samples)
    for tree in [*(s.ladder(x, True) for x in samples), *s.random_trees(samples, table)]:
        assert len(set(leaves(tree, table))) > 1


@pytest.mark.parametrize(
    ("column_type", "threshold", "value", "leaf"),
    [
        ("integer", 2**53, np.int64(2**53 + 1), RIGHT),
        ("integer", 40, 40.5, RIGHT),
        ("float32", 0.1, np.float32(0.1), RIGHT),
        ("float64", 0.3, Decimal("0.3"), LEFT),
        ("decimal", Decimal("0.1"), 0.1, LEFT),
        ("date", date(2024, 1, 1), "2024-01-01T23:59:00", LEFT),
        ("date", date(2024, 1, 1), np.datetime64("2024-01-02"), RIGHT),
        (
            "timestamp_ntz",
            datetime(2024, 1, 1),
            pd.Timestamp("2024-01-01") + pd.Timedelta(1),
            RIGHT,
        ),
        (
            "timestamp",
            datetime(2024, 1, 1, tzinfo=timezone.utc),
            datetime(2024, 1, 1, 9, tzinfo=timezone(timedelta(hours=9))),
            LEFT,
        ),
    ],
)
def test_a_row_may_hold_any_kindred_type(column_type, threshold, value, leaf):
    assert leaf_of_row(stump(column_type, threshold, leaf == RIGHT), {"x": value}) == leaf


@pytest.mark.parametrize("value", [None, math.nan, pd.NA, pd.NaT, np.datetime64("NaT", "s")])
def test_every_spelling_of_missing(value):
    tree = stump("date", date(2024, 1, 1), missing_goes_left=True)
    assert leaf_of_row(tree, {"x": value}) == leaf_of_row(tree, {}) == LEFT


def test_names_match_in_any_letter_case():
    assert leaves(stump("integer", 1), pa.table({"X": [1, 2]})) == [LEFT, RIGHT]


@pytest.mark.parametrize("value", ["41", True])
def test_a_value_of_the_wrong_type_is_named(value):
    with pytest.raises(AamrtError, match=f"'x' was integer .* has {value!r}"):
        leaf_of_row(stump("integer", 1), {"x": value})


def test_an_absent_column_is_named():
    with pytest.raises(AamrtError, match="no column 'x'"):
        label_rows(stump("integer", 1), pa.table({"y": [1]}), {LEFT: 0, RIGHT: 1})
