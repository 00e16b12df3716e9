"""Arrow columns as NumPy keys that compare exactly. Runs on the driver and on executors.

A key sorts as its value does and loses nothing: a float64 for floats (float32 is widened), an
integer for integers, days, microseconds and unscaled decimals, and big-endian bytes for decimals
too wide for 64 bits. Bins and fitted trees both compare keys, so they cannot disagree.

A time before the year 1 or after 9999 counts as the first or last that Python has.
"""

import math
from collections.abc import Sequence
from datetime import date, datetime, timedelta, timezone
from decimal import Decimal
from fractions import Fraction
from functools import cached_property
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from aamrt_spark.model.features import FLOAT_TYPES, TIME_TYPES, Feature, Value, column_type

EPOCH = datetime(1970, 1, 1)
MICROSECONDS_A_DAY = 86_400_000_000
_INT64_DIGITS = 18
_DAYS = (date.min - EPOCH.date()).days, (date.max - EPOCH.date()).days
_MICROSECONDS = _DAYS[0] * MICROSECONDS_A_DAY, (_DAYS[1] + 1) * MICROSECONDS_A_DAY - 1


class Column:
    """One feature's values in one batch of rows."""

    def __init__(self, feature: Feature, array: pa.Array | pa.ChunkedArray) -> None:
        if isinstance(array, pa.ChunkedArray):
            array = array.chunk(0) if array.num_chunks == 1 else array.combine_chunks()
        if pa.types.is_dictionary(array.type):
            array = array.dictionary_decode()
        if array.null_count == len(array) and column_type(array.type) != feature.type:
            # Readers have to guess the type of a column with no values.
            array = pa.nulls(len(array), _EMPTY_TYPES.get(feature.type, pa.float64()))
        feature.check_type(column_type(array.type), array.type)
        self.feature = feature
        self.array = _normalise(array, feature)
        self.is_float = column_type(self.array.type) in FLOAT_TYPES
        self.scale: int = getattr(self.array.type, "scale", 0)

    @cached_property
    def keys(self) -> np.ndarray:
        """One key per row; what a missing row holds is arbitrary."""
        if self.is_float:
            return self.array.to_numpy(zero_copy_only=False)
        if pa.types.is_decimal(self.array.type):
            return _decimal_keys(self.array)
        if self.feature.type in TIME_TYPES:
            return _time_keys(self.array, self.feature)
        return self.array.fill_null(0).to_numpy()

    @cached_property
    def missing(self) -> np.ndarray:
        """True for NULL, for NaN and for the feature's placeholders."""
        if self.feature.placeholders:
            return self._is_null | (self.codes(self.feature.placeholders) >= 0)
        return self._is_null

    @cached_property
    def _is_null(self) -> np.ndarray:
        if self.is_float:
            return np.isnan(self.keys)
        if self.array.null_count == 0:
            return np.zeros(len(self.array), dtype=bool)
        return self.array.is_null().to_numpy(zero_copy_only=False)

    @cached_property
    def numbers(self) -> np.ndarray:
        """The values as float64, which may round them. Times count days or microseconds."""
        if self.keys.dtype.kind != "S":
            numbers = self.keys.astype(np.float64, copy=False)
            return numbers / 10.0**self.scale if self.scale else numbers
        return self.array.cast(pa.float64(), safe=False).fill_null(0).to_numpy()

    def codes(self, categories: Sequence[Value]) -> np.ndarray:
        """Each row's position in `categories`; -1 for any other value, NULL and NaN."""
        if self.feature.type in ("string", "boolean"):
            known = pa.array(categories, self.array.type)
            return pc.index_in(self.array, value_set=known).fill_null(-1).to_numpy()
        # A category that this column's type cannot hold, like 2.5 among integers, matches nothing.
        exact = [i for i, value in enumerate(categories) if self.holds(value)]
        if not exact:
            return np.full(len(self.array), -1)
        known = self.floor_keys([categories[i] for i in exact])
        order = np.argsort(known)
        at = order[np.minimum(np.searchsorted(known[order], self.keys), len(known) - 1)]
        return np.where((known[at] == self.keys) & ~self._is_null, np.array(exact)[at], -1)

    def at_most(self, threshold: Value, rows: np.ndarray | slice) -> np.ndarray:
        """Whether each of `rows` is <= threshold; arbitrary for a missing row."""
        if not self.is_float and self._exact_key(threshold) < self._key_range[0]:
            return np.zeros_like(self.keys[rows], dtype=bool)
        return self.keys[rows] <= self.floor_keys([threshold])

    def floor_keys(self, values: Sequence[Value]) -> np.ndarray:
        """For each value, the largest key that is not above it."""
        if self.is_float:
            return np.array(values, dtype=np.float64)
        low, high = self._key_range
        keys = [min(max(math.floor(self._exact_key(value)), low), high) for value in values]
        return self.pack(keys)

    def pack(self, keys: Sequence[Any]) -> np.ndarray:
        """Python numbers as an array of keys."""
        dtype = self.keys.dtype
        if dtype.kind == "S":
            keys = [(key - self._key_range[0]).to_bytes(dtype.itemsize, "big") for key in keys]
        return np.array(keys, dtype=dtype)

    def unpack(self, keys: np.ndarray) -> list[Any]:
        """An array of keys as Python numbers."""
        if keys.dtype.kind != "S":
            return keys.tolist()
        width, low = keys.dtype.itemsize, self._key_range[0]
        return [int.from_bytes(key.ljust(width, b"\0"), "big") + low for key in keys.tolist()]

    @cached_property
    def _key_range(self) -> tuple[int, int]:
        dtype = self.keys.dtype
        size = 1 << 8 * dtype.itemsize
        return (0, size - 1) if dtype.kind == "u" else (-size // 2, size // 2 - 1)

    def _exact_key(self, value: Any) -> Fraction:
        if isinstance(value, datetime):
            return Fraction((value.replace(tzinfo=None) - EPOCH) // timedelta(microseconds=1))
        if isinstance(value, date):
            return Fraction((value - EPOCH.date()).days)
        # A float means the number it prints as, since that is what SQL is given.
        return Fraction(repr(value) if isinstance(value, float) else value) * 10**self.scale

    def rounded_down(self, value: Value) -> Value:
        """In the column's type, which need not be the value's: 2.5 among integers is 2."""
        if self.feature.type in ("string", "boolean"):
            return value
        (key,) = self.unpack(self.floor_keys([value]))
        return value_of_key(key, self.feature, self.scale)

    def holds(self, value: Value) -> bool:
        if self.is_float:
            return True
        if isinstance(value, float) and math.isinf(value):
            return False
        key, (low, high) = self._exact_key(value), self._key_range
        return key.denominator == 1 and low <= key <= high


def value_of_key(key: Any, feature: Feature, scale: int) -> Value:
    """The value that a key stands for, in the feature's own type."""
    if feature.type == "decimal":
        while scale > 0 and key % 10 == 0:
            key, scale = key // 10, scale - 1
        return Decimal(f"{key}e{-scale}")
    if feature.type == "date":
        return EPOCH.date() + timedelta(days=_within(_DAYS, key))
    if feature.type in TIME_TYPES:
        zone = timezone.utc if feature.type == "timestamp" else None
        return (EPOCH + timedelta(microseconds=_within(_MICROSECONDS, key))).replace(tzinfo=zone)
    return key + 0  # no negative zero


def _within(ends: tuple[int, int], key: int) -> int:
    return min(max(key, ends[0]), ends[1])


_EMPTY_TYPES = {
    "string": pa.string(),
    "boolean": pa.bool_(),
    **dict.fromkeys(TIME_TYPES, pa.date32()),
}


def _normalise(array: pa.Array, feature: Feature) -> pa.Array:
    kind = array.type
    if pa.types.is_floating(kind):
        return array.cast(pa.float64())
    if pa.types.is_integer(kind) and kind != pa.uint64():
        return array.cast(pa.int64())
    if pa.types.is_decimal(kind) and kind.bit_width < 128:
        return array.cast(pa.decimal128(kind.precision, kind.scale))
    if pa.types.is_date64(kind):
        return array.cast(pa.date32(), safe=False)
    if str(kind) == "string_view":
        return array.cast(pa.large_string())
    return array


def _decimal_keys(array: pa.Array) -> np.ndarray:
    width = array.type.byte_width
    raw = np.frombuffer(
        array.buffers()[1] or b"", np.uint8, len(array) * width, array.offset * width
    )
    if array.type.precision <= _INT64_DIGITS:
        return raw.view(np.int64)[:: width // 8].copy()
    big_endian = raw.reshape(-1, width)[:, ::-1].copy()
    big_endian[:, 0] ^= 0x80  # so that negative numbers sort first
    return big_endian.view(f"S{width}").ravel()


def _time_keys(array: pa.Array, feature: Feature) -> np.ndarray:
    if pa.types.is_date(array.type):
        days = array.view(pa.int32()).fill_null(0).to_numpy().astype(np.int64).clip(*_DAYS)
        return days if feature.type == "date" else days * MICROSECONDS_A_DAY
    ticks = array.view(pa.int64()).fill_null(0).to_numpy()
    a_day = 86_400 * {"s": 1, "ms": 10**3, "us": 10**6, "ns": 10**9}[array.type.unit]
    if feature.type == "date":
        return (ticks // a_day).clip(*_DAYS)
    if array.type.unit == "ns":
        return -(-ticks // 1000)  # rounding up keeps `x <= t` exact for whole microseconds t
    tick, (first, last) = MICROSECONDS_A_DAY // a_day, _MICROSECONDS
    return np.minimum(ticks.clip(first // tick, last // tick + 1) * tick, last)
