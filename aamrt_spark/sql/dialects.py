"""Each engine's departures from standard SQL. docs/sql.md says which are tested by execution."""

from dataclasses import replace

from aamrt_spark.model.errors import AamrtError, suggestion
from aamrt_spark.model.features import FLOAT_TYPES
from aamrt_spark.sql.dialect import Dialect

_BACKSLASHED = {"\\": "\\\\", "'": "\\'"}
_SQLITE_TIME = "substr(replace({}, 'T', ' ') || '.000000', 1, 26)"
# Spark SQL has no function that opens a vector, but it writes one's fields as JSON.
_SPARK_VECTOR = (
    "transform(array(from_json(to_json(named_struct('v', {0})), "
    "'v STRUCT<type: INT, indices: ARRAY<INT>, values: ARRAY<DOUBLE>>').v), v -> "
    "CASE v.type WHEN 1 THEN v.values[{from_0}] WHEN 0 THEN "
    "coalesce(get(v.values, int(array_position(v.indices, {from_0})) - 1), 0) END)[0]"
)

_SPARK = Dialect(
    "spark",
    name_quotes="``",
    name_escapes={"`": "``", "${": None},  # variables are substituted before parsing
    column_by_string="IDENTIFIER({})",
    string_escapes=_BACKSLASHED,  # before Spark 4.1, 'a''b' is two strings and reads as ab
    character="\\u{:04X}",
    exact_text="CAST(CAST({} AS BINARY) AS STRING)",  # Spark 3.5 has no COLLATE
    timestamp_ntz="TIMESTAMP_NTZ '{}'",
    element="{0}[{from_0}]",
    vector_element=_SPARK_VECTOR,
    alter_view="ALTER VIEW {}",
    regex_group="$",
    max_flat_conditions=32,
    splits_code="size(map_filter(map(0, 0), (k, v) -> true)) = 1",  # it has no generated code
    float_from_text=("CAST({} AS FLOAT)", "CAST({} AS DOUBLE)"),
)
_POSTGRES = Dialect(
    "postgres",
    bare_names="lower",
    exact_text='CAST({} AS TEXT) COLLATE "C"',
    double_result="'{}'::float",
    nan_types=(*FLOAT_TYPES, "decimal"),
    is_nan="{} = 'NaN'::float",  # untyped, it would be an error beside an integer column
    is_not_nan="{} <> 'NaN'::float",
    timestamp="TIMESTAMPTZ '{}+00'",
    element="{0}[{from_1}]",
    float_from_text=("CAST({} AS REAL)", "CAST({} AS DOUBLE PRECISION)"),
)
_TRINO = Dialect(
    "trino",
    huge_integer="DECIMAL '{}'",
    narrows_to_float32=True,
    nan_is_largest=False,
    is_nan="is_nan({})",
    is_not_nan="NOT is_nan({})",
    timestamp="TIMESTAMP '{} UTC'",
    element="element_at({0}, {from_1})",
    max_bytes=1_000_000,
    max_comparisons=400,
    hide_constants=" WHERE random() < 2",
)

_ALL = (
    _SPARK,
    replace(
        _SPARK,
        name="databricks",
        string_escapes={**_BACKSLASHED, "$": "\\$"},  # in a notebook, $ starts a widget
        splits_code=None,  # Photon does not compile
        character="chr({})",  # the manual has no \u escape
    ),
    Dialect(
        "duckdb",
        regex_group="\\",
        exact_text='{} COLLATE "binary"',
        narrows_to_float32=True,
        timestamp="TIMESTAMPTZ '{}+00'",
        element="{0}[{from_1}]",
    ),
    Dialect(
        "sqlite",
        name_quotes="``",  # a misspelt name in double quotes would silently be a string
        name_escapes={"`": "``"},
        character="char({})",
        exact_text="{} COLLATE BINARY",
        misreads_near_ties=True,
        greatest=("max(", ",", ")"),
        nan_types=(),
        booleans=("0", "1"),
        date="'{}'",
        timestamp="'{}'",
        timestamp_ntz="'{}'",
        text_times={"date": "date({})", "timestamp": _SQLITE_TIME, "timestamp_ntz": _SQLITE_TIME},
        create_view="CREATE VIEW {}",
        rows="cte",
        float_from_text=("CAST({} AS REAL)", "CAST({} AS REAL)"),
    ),
    _POSTGRES,
    Dialect(
        "mysql",
        name_quotes="``",
        name_escapes={"`": "``"},
        odd_characters=r"\\",  # its meaning depends on sql_mode
        hex_string="_utf8mb4 X'{}'",
        exact_text="CONVERT({} USING utf8mb4) COLLATE utf8mb4_0900_bin",
        loose_collation=True,
        nan_types=(),
        max_bytes=64 << 20,
        rows="values_row",
        float_from_text=("CAST({} AS FLOAT)", "CAST({} AS DOUBLE)"),
    ),
    Dialect(
        "clickhouse",
        name_quotes="``",
        name_escapes={"\\": "\\\\", "`": "\\`"},
        string_escapes=_BACKSLASHED,
        character="\\x{:02X}",
        decimal="toDecimal128('{}', {scale})",
        nan_is_largest=False,
        is_nan="isNaN({})",
        is_not_nan="NOT isNaN({})",
        date="toDate32('{}')",  # a DATE literal would turn any day before 1970 into 1970-01-01
        timestamp="toDateTime64('{}', 6, 'UTC')",
        timestamp_ntz="toDateTime64('{}', 6)",
        # A NULL array is stored as an empty one, whose elements would read as 0.
        element="if(length({0}) >= {from_1}, {0}[{from_1}], NULL)",
        update="ALTER TABLE {table}\nUPDATE {assignment}\nWHERE TRUE",
        max_bytes=262_144,
        rows="tuples",
        float_from_text=("toFloat32({})", "toFloat64({})"),
        check_settings="\nSETTINGS precise_float_parsing = 1",
    ),
    _TRINO,
    replace(_TRINO, name="athena", decimal="DECIMAL '{}'", max_bytes=262_144),
    Dialect(
        "snowflake",
        bare_names="upper",
        folded_name="[a-z_][a-z0-9_$]*",
        string_escapes={"\\": "\\\\", "'": "''"},
        odd_characters="&|<(?=%)",  # variables of SnowSQL and the Snowflake CLI
        character="\\u{:04X}",
        exact_text="COLLATE({}, 'utf8')",
        double="'{}'::float",
        infinity="inf",
        is_nan="{} = 'NaN'::float",
        is_not_nan="{} <> 'NaN'::float",
        timestamp="'{} +00:00'::timestamp_tz",
        timestamp_ntz="'{}'::timestamp_ntz",
        element="{0}[{from_0}]",
        create_view="CREATE OR REPLACE VIEW {} COPY GRANTS",
        max_list=16_384,
        max_bytes=1_000_000,
    ),
    Dialect(
        "bigquery",
        name_quotes="``",
        name_escapes={"\\": "\\\\", "`": "\\`", "\n": "\\n", "\r": "\\r"},
        table_hides_column=True,
        string_escapes=_BACKSLASHED,
        character="\\u{:04X}",
        exact_text="COLLATE({}, '')",
        decimal="NUMERIC '{}'",
        wide_decimal="BIGNUMERIC '{}'",
        nan_is_largest=False,
        is_nan="IS_NAN({})",
        is_not_nan="NOT IS_NAN({})",
        timestamp_ntz="DATETIME '{}'",
        element="{0}[SAFE_OFFSET({from_0})]",  # a NULL array is stored as an empty one
        update="UPDATE {table}\nSET {assignment}\nWHERE TRUE",
        max_bytes=256_000,  # that of a view; a query may be four times as long
        rows="structs",
        float_from_text=("CAST({} AS FLOAT64)", "CAST({} AS FLOAT64)"),
    ),
    replace(
        _POSTGRES,
        name="redshift",
        string_escapes={"\\": "\\\\", "'": "''"},
        exact_text="COLLATE({}, 'case_sensitive')",
        loose_collation=True,
        pads_text=True,
        drops_padding=True,
        double="'{}'::float",
        narrows_to_float32=True,
        nan_types=FLOAT_TYPES,
        timestamp="'{}+00'::timestamptz",
        element="{0}[{from_0}]",  # of a SUPER
        view_text="CAST({} AS VARCHAR(65535))",
        max_bytes=16_000_000,
        rows="union",
        text_column="CAST({} AS VARCHAR(65535))",
        check_needs_table=True,
    ),
    Dialect(
        "sqlserver",
        name_quotes="[]",
        name_escapes={"]": "]]"},
        string="N'{}'",
        odd_characters=r"\$(?=\()",  # a sqlcmd variable
        character="NCHAR({})",
        concatenate="+",
        exact_text="CAST({} AS NVARCHAR(MAX)) COLLATE Latin1_General_BIN2",
        loose_collation=True,
        pads_text=True,
        # GREATEST came only with SQL Server 2022.
        greatest=("(SELECT MAX(score) FROM (VALUES (", "), (", ")) AS scores (score))"),
        narrows_to_float32=True,
        nan_types=(),
        booleans=("0", "1"),
        date="CAST('{}' AS DATE)",
        timestamp="CAST('{} +00:00' AS DATETIMEOFFSET)",
        timestamp_ntz="CAST('{}' AS DATETIME2)",
        create_view="CREATE OR ALTER VIEW {}",
        max_view_parts=2,
        star_shifts=True,
        float_from_text=("CAST({} AS REAL)", "CAST({} AS FLOAT)"),
    ),
    Dialect(
        "oracle",
        name_escapes={'"': None},
        bare_names="upper",
        folded_name="[a-z][a-z0-9_$#]*",
        also_reserved=("cluster",),
        odd_characters="&",  # a SQL*Plus variable
        exact_text="{} COLLATE BINARY",
        empty_is_null=True,
        double="CAST({} AS BINARY_DOUBLE)",
        extreme_double="{}d",
        infinity="INF",
        narrows_to_float32=True,
        is_nan="{} IS NAN",
        is_not_nan="{} IS NOT NAN",
        booleans=("0", "1"),
        timestamp="TIMESTAMP '{} +00:00'",
        all_columns="t.*",
        table="{} t",
        max_list=1000,
        rows="union",
        no_table=" FROM dual",
        float_from_text=("TO_BINARY_FLOAT({})", "TO_BINARY_DOUBLE({})"),
        text_column="CAST({} AS VARCHAR2(4000))",  # literals are CHAR, which compares padded
    ),
)

_BY_NAME = {dialect.name: dialect for dialect in _ALL}
DIALECTS = tuple(_BY_NAME)


def dialect_named(name: str) -> Dialect:
    if not isinstance(name, str) or name.lower() not in _BY_NAME:
        raise AamrtError(f"There is no SQL dialect {name!r}. {suggestion(name, DIALECTS)}")
    return _BY_NAME[name.lower()]
