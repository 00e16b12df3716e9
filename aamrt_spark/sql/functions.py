"""What a scan and a log's features need of each engine, beyond conditions. `{}` marks a slot.

docs/databases.md says which engines have been run.
"""

from dataclasses import dataclass, replace


@dataclass(frozen=True)
class Functions:
    double: str = "CAST({} AS DOUBLE)"
    integer: str = "CAST({} AS BIGINT)"
    text: str = "CAST({} AS VARCHAR)"
    date: str = "CAST({} AS DATE)"
    """Of a date, a wall-clock reading or their ISO text."""
    today: str = "CURRENT_DATE"
    now: str = "CURRENT_TIMESTAMP"
    days: str = ""
    """Of a date, since 1970."""
    micros: str = ""
    """Of an instant, since 1970, as a 64-bit integer."""
    micros_ntz: str | None = None
    """Of a wall-clock reading taken as UTC, where that differs."""
    wide_integer: str = "CAST({} AS DECIMAL(38, 0))"
    log: str = "LN({})"
    asinh: str | None = None
    """Where it is built in."""
    element: str | None = None
    """That of the list {0} at the position {1}, counted from 0."""
    count: str = "COUNT({})"
    without_nan: str | None = None
    """A float with NULL for NaN, in an engine where no overflow is an error."""
    unpivot: str | None = None
    """A row for each of the array {0}, with its position {1} and its value {2}."""
    shares_expressions: bool = False
    """Whether aggregates that repeat an expression work it out once, and sooner than by a name."""
    code: str = "{}"
    """A CASE that gives a whole number from 0, written to be compared many times."""
    branches_slowly: bool = False
    """Whether arithmetic is quicker than a CASE of a few branches. It must have NaN."""
    traps_overflow: bool = True
    traps_underflow: bool = False
    max_outputs: int = 900
    """The most sums in one query."""
    max_text: int = 100_000
    """About the most bytes in one query."""
    limit: str = "LIMIT {}"
    fence: str = ""
    """Ends a subquery that would otherwise be worked out again for each use of its columns."""
    fences_by_union: bool = False
    """Whether an empty UNION does that for the table itself, and still lets it sum in parallel."""
    before_sums: str | None = None


_SPARK = Functions(
    text="CAST({} AS STRING)",
    days="unix_date({})",
    micros="unix_micros({})",
    # A cast to an instant would go through the session's zone.
    micros_ntz="CAST(CAST({} - TIMESTAMP_NTZ '1970-01-01 00:00:00' AS DECIMAL(20, 6)) * 1000000 "
    "AS BIGINT)",
    element="array({0})[{1}]",  # Its asinh is not used: a logarithm takes half the time.
    without_nan="nanvl({}, NULL)",
    unpivot="posexplode_outer({0}) AS ({1}, {2})",  # posexplode would make each array twice
    # A projection is one method, and the JVM only interprets one of over 8,000 bytes. An
    # expression that aggregates share gets a method of its own.
    shares_expressions=True,
    code="greatest({}, 0)",  # or each comparison would be pushed into a copy of the CASE
    branches_slowly=True,
    traps_overflow=False,
    max_outputs=300,
)
_POSTGRES = Functions(
    double="CAST({} AS DOUBLE PRECISION)",
    days="({} - DATE '1970-01-01')",
    micros="CAST(EXTRACT(EPOCH FROM {}) * 1000000 AS BIGINT)",
    element="(ARRAY[{0}])[{1} + 1]",
    asinh="asinh({0})",
    traps_underflow=True,
    fence=" OFFSET 0",
    fences_by_union=True,
    before_sums="SET LOCAL enable_sort = off",  # it expects far more groups than there are
)
_TRINO = Functions(
    days="date_diff('day', DATE '1970-01-01', {})",
    # Differences of times stop at milliseconds, so the rest comes from the text.
    micros="(date_diff('second', TIMESTAMP '1970-01-01 00:00:00 UTC', date_trunc('second', {0})) "
    "* 1000000 + CAST(ceil(CAST(substr(CAST(CAST({0} AS TIMESTAMP(12)) AS VARCHAR), -12) AS BIGINT)"
    " / 1e6) AS BIGINT))",
    element="ARRAY[{0}][{1} + 1]",
    traps_overflow=False,
    max_outputs=300,
)
_TRINO = replace(_TRINO, micros_ntz=_TRINO.micros.replace(" UTC", ""))

FUNCTIONS = {
    "spark": _SPARK,
    "databricks": replace(_SPARK, shares_expressions=False, unpivot=None),
    "duckdb": Functions(
        days="({} - DATE '1970-01-01')",
        micros="epoch_us({})",
        element="[{0}][{1} + 1]",
        asinh="asinh({0})",
        traps_overflow=False,
    ),
    "sqlite": Functions(
        double="CAST({} AS REAL)",
        date="{}",
        days="CAST(julianday(date({})) - 2440587.5 AS INTEGER)",
        micros="(strftime('%s', substr({0}, 1, 19)) * 1000000 "
        "+ CAST(round(CAST('0' || substr({0}, 20, 7) AS REAL) * 1e6) AS INTEGER))",
        wide_integer="{}",
        asinh="asinh({0})",
        traps_overflow=False,
        fence=" LIMIT -1 OFFSET 0",
    ),
    "postgres": _POSTGRES,
    "mysql": Functions(
        integer="CAST({} AS SIGNED)",
        text="CAST({} AS CHAR)",
        days="DATEDIFF({}, DATE '1970-01-01')",
        micros="CAST(UNIX_TIMESTAMP({}) * 1000000 AS SIGNED)",
        micros_ntz="TIMESTAMPDIFF(MICROSECOND, TIMESTAMP '1970-01-01 00:00:00', {})",
    ),
    "clickhouse": Functions(
        double="toFloat64({})",
        integer="toInt64({})",
        text="toString({})",
        date="{}",
        today="today()",
        now="now()",
        days="toInt64(toDate32({}))",
        micros="toUnixTimestamp64Micro(toDateTime64({}, 6))",
        micros_ntz="toUnixTimestamp64Micro(toDateTime64(toString({}), 6, 'UTC'))",
        wide_integer="toInt128({})",
        asinh="asinh({0})",
        element="[{0}][{1} + 1]",
        traps_overflow=False,
        max_outputs=300,
    ),
    "trino": _TRINO,
    "athena": _TRINO,
    "snowflake": Functions(
        days="DATEDIFF(day, DATE '1970-01-01', {})",
        micros="DATE_PART(epoch_microsecond, {})",
    ),
    "bigquery": Functions(
        double="CAST({} AS FLOAT64)",
        integer="CAST({} AS INT64)",
        text="CAST({} AS STRING)",
        days="UNIX_DATE({})",
        micros="UNIX_MICROS({})",
        micros_ntz="UNIX_MICROS(TIMESTAMP({}, 'UTC'))",
        wide_integer="CAST({} AS NUMERIC)",
        element="[{0}][OFFSET({1})]",
    ),
    "redshift": replace(
        _POSTGRES,
        now="CAST(GETDATE() AS TIMESTAMPTZ)",  # CURRENT_TIMESTAMP runs only on the leader node
        days="DATEDIFF(day, DATE '1970-01-01', {})",
        micros="DATEDIFF(microsecond, TIMESTAMP '1970-01-01', {} AT TIME ZONE 'UTC')",
        micros_ntz="DATEDIFF(microsecond, TIMESTAMP '1970-01-01', {})",
        asinh=None,
        element=None,
        fence="",
        fences_by_union=False,
        before_sums=None,
    ),
    "sqlserver": Functions(
        double="CAST({} AS FLOAT)",
        text="CAST({} AS NVARCHAR(MAX))",
        today="CAST(GETDATE() AS DATE)",
        now="SYSDATETIMEOFFSET()",
        days="DATEDIFF(day, CAST('1970-01-01' AS DATE), {})",
        micros="DATEDIFF_BIG(microsecond, CAST('1970-01-01' AS DATETIME2), "
        "CAST(SWITCHOFFSET({}, '+00:00') AS DATETIME2))",
        micros_ntz="DATEDIFF_BIG(microsecond, CAST('1970-01-01' AS DATETIME2), {})",
        log="LOG({})",
        count="COUNT_BIG({})",
        limit="OFFSET 0 ROWS FETCH FIRST {} ROWS ONLY",
    ),
    "oracle": Functions(
        double="CAST({} AS BINARY_DOUBLE)",
        integer="CAST({} AS NUMBER(19))",
        text="TO_CHAR({})",
        days="(TRUNC({}) - DATE '1970-01-01')",
        micros="(ROUND((CAST(SYS_EXTRACT_UTC({0}) AS DATE) - DATE '1970-01-01') * 86400) * 1000000 "
        "+ TO_NUMBER(TO_CHAR({0}, 'FF6')))",
        micros_ntz="(ROUND((CAST({0} AS DATE) - DATE '1970-01-01') * 86400) * 1000000 "
        "+ TO_NUMBER(TO_CHAR(CAST({0} AS TIMESTAMP), 'FF6')))",
        max_outputs=250,  # their running totals must fit one block, usually of 8 KB
        limit="FETCH FIRST {} ROWS ONLY",
    ),
}
