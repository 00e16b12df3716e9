"""`aamrt drift`: check a table for drift from a model's training data."""

import click

from aamrt_spark.cli.files import Input, input_options, read_clusters
from aamrt_spark.cli.messages import idle_quiet_option
from aamrt_spark.evaluate.drift import DEFAULT_TOLERANCE
from aamrt_spark.report.text import drift_text

DRIFTED = 3  # 1 is an error, and 2 a malformed command


@click.command()
@click.argument("model_path", metavar="MODEL")
@click.option(
    "--tolerance",
    metavar="X",
    type=click.FloatRange(0),
    default=DEFAULT_TOLERANCE,
    show_default=True,
    help="The change that is allowed, as a share of the fitted figure.",
)
@input_options
@idle_quiet_option
def command(model_path: str, data: Input, tolerance: float) -> None:
    """Compare a table with the one that was fitted. Exits with status 3 if it has drifted."""
    model = data.overriding(read_clusters(model_path))
    table = model.drift(data.as_table(model), tolerance=tolerance)
    click.echo(drift_text(table))
    if table["drifted"].any():
        raise SystemExit(DRIFTED)
