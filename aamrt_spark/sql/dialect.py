"""What can differ between SQL engines. The defaults are standard SQL; `{}` marks a slot."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Literal

from aamrt_spark.model.features import FLOAT_TYPES


@dataclass(frozen=True)
class Dialect:
    name: str

    # Names
    name_quotes: str = '""'
    name_escapes: Mapping[str, str | None] = field(default_factory=lambda: {'"': '""'})
    """How text is written inside a quoted name; None where it cannot be."""
    column_by_string: str | None = None
    """Refers to a column whose name cannot be written."""
    bare_names: Literal["lower", "upper", "unchanged"] = "unchanged"
    folded_name: str = "[a-z][a-z0-9_]*"
    """Where bare names are upper: a pattern for those in lower case that can be typed bare."""
    also_reserved: tuple[str, ...] = ()
    table_hides_column: bool = False
    """Whether a name that is both a column's and its table's means the whole row."""

    # Text
    string: str = "'{}'"
    string_escapes: Mapping[str, str] = field(default_factory=lambda: {"'": "''"})
    odd_characters: str = ""
    """A pattern for what must be written by its code, beyond those that must everywhere."""
    character: str = "chr({})"
    """A character by its code: an escape if this starts with a backslash, else an expression."""
    concatenate: str = "||"
    hex_string: str | None = None
    """Replaces the whole of a string that has an odd character."""
    exact_text: str = "{}"
    """A text column under a collation that tells all strings apart."""
    loose_collation: bool = False
    """Whether the engine's usual collation ignores case or trailing spaces."""
    pads_text: bool = False
    """Whether trailing spaces are ignored under every collation."""
    drops_padding: bool = False
    """Whether rules cannot see the spaces that fill a CHAR(n), though an export has them."""
    empty_is_null: bool = False

    # Numbers
    double: str = "{}"
    """Makes a double of a number in exponent notation."""
    double_result: str | None = None
    """The same, where the first form becomes a double only beside a column of them."""
    extreme_double: str | None = None
    """The same, where the first form cannot reach the largest and smallest exponents."""
    greatest: tuple[str, str, str] = ("GREATEST(", ",", ")")
    """What stands before, between and after some numbers to give the largest."""
    decimal: str | None = None
    """An exact number, where a plain fraction would be read as a double."""
    wide_decimal: str | None = None
    """The same, for more than 9 decimal places or 29 whole digits."""
    huge_integer: str = "{}"
    """A whole number beyond 64 bits."""
    narrows_to_float32: bool = False
    """Whether a plain number is rounded to 32 bits for comparison with a 32-bit column."""
    misreads_near_ties: bool = False
    """Whether a number almost midway between two doubles may be read as the farther one."""
    infinity: str = "Infinity"
    nan_types: tuple[str, ...] = FLOAT_TYPES
    nan_is_largest: bool = True
    """If not, NaN fails every comparison."""
    is_nan: str = "isnan({})"
    is_not_nan: str = "NOT isnan({})"

    # Other values
    booleans: tuple[str, str] = ("FALSE", "TRUE")
    date: str = "DATE '{}'"
    timestamp: str = "TIMESTAMP '{}+00:00'"
    timestamp_ntz: str = "TIMESTAMP '{}'"
    text_times: Mapping[str, str] = field(default_factory=dict)
    """Where times are stored as text: a column of each type, brought to one format."""
    element: str | None = None
    """An array's element, by its position `from_0` or `from_1`. None if there are no arrays."""
    vector_element: str | None = None
    """The same for a vector of Spark ML."""

    regex_group: str | None = None
    """What precedes a group's number in a replacement. Only engines that read files have casts."""

    # Statements
    all_columns: str = "*"
    table: str = "{}"
    create_view: str = "CREATE OR REPLACE VIEW {}"
    alter_view: str | None = None
    """Keeps the grants of a view that exists, where `create_view` would drop them."""
    max_view_parts: int | None = None
    view_text: str = "{}"
    """A text label with one type whatever its values, where a view's types cannot change."""
    star_shifts: bool = False
    """Whether a column that the table gains takes the place of what follows * in a view."""
    update: str = "UPDATE {table}\nSET {assignment}"
    max_list: int | None = None
    max_bytes: int | None = None
    max_comparisons: int | None = None
    """What surely fits in one JVM method. A longer CASE is cut into pieces inside TRY."""
    max_flat_conditions: int | None = None
    """A flat CASE with more is too long for the JVM to compile, so it is nested."""
    splits_code: str | None = None
    """A test that is always true, and makes the engine compile its CASE as many small methods."""

    # The check query
    rows: Literal["values", "values_row", "cte", "tuples", "structs", "union"] = "values"
    no_table: str = ""
    float_from_text: tuple[str, str] = ("CAST({} AS REAL)", "CAST({} AS DOUBLE)")
    """Reads 32-bit and 64-bit floats."""
    text_column: str = "{}"
    hide_constants: str = ""
    """A filter that keeps every row, and stops the planner from folding the rules once for each."""
    check_settings: str = ""
    check_needs_table: bool = False
    """Whether a query that reads no table is run by other code than one that does."""
