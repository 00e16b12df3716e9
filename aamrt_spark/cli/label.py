"""`aamrt label`: add each row's cluster or prediction to a table."""

from inspect import signature
from typing import Any

import click
import pyarrow as pa

from aamrt_spark.backends import backend_for
from aamrt_spark.cli.files import (
    Input,
    input_options,
    model_location,
    output_options,
    read_clusters,
    read_model,
)
from aamrt_spark.cli.messages import progress_printer, quiet_option
from aamrt_spark.evaluate.unfamiliar import UnfamiliarValues
from aamrt_spark.io.location import FORMATS, Location, warn
from aamrt_spark.io.writing.atomic import check_replaceable
from aamrt_spark.model.errors import AamrtError
from aamrt_spark.model.tree import features_of
from aamrt_spark.sources.stored.database import DatabaseSource, check_output


@click.command()
@click.argument("model_path", metavar="MODEL")
@click.option(
    "--out",
    metavar="PATH",
    required=True,
    help="A path, a URI or table:NAME; in a database, view:NAME or table:NAME.",
)
@click.option(
    "--out-format", type=click.Choice(FORMATS), help="By default from PATH's name, or Parquet."
)
@click.option("--overwrite", is_flag=True, help="Replace what is at PATH.")
@output_options
@input_options
@quiet_option
def command(
    model_path: str,
    data: Input,
    *,
    out: str,
    out_format: str | None,
    overwrite: bool,
    as_clusters: bool,
    quiet: bool,
    **options: Any,
) -> None:
    """Copy a table, adding each row's cluster or prediction."""
    output = Location(out)
    data.refuse_overlap(output)
    if output.overlaps(model_location(model_path)):
        raise AamrtError(f"Writing {out} would replace the model. Choose another --out.")
    if data.table:
        check_output(output, out_format)
    elif output.view is not None:
        raise AamrtError(
            f"{out} needs a database's URL as INPUT, and --table. For the SQL of a view, use "
            "`aamrt sql --form view`."
        )
    elif output.path is not None:
        check_replaceable(output.path, overwrite)
    model = data.overriding(read_clusters(model_path) if as_clusters else read_model(model_path))
    given = {name: value for name, value in options.items() if value}
    if unused := [name for name in given if name not in signature(model.transform).parameters]:
        raise AamrtError(f"This kind of model has no use for --{unused[0]}. Leave it out.")

    progress = progress_printer(quiet)
    progress(f"reading {data.location}")
    source = data.open(output, model=model, progress=progress)
    features, unfamiliar = features_of(model._fit.trees), UnfamiliarValues(model._fit)
    lazy_tables = []

    def transform(table: Any) -> Any:
        extended = model.transform(table, **given)
        if isinstance(table, pa.Table):  # a chunk, which is not kept
            unfamiliar.count(backend_for(table))
        else:
            lazy_tables.append(table)
        return extended

    if isinstance(source, DatabaseSource):
        labelled = model.transform(source.stored, **given)
        # Before the writing, so that an error means that nothing has changed.
        unfamiliar.count(backend_for(source.stored))
    else:  # only the warnings read the weights, so a fault in those stops nothing
        labelled = source.labelled(features, transform, [*filter(None, [unfamiliar.weights])])
    progress("labelling")
    source.write(labelled, output, out_format, overwrite)
    progress(f"wrote {out}")
    try:
        for table in lazy_tables:
            unfamiliar.count(backend_for(table))
    except AamrtError as error:
        warn(f"{out} was written, but its values could not be checked. {error}")
    for message in unfamiliar.warnings():
        warn(message)
