"""`aamrt lift`: rank a model's clusters by its outcome."""

import click

from aamrt_spark.cli.files import Input, optional_input_options, read_clusters, write_text
from aamrt_spark.cli.messages import idle_quiet_option
from aamrt_spark.cli.replacing import check_csv_out, overwrite_option
from aamrt_spark.io.location import Location
from aamrt_spark.model.errors import AamrtError
from aamrt_spark.report.sheets import gains_csv
from aamrt_spark.report.text import gains_text


@click.command()
@click.argument("model_path", metavar="MODEL")
@click.option("--of", metavar="CLASS", help="The class of the outcome whose rate is given.")
@click.option("--out", metavar="FILE", help="A .csv file that receives the table too.")
@overwrite_option
@optional_input_options
@idle_quiet_option
def command(
    model_path: str, data: Input | None, of: str | None, out: str | None, overwrite: bool
) -> None:
    """Rank the clusters by the outcome: the model's own figures, or those of INPUT."""
    if out is not None:
        if data:
            data.refuse_overlap(Location(out))
        check_csv_out(out, "a gains table", overwrite)
    model = read_clusters(model_path)
    if model.outcome is None:
        raise AamrtError(f"{model_path} has no outcome. Fit a model with --outcome COLUMN.")
    model = data.overriding(model) if data else model
    gains = model._gains(data and data.as_table(model), of)
    if out is not None:
        write_text(out, gains_csv(gains))
    click.echo(gains_text(gains))
