"""`aamrt fit`: fit a model, and write it with its SQL and report."""

from contextlib import ExitStack
from typing import Any

import click

from aamrt_spark import Model
from aamrt_spark.api.fitting import fit_model
from aamrt_spark.backends import backend_for
from aamrt_spark.cli.files import Input, input_options, read_clusters
from aamrt_spark.cli.messages import progress_printer, quiet_option
from aamrt_spark.cli.outputs import Outputs, dialect_option, out_option
from aamrt_spark.cli.replacing import overwrite_option
from aamrt_spark.cli.report import examples_option
from aamrt_spark.cli.settings import given_settings, setting_options
from aamrt_spark.evaluate.riding import Rider
from aamrt_spark.model.errors import AamrtError
from aamrt_spark.settings import Settings

_KINDS = ("targets", "target", "explain")
_INPUT_HELP = (
    "INPUT is a CSV, JSON Lines, Parquet, ORC or Excel path or URI, table:catalog.schema.name, or "
    "a database's URL, such as postgresql://host/shop, with --table. For a log such as "
    "orders, give --entity, --time and --amount."
)


def fit_command(defaults: Settings, summary: str) -> click.Command:
    @click.command(help=f"{summary}\n\n{_INPUT_HELP}")
    @out_option
    @overwrite_option
    @dialect_option
    @click.option("--previous", metavar="MODEL", help="The model to follow on from; see --refit.")
    @examples_option
    @setting_options(defaults=defaults)
    @input_options
    @quiet_option
    def command(
        data: Input,
        *,
        out: str,
        overwrite: bool,
        dialect: str | None,
        previous: str | None,
        examples: int,
        quiet: bool,
        **flags: Any,
    ) -> None:
        given = given_settings(flags)
        if defaults.prepare and (kinds := [name for name in _KINDS if given.get(name)]):
            raise AamrtError(f"--{kinds[0]} is for a tree that predicts. Use `aamrt fit`.")
        own = {
            name: value
            for name, value in vars(defaults).items()
            if value != getattr(Settings, name)
        }
        settings = Settings(**own | given)
        if examples and settings.predicts:
            raise AamrtError("--examples is for clustering alone. Leave it out.")
        earlier = None if previous is None else read_clusters(previous)
        outputs = Outputs(
            out, data, dialect=dialect, examples=examples, overwrite=overwrite, earlier=earlier,
            displayed=settings.display_names or (),
        )  # fmt: skip
        _fit(data, settings, earlier and data.overriding(earlier), outputs, quiet)

    for option in command.params if defaults.prepare else ():
        _show_for_segments(option)
    return command


def _show_for_segments(option: Any) -> None:
    """Help offers nothing that `segment` refuses. The flags stay, for the advice that they get."""
    option.hidden = option.name in (*_KINDS, "criterion", "n_leaves", "learning_rate")
    if option.name == "ensemble":
        option.metavar = "forest"


def _fit(
    data: Input, settings: Settings, earlier: Model | None, outputs: Outputs, quiet: bool
) -> None:
    progress = progress_printer(quiet)
    progress(f"reading {data.location}")
    source = data.open(model=earlier, progress=progress)
    with ExitStack() as stack:  # the fit and its report share one cache
        table: Any = data.events(source, earlier)
        if table:
            stack.enter_context(table.kept(settings.cache))
        else:
            typed = source.for_fit(settings, with_others=settings.clusters)
            table = backend_for(stack.enter_context(source.kept(typed, settings.cache)))
        rider = Rider()
        model = fit_model(table, settings, progress, earlier, rider)
        outputs.write(model, source, table, progress, rider)


command = fit_command(Settings(), "Cluster a table, or predict its --target, and print the tree.")
