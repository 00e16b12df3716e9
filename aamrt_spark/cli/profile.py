"""`aamrt profile`: each cluster's figures, printed or as CSV or a workbook."""

from typing import Any

import click

from aamrt_spark.cli.files import Input, input_options, read_clusters, write_text
from aamrt_spark.cli.messages import progress_printer, quiet_option
from aamrt_spark.cli.replacing import check_out, overwrite_option
from aamrt_spark.cli.settings import given_settings, setting_options, split_names
from aamrt_spark.io.location import Location
from aamrt_spark.model.errors import AamrtError
from aamrt_spark.report.sheets import is_workbook, profile_csv
from aamrt_spark.report.words import rounded


@click.command()
@click.argument("model_path", metavar="MODEL")
@click.option(
    "--out", metavar="FILE", help="A .csv or .xlsx file. Without it, the profile is printed."
)
@overwrite_option
@click.option("--columns", metavar="A,B", multiple=True, help="By default, all but ids and text.")
@setting_options(["values"])
@input_options
@quiet_option
def command(
    model_path: str,
    data: Input,
    *,
    out: str | None,
    overwrite: bool,
    columns: tuple[str, ...],
    quiet: bool,
    **flags: Any,
) -> None:
    """Give each cluster's totals, averages and shares in a table's columns."""
    place = None if out is None else Location(out)
    if place:
        data.refuse_overlap(place)
        if is_workbook(str(out)) and place.path is None:
            raise AamrtError(
                f"A workbook cannot go to {out}. Write it to a local path, or use .csv."
            )
        check_out(place.text, "a profile", overwrite)
    model, progress = data.overriding(read_clusters(model_path)), progress_printer(quiet)
    progress(f"profiling {data.location}")
    table = data.as_table(model)
    names, values = split_names(columns) or None, given_settings(flags).get("values")
    if place is None:
        click.echo(model.profile(table, names, values=values).to_string(float_format=rounded))
        return
    if place.path is None:
        write_text(str(out), profile_csv(model._profile(table, names, values), model._fit))
    else:
        model.save_profile(table, place.path, names, values=values)
    progress(f"wrote {out}")
