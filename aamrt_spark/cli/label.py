from functools import partial

import click

from aamrt_spark.cli.files import Input, input_options, model_location, read_model
from aamrt_spark.cli.messages import progress_printer, quiet_option
from aamrt_spark.engines.files.location import FORMATS, Location
from aamrt_spark.engines.files.staging import check_replaceable
from aamrt_spark.model.errors import AamrtError


@click.command()
@click.argument("model_path", metavar="MODEL")
@click.option("--out", metavar="PATH", required=True, help="A path, a URI or table:NAME.")
@click.option(
    "--out-format", type=click.Choice(FORMATS), help="By default from PATH's name, or Parquet."
)
@click.option("--overwrite", is_flag=True, help="Replace what is at PATH.")
@click.option("--column", default="cluster", show_default=True, help="The new column's name.")
@click.option(
    "--labels",
    type=click.Choice(["ids", "names"]),
    default="ids",
    show_default=True,
    help="How clusters appear.",
)
@input_options
@quiet_option
def command(
    model_path: str,
    data: Input,
    *,
    out: str,
    out_format: str | None,
    overwrite: bool,
    column: str,
    labels: str,
    quiet: bool,
) -> None:
    """Copy a table, adding each row's cluster."""
    output = Location(out)
    data.refuse_overlap(output)
    if output.overlaps(model_location(model_path)):
        raise AamrtError(f"Writing {out} would replace the model. Choose another --out.")
    if output.path is not None:
        check_replaceable(output.path, overwrite)
    model = read_model(model_path)

    progress = progress_printer(quiet)
    progress(f"reading {data.location}")
    source = data.open(output)
    transform = partial(model.transform, column=column, labels=labels)
    labelled = source.labelled(model._fit.tree.features, transform, column)
    progress("labelling")
    source.write(labelled, output, out_format, overwrite)
    progress(f"wrote {out}")
