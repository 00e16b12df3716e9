"""The `aamrt` command. Results go to standard output, progress and warnings to standard error."""

import sys
from collections.abc import Sequence

import click

from aamrt_spark.cli import (
    compare,
    drift,
    edit,
    evaluate,
    fit,
    label,
    name,
    profile,
    prune,
    report,
    segment,
    select,
    show,
    sql,
)
from aamrt_spark.cli.messages import ExplainingGroup

COMMANDS = (
    segment,
    fit,
    label,
    sql,
    show,
    edit,
    prune,
    name,
    report,
    profile,
    drift,
    evaluate,
    compare,
    select,
)


@click.group(cls=ExplainingGroup, context_settings={"help_option_names": ["-h", "--help"]})
def aamrt() -> None:
    """Cluster a table with a small decision tree, and take the tree away as SQL."""


for module in COMMANDS:
    aamrt.add_command(module.command, module.__name__.rpartition(".")[2])


def main(arguments: Sequence[str] | None = None) -> None:
    try:
        aamrt(arguments, prog_name="aamrt")
    except SystemExit as end:
        if end.code:  # a notebook or job runner may take even sys.exit(0) for a failure
            raise


def run_job(command: str) -> None:
    """What spark-submit runs: a command with this process's arguments, always on Spark."""
    main([command, *sys.argv[1:], "--engine", "spark"])
