"""How each engine holds a table still and samples it, given only the right to read.

docs/databases.md says which engines have been run.
"""

from dataclasses import dataclass, replace


@dataclass(frozen=True)
class Abilities:
    snapshot: tuple[str, ...] = ()
    """Starts a transaction whose queries all see the same rows."""
    setup: str | None = None
    """For exact results. It lasts for one transaction, which suits a pool."""
    failure_aborts: bool = False
    """Whether a transaction is of no use once a query in it has failed."""
    unavailable: str | None = None
    """In the error for a table that the snapshot cannot see, as when it has just been defined."""

    version: str | None = None
    """A query whose first value is the present version of the `{table}`, as a whole number."""
    as_of: str = ""
    """Follows a table's name, to read that version."""

    random: str = "RAND()"
    """Uniform from 0 to 1 for each row. It may use a `{seed}`."""
    set_seed: str | None = None
    row_sample: str | None = None
    """Follows a stored table's name, in place of that filter."""
    block_sample: str | None = None
    """Follows FROM, to read a `{percent}` of a stored table's blocks."""
    least_blocks: float = 0.0
    """The share to read where a block is so large that a sample would fill only a few."""


_TRINO = Abilities(
    version="SELECT CAST(to_unixtime(current_timestamp) * 1000 AS BIGINT)",
    as_of="FOR TIMESTAMP AS OF from_unixtime({} / 1e3, 'UTC')",
    block_sample="{table} {as_of} {alias} TABLESAMPLE SYSTEM ({percent})",
    least_blocks=0.1,
)
_POSTGRES = Abilities(
    snapshot=("SET TRANSACTION ISOLATION LEVEL REPEATABLE READ, READ ONLY",),
    # JIT compiles a wide scan for minutes, and a transaction idles while the sample is studied.
    setup="SELECT set_config(name, wanted, true) FROM pg_settings JOIN (VALUES "
    "('jit', 'off'), ('extra_float_digits', '3'), ('standard_conforming_strings', 'on'), "
    "('idle_in_transaction_session_timeout', '0')) AS v (name, wanted) USING (name)",
    failure_aborts=True,
    random="random()",
    set_seed="SELECT setseed({seed} / 2147483648.0)",
    row_sample="TABLESAMPLE BERNOULLI ({percent}) REPEATABLE ({seed})",
    block_sample="{table} {alias} TABLESAMPLE SYSTEM ({percent}) REPEATABLE ({seed})",
)

ABILITIES = {
    "postgres": _POSTGRES,
    "redshift": replace(
        _POSTGRES,
        snapshot=("BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY",),
        setup="SET LOCAL extra_float_digits TO 2",
        set_seed="SET seed TO {fraction}",
        row_sample=None,
        block_sample=None,
    ),
    "mysql": Abilities(
        snapshot=(
            "SET TRANSACTION ISOLATION LEVEL REPEATABLE READ",
            "START TRANSACTION WITH CONSISTENT SNAPSHOT, READ ONLY",
        ),
        unavailable="definition has changed",
        random="RAND({seed})",
    ),
    "sqlite": Abilities(random="(random() / 18446744073709551616.0 + 0.5)"),  # see sqlite.py
    "duckdb": Abilities(
        snapshot=("BEGIN TRANSACTION READ ONLY",), failure_aborts=True, random="random()"
    ),
    "clickhouse": Abilities(random="randCanonical()"),
    "trino": _TRINO,
    "athena": _TRINO,
    "snowflake": Abilities(
        version="SELECT DATE_PART(epoch_microsecond, CURRENT_TIMESTAMP)",
        as_of="AT(TIMESTAMP => TO_TIMESTAMP_LTZ({}, 6))",
        unavailable="Time travel data is not available",
        random="UNIFORM(0::float, 1::float, RANDOM({seed}))",
        block_sample="{table} {as_of} {alias} TABLESAMPLE SYSTEM ({percent}) SEED ({seed})",
        least_blocks=0.1,
    ),
    "bigquery": Abilities(
        version="SELECT UNIX_MICROS(CURRENT_TIMESTAMP())",
        as_of="FOR SYSTEM_TIME AS OF TIMESTAMP_MICROS({})",
        block_sample="{table} {alias} {as_of} TABLESAMPLE SYSTEM ({percent} PERCENT)",
        least_blocks=0.1,
    ),
    "databricks": Abilities(version="DESCRIBE HISTORY {table} LIMIT 1", as_of="VERSION AS OF {}"),
    # Its snapshots are off unless an owner allows them, and its other levels block writers.
    "sqlserver": Abilities(
        random="(CHECKSUM(NEWID()) / 4294967296e0 + 0.5)",
        block_sample="{table} {alias} TABLESAMPLE SYSTEM ({percent} PERCENT) REPEATABLE ({seed})",
    ),
    "oracle": Abilities(
        snapshot=("SET TRANSACTION READ ONLY",),
        unavailable="ORA-01466",
        random="DBMS_RANDOM.VALUE",
        block_sample="{table} SAMPLE BLOCK ({percent}) SEED ({seed}) {alias}",
    ),
}
