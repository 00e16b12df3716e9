"""`aamrt report`: write a model's HTML report."""

from typing import Any

import click

from aamrt_spark.cli.files import (
    Input,
    input_options,
    model_location,
    read_clusters,
    read_model,
    write_text,
)
from aamrt_spark.cli.messages import progress_printer, quiet_option
from aamrt_spark.cli.replacing import check_out, overwrite_option
from aamrt_spark.cli.settings import given_settings, setting_options
from aamrt_spark.evaluate.report_data import MAX_EXAMPLES
from aamrt_spark.io.location import Location
from aamrt_spark.model.errors import AamrtError

examples_option = click.option(
    "--examples",
    metavar="N",
    type=click.IntRange(0, MAX_EXAMPLES),
    default=0,
    help="Put N raw rows of each segment in the report.",
)


@click.command()
@click.argument("model_path", metavar="MODEL")
@click.option("--out", metavar="FILE", required=True, help="Receives the HTML.")
@overwrite_option
@examples_option
@setting_options(["values"])
@input_options
@quiet_option
def command(
    model_path: str,
    data: Input,
    *,
    out: str,
    overwrite: bool,
    examples: int,
    quiet: bool,
    **flags: Any,
) -> None:
    """Write the report, with the figures of INPUT."""
    data.refuse_overlap(Location(out))
    if Location(out).overlaps(model_location(model_path)):
        raise AamrtError(f"Writing {out} would replace the model. Choose another --out.")
    check_out(out, "a report as aamrt wrote it", overwrite, read_model(model_path))
    model, progress = data.overriding(read_clusters(model_path)), progress_printer(quiet)
    progress(f"profiling {data.location}")
    table = data.as_table(model)
    write_text(
        out, model.to_html(table, examples=examples, values=given_settings(flags).get("values"))
    )
    progress(f"wrote {out}")
