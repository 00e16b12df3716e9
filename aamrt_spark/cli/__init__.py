"""The `aamrt` command. Results go to standard output, progress and warnings to standard error."""

import atexit
import gc
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from itertools import chain
from types import ModuleType

import click

from aamrt_spark.cli import (
    compare,
    contrast,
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
    why,
)
from aamrt_spark.cli.messages import ExplainingGroup

_OBJECTS_A_COLLECTION = 200_000

COMMANDS = {
    "Make segments and use them": (segment, label, sql),
    "Understand them": (show, why, contrast, profile, lift, report),
    "Change them": (name, edit, prune),
    "Follow them over time": (migration, history, drift),
    "Other trees, and measures of quality": (fit, select, evaluate, compare),
}


class _ByJob(ExplainingGroup):
    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        width = max(map(len, self.commands))
        for title, modules in COMMANDS.items():
            with formatter.section(title):
                formatter.write_dl(
                    [(_name(m).ljust(width), m.command.get_short_help_str(200)) for m in modules]
                )


def _name(module: ModuleType) -> str:
    return module.__name__.rpartition(".")[2]


@click.group(cls=_ByJob, context_settings={"help_option_names": ["-h", "--help"]})
def aamrt() -> None:
    """Segment a table with a small decision tree, and take the tree away as SQL.

    Start with `aamrt segment customers.csv --out segments`. That folder is then the MODEL of the
    other commands.
    """


for module in chain(*COMMANDS.values()):
    aamrt.add_command(module.command, _name(module))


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
