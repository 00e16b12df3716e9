"""Values as SQL, in the plainest form that the engine compares exactly as the model does."""

import math
import re
from collections.abc import Mapping
from datetime import date, datetime, timezone
from decimal import Decimal
from fractions import Fraction

import numpy as np

from aamrt_spark.model.features import ColumnType, Value
from aamrt_spark.sql.dialect import Dialect

# Control characters do not survive editors and line-ending conversion. The braces would open a
# variable in Spark or a Jinja tag in dbt and Airflow, wherever the SQL is later pasted.
_ODD_EVERYWHERE = r"[\x00-\x1f\x7f]|(?<=\$)\{|\{(?=[{%#])"

# Engines turn a decimal into a float by dividing its digits by a power of ten. Up to this many
# digits both are exact in that kind of float, so the quotient is the nearest one.
_EXACT_DIGITS_64 = 15
_EXACT_DIGITS_32 = 7


def literal(value: Value, column_type: ColumnType, dialect: Dialect) -> str:
    """`value` as it is written for comparison with a column of `column_type`."""
    if isinstance(value, str):
        return string_literal(value, dialect)
    if isinstance(value, bool):
        return dialect.booleans[value]
    if isinstance(value, date):
        return _time_literal(value, column_type, dialect)
    if isinstance(value, float):
        return _float_literal(float(value), column_type, dialect)
    return _exact_literal(Decimal(value), dialect)


def string_literal(text: str, dialect: Dialect) -> str:
    odd = "|".join(filter(None, [_ODD_EVERYWHERE, dialect.odd_characters]))
    pieces = re.split(f"({odd})", text)  # ordinary text and odd characters, by turns
    if len(pieces) > 1 and dialect.hex_string:
        return dialect.hex_string.format(text.encode().hex().upper())
    pieces[::2] = [escaped(piece, dialect.string_escapes) for piece in pieces[::2]]
    pieces[1::2] = [dialect.character.format(ord(piece)) for piece in pieces[1::2]]
    if len(pieces) == 1 or dialect.character.startswith("\\"):
        return dialect.string.format("".join(pieces))
    pieces[::2] = [piece and dialect.string.format(piece) for piece in pieces[::2]]
    return "(" + f" {dialect.concatenate} ".join(filter(None, pieces)) + ")"


def escaped(text: str, escapes: Mapping[str, str | None]) -> str:
    pattern = "|".join(map(re.escape, escapes))
    return re.sub(pattern, lambda found: escapes[found[0]] or found[0], text)


def float_text(value: float, dialect: Dialect) -> str:
    """The fewest digits that the engine reads back as `value`."""
    if not math.isfinite(value):
        return "NaN" if math.isnan(value) else "-" * (value < 0) + dialect.infinity
    if dialect.misreads_near_ties and _is_near_tie(value):
        return f"{value:.18g}"
    return repr(value)


def _is_near_tie(value: float) -> bool:
    """Whether rounding twice, as SQLite does, could turn repr(value) into a neighbouring double."""
    printed = Decimal(repr(value))
    if abs(value) < 1e9 and _scale(printed) <= 4:  # at least 1/1250 of a step from any tie
        return False
    step = math.ulp(math.nextafter(value, 0))
    return abs(Fraction(printed) - Fraction(value)) > Fraction(step) * Fraction(49, 100)


def _float_literal(value: float, column_type: ColumnType, dialect: Dialect) -> str:
    if math.isinf(value):
        return _infinity(value, dialect)
    text = float_text(value, dialect)
    plain = _positional(Decimal(text))
    n_digits = len(plain.lstrip("-0").replace(".", ""))
    is_exact = n_digits <= _EXACT_DIGITS_64
    # Spark without ANSI mode narrows whole numbers, though not fractions.
    if is_exact and column_type == "float32" and (dialect.narrows_to_float32 or "." not in plain):
        # Rounding down to 32 bits passes over no value that the column can hold.
        is_exact = n_digits <= _EXACT_DIGITS_32 and float(np.float32(value)) <= value
    if is_exact:
        return plain
    return _double(value, dialect.double, dialect)


def double_literal(value: float, dialect: Dialect) -> str:
    """A result that the engine adds up as a double. A plain fraction would be a decimal."""
    return _double(value, dialect.double_result or dialect.double, dialect)


def _double(value: float, template: str, dialect: Dialect) -> str:
    if dialect.extreme_double and value and not 1e-100 < abs(value) < 1e100:
        template = dialect.extreme_double
    text = float_text(value, dialect)
    return template.format(text if "e" in text else f"{text.removesuffix('.0')}e0")


def _infinity(value: float, dialect: Dialect) -> str:
    sign = "-" if value < 0 else ""
    if not dialect.nan_types:  # SQLite reads this as infinity; the others cannot hold one
        return sign + ("9e999" if dialect.misreads_near_ties else "1.7976931348623157e308")
    return dialect.float_from_text[1].format(f"'{float_text(value, dialect)}'")


def _exact_literal(value: Decimal, dialect: Dialect) -> str:
    text = _positional(value)
    scale = _scale(Decimal(text))
    if scale == 0 and -(2**63) < value < 2**63:
        return text
    if dialect.decimal is None:
        return text if scale else dialect.huge_integer.format(text)
    is_wide = scale > 9 or value.adjusted() >= 29
    return ((is_wide and dialect.wide_decimal) or dialect.decimal).format(text, scale=scale)


def _positional(value: Decimal) -> str:
    text = f"{value:f}" if value else "0"
    return text.rstrip("0").rstrip(".") if "." in text else text


def _scale(value: Decimal) -> int:
    return max(0, -int(value.as_tuple().exponent))


def _time_literal(value: date, column_type: ColumnType, dialect: Dialect) -> str:
    if not isinstance(value, datetime):
        return dialect.date.format(value.isoformat())
    if value.tzinfo:
        value = value.astimezone(timezone.utc).replace(tzinfo=None)
    text = value.isoformat(" ", "microseconds" if dialect.text_times else "auto")
    return (dialect.timestamp if column_type == "timestamp" else dialect.timestamp_ntz).format(text)
