"""`aamrt label`: add each row's cluster or prediction to a table."""

from inspect import signature
from typing import Any

import click
import pyarrow as pa

from aamrt_spark.backends import backend_for
from aamrt_spark.cli.destination import PLACES, Destination, out_format_option, replace_option
from aamrt_spark.cli.files import Input, input_options, output_options, read_clusters, read_model
from aamrt_spark.cli.messages import progress_printer, quiet_option
from aamrt_spark.evaluate.unfamiliar import UnfamiliarValues
from aamrt_spark.io.location import warn
from aamrt_spark.model.errors import AamrtError
from aamrt_spark.model.tree import features_of
from aamrt_spark.sources.stored.database import DatabaseSource


@click.command()
@click.argument("model_path", metavar="MODEL")
@click.option("--out", metavar="PATH", required=True, help=f"Receives the table: {PLACES}.")
@out_format_option
@replace_option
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
    """Copy a table, adding each row's cluster or prediction.

    A log of events gives a row per entity, with its features.
    """
    output = Destination(out, out_format, overwrite, model_path, data)
    model = data.overriding(read_clusters(model_path) if as_clusters else read_model(model_path))
    given = {name: value for name, value in options.items() if value}
    if unused := [name for name in given if name not in signature(model.transform).parameters]:
        raise AamrtError(f"This kind of model has no use for --{unused[0]}. Leave it out.")

    progress = progress_printer(quiet)
    progress(f"reading {data.location}")
    source = data.open(output.place, model=model, progress=progress)
    if customers := data.events(source, model, is_labelled=True):
        progress(f"labelling as of {customers.as_of}")
        output.write(source, model.transform(customers, **given))
        progress(f"wrote {out}")
        if output.place.view:
            other = " `aamrt sql --form view` gives one for the current date."
            warn(f"{out} stays as of {customers.as_of}.{other if model._fit.events else ''}")
        return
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
    output.write(source, labelled, is_copy=True)
    progress(f"wrote {out}")
    try:
        for table in lazy_tables:
            unfamiliar.count(backend_for(table))
    except AamrtError as error:
        warn(f"{out} was written, but its values could not be checked. {error}")
    for message in unfamiliar.warnings():
        warn(message)
