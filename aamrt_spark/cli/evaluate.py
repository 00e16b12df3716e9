"""`aamrt evaluate`: validity indices for a model or a column of labels."""

from typing import Any

import click

from aamrt_spark import evaluate_labels
from aamrt_spark.cli.files import Input, input_options, read_model
from aamrt_spark.cli.messages import progress_printer, quiet_option
from aamrt_spark.cli.settings import given_settings, setting_options
from aamrt_spark.evaluate.evaluation import DEFAULT_RESAMPLES, LABEL_SETTINGS

truth_option = click.option("--truth", metavar="COLUMN", help="Known classes to compare with.")


@click.command()
@click.argument("model_paths", metavar="[MODEL]", nargs=-1)
@click.option("--labels", metavar="COLUMN", help="Evaluate this column's clusters, with no MODEL.")
@truth_option
@click.option(
    "--resamples",
    metavar="N",
    type=click.IntRange(0),
    default=DEFAULT_RESAMPLES,
    show_default=True,
    help="Refits that measure stability; 0 skips it.",
)
@setting_options(LABEL_SETTINGS)
@input_options
@quiet_option
def command(
    model_paths: tuple[str, ...],
    data: Input,
    *,
    labels: str | None,
    truth: str | None,
    resamples: int,
    quiet: bool,
    **flags: Any,
) -> None:
    """Measure the clusters of a model, or of a column of labels.

    A classification tree gets its accuracy, the baseline, and the rarer class's rate by leaf.
    The flags from --features to --seed go with --labels: a model has its own settings.
    """
    if len(model_paths) + (labels is not None) != 1:
        raise click.UsageError("Give either MODEL INPUT, or INPUT --labels COLUMN.")
    flagged = [name for name, value in flags.items() if value not in (None, ())]
    if model_paths and flagged:
        flag = flagged[0].replace("_", "-")
        raise click.UsageError(f"--{flag} goes with --labels: a model has its own settings.")
    model = data.overriding(read_model(model_paths[0])) if model_paths else None
    given = given_settings(flags)

    progress = progress_printer(quiet)
    progress(f"reading {data.location}")
    table = data.as_table(model)
    progress("evaluating")
    if model is not None:
        click.echo(model.evaluate(table, truth=truth, resamples=resamples))
    elif labels is not None:
        click.echo(evaluate_labels(table, labels, truth=truth, resamples=resamples, **given))
