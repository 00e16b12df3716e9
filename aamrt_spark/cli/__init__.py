"""The `aamrt` command. Results go to standard output, progress and warnings to standard error."""

import atexit
import gc
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

import click

from aamrt_spark.cli import (
    compare,
    drift,
    edit,
    evaluate,
    fit,
    history,
    label,
    lift,
    migration,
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

_OBJECTS_A_COLLECTION = 200_000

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
    lift,
    history,
    migration,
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


@contextmanager
def _few_collections() -> Iterator[None]:
    """Libraries create most of a command's objects as they load, and few of those become garbage.

    Looking through them again and again, and once more at exit, is much of a short command's time.
    """
    thresholds = gc.get_threshold()
    gc.set_threshold(_OBJECTS_A_COLLECTION, *thresholds[1:])
    atexit.register(gc.freeze)
    try:
        yield
    finally:
        gc.set_threshold(*thresholds)


def main(arguments: Sequence[str] | None = None) -> None:
    try:
        with _few_collections():
            aamrt(arguments, prog_name="aamrt")
    except SystemExit as end:
        if end.code:  # a notebook or job runner may take even sys.exit(0) for a failure
            raise


def run_job(command: str) -> None:
    """What spark-submit runs: a command with this process's arguments, always on Spark."""
    main([command, *sys.argv[1:], "--engine", "spark"])
