"""`aamrt contrast`: the columns in which two clusters differ."""

import click

from aamrt_spark.cli.clusters import cluster_of, clusters_of
from aamrt_spark.cli.files import Input, input_options, read_clusters, write_text
from aamrt_spark.cli.messages import idle_quiet_option
from aamrt_spark.cli.replacing import check_csv_out, overwrite_option
from aamrt_spark.cli.settings import split_names
from aamrt_spark.evaluate.contrast import two_clusters
from aamrt_spark.io.location import Location
from aamrt_spark.model.clusters import ids_and_names
from aamrt_spark.report.contrasts import contrast_csv, contrast_text


@click.command()
@click.argument("model_path", metavar="MODEL")
@click.option("--columns", metavar="A,B", multiple=True, help="By default, all but ids and text.")
@click.option("--out", metavar="FILE", help="A .csv file that receives every column's figures.")
@overwrite_option
@input_options
@click.argument("given", metavar="A B", nargs=-1)
@idle_quiet_option
def command(
    model_path: str,
    data: Input,
    given: tuple[str, ...],
    *,
    columns: tuple[str, ...],
    out: str | None,
    overwrite: bool,
) -> None:
    """Show how two clusters differ, the largest difference first.

    A and B are their ids or names.
    """
    if out is not None:
        data.refuse_overlap(Location(out))
        check_csv_out(out, "a contrast", overwrite)
    model = data.overriding(read_clusters(model_path))
    named = model._fit.named
    clusters = (
        clusters_of(*given, named) if len(given) == 1 else [cluster_of(c, named) for c in given]
    )
    if len(clusters) != 2:
        raise click.UsageError(f"Give two clusters after INPUT. {ids_and_names(named)}")
    a, b = two_clusters(model._fit, *clusters)
    contrast = model._contrast(a, b, data.as_table(model), split_names(columns) or None)
    if out is not None:
        write_text(out, contrast_csv(contrast))
    click.echo(contrast_text(contrast))
