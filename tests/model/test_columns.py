"""Keys order and compare exactly as the values do."""

import math
from datetime import date, datetime, timezone
from decimal import Decimal

import numpy as np
import pyarrow as pa
import pytest

from aamrt_spark.model.columns import Column, value_of_key
from aamrt_spark.model.errors import AamrtError
from aamrt_spark.model.features import Feature, column_type
from tests.sql import samples as s

pytestmark = pytest.mark.compat

ORDERED = [name for name, sample in s.SAMPLES.items() if sample.feature.kind == "quantitative"]


def column_of(values, arrow, fitted_as=None):
    return Column(Feature("x", fitted_as or column_type(arrow)), pa.array(values, arrow))


def at_most(column, threshold):
    return column.at_most(threshold, np.arange(len(column.array))).tolist()


@pytest.mark.parametrize("name", ORDERED)
def test_keys_compare_as_python_does_and_give_the_values_back(name):
    sample = s.SAMPLES[name]
    values = [value for value in sample.values if value is not None and value == value]
    column = column_of(values, sample.arrow)
    for cut in sample.cuts:
        assert at_most(column, cut) == [value <= cut for value in values]
    keys = column.unpack(np.sort(column.keys))
    assert [value_of_key(key, sample.feature, column.scale) for key in keys] == sorted(values)


@pytest.mark.parametrize("name", s.SAMPLES)
def test_slices_and_chunks_read_as_the_whole(name):
    sample = s.SAMPLES[name]
    array = pa.array(sample.values, sample.arrow)
    codes = [sample.cuts.index(v) if v in sample.cuts else -1 for v in sample.values]
    missing = [value is None or value != value for value in sample.values]
    for part in (array[1:], pa.chunked_array([array[1:2], array[2:]])):
        column = Column(sample.feature, part)
        assert column.codes(sample.cuts).tolist() == codes[1:]
        assert column.missing.tolist() == missing[1:]


def test_a_dictionary_column_reads_as_its_values():
    column = Column(Feature("x", "string"), pa.array(["b", None, "a"]).dictionary_encode())
    assert column.codes(["a", "b"]).tolist() == [1, -1, 0]


def test_a_float32_is_widened_not_rounded():
    assert at_most(column_of([0.1, 0.5], pa.float32()), 0.1) == [False, False]


def test_thresholds_beyond_the_range_of_the_type():
    unsigned = column_of([0, 2**64 - 1], pa.uint64())
    assert at_most(unsigned, -1) == [False, False]
    assert at_most(unsigned, 2**64 - 2) == [True, False]
    assert at_most(column_of([-(2**63), 2**63 - 1], pa.int64(), "float64"), 1e300) == [True, True]


def test_a_category_that_the_type_cannot_hold_matches_nothing():
    column = column_of([2, 3, None], pa.int64(), "float64")
    assert column.codes([2.5, 3.0, 1e30, math.inf]).tolist() == [-1, 1, -1]


def test_a_float_threshold_means_its_printed_value_among_decimals():
    column = column_of([Decimal("0.30"), Decimal("0.31")], pa.decimal128(5, 2), "float64")
    assert at_most(column, 0.3) == [True, False]


def test_nanoseconds_past_a_threshold_are_above_it():
    column = column_of([-1, 0, 1], pa.timestamp("ns", "Asia/Tokyo"))
    assert at_most(column, datetime(1970, 1, 1, tzinfo=timezone.utc)) == [True, True, False]


def test_times_in_a_date_column_count_as_their_day():
    column = column_of([-1, 0, 86_399], pa.timestamp("s"), "date")
    assert at_most(column, date(1969, 12, 31)) == [True, False, False]
    assert at_most(column, date(1970, 1, 1)) == [True, True, True]


@pytest.mark.parametrize("name", s.SAMPLES)
def test_a_column_with_no_values_may_have_any_type(name):
    sample = s.SAMPLES[name]
    column = Column(sample.feature, pa.nulls(2))
    assert column.missing.tolist() == [True, True]
    assert column.codes(sample.cuts).tolist() == [-1, -1]


def test_another_family_of_type_is_refused():
    with pytest.raises(AamrtError, match=r"'x' was integer .* here it is string"):
        column_of(["1"], pa.string(), "integer")
