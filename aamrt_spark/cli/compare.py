"""`aamrt compare`: compare a model with other clustering methods."""

import click

from aamrt_spark.cli.evaluate import truth_option
from aamrt_spark.cli.files import Input, input_options, read_clusters
from aamrt_spark.cli.messages import progress_printer, quiet_option


@click.command()
@click.argument("model_path", metavar="MODEL")
@truth_option
@input_options
@quiet_option
def command(model_path: str, data: Input, truth: str | None, quiet: bool) -> None:
    """Set a model beside k-means and other methods, on a sample."""
    model = data.overriding(read_clusters(model_path))

    progress = progress_printer(quiet)
    progress(f"reading {data.location}")
    table = data.as_table(model)
    progress("comparing")
    click.echo(model.compare(table, truth=truth))
