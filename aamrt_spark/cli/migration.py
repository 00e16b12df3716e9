"""`aamrt migration`: who moved between clusters, in a log or between two tables."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from datetime import date, timedelta
from typing import Any

import click
import pandas as pd

from aamrt_spark import Model
from aamrt_spark.cli.clusters import cluster_of
from aamrt_spark.cli.destination import PLACES, Destination
from aamrt_spark.cli.files import (
    AnySource,
    Input,
    input_options,
    read_clusters,
    table_of,
    write_text,
)
from aamrt_spark.cli.logs import DAY
from aamrt_spark.cli.messages import progress_printer, quiet_option
from aamrt_spark.cli.replacing import check_csv_out
from aamrt_spark.io.location import Location
from aamrt_spark.model.errors import AamrtError
from aamrt_spark.report.sheets import migration_csv
from aamrt_spark.report.words import plain, text_table

_DAYS_APART = 30


@click.command()
@click.argument("model_path", metavar="MODEL")
@click.option(
    "--before", "--from", type=DAY, help=f"By default, {_DAYS_APART} days before --after."
)
@click.option("--after", "--to", type=DAY, help="By default, the log's last day.")
@click.option("--on", metavar="KEY", help="The column that matches the rows of two tables.")
@click.option("--value", metavar="COLUMN", help="Give its totals in place of counts.")
@click.option("--out", metavar="FILE", help="A .csv file that receives the table too.")
@click.option("--movers", metavar="PATH", help=f"Receives who moved: {PLACES}.")
@click.option("--left", metavar="ID|NAME", help="Only the movers that left this cluster.")
@click.option("--joined", metavar="ID|NAME", help="Only the movers that joined this one.")
@click.option("--overwrite", is_flag=True, help="Replace what is at FILE and PATH.")
@input_options
@click.argument("later", metavar="[AFTER]", required=False)
@quiet_option
def command(
    model_path: str,
    data: Input,
    later: str | None,
    *,
    before: date | None,
    after: date | None,
    on: str | None,
    value: str | None,
    out: str | None,
    movers: str | None,
    left: str | None,
    joined: str | None,
    overwrite: bool,
    quiet: bool,
) -> None:
    """Count the moves between clusters: between two days of a log, or from INPUT to AFTER.

    In a database, INPUT is its URL with --table, and AFTER is the name of the later table.
    """
    if not (later or on is None):
        raise click.UsageError("--on matches the rows of two tables. Give AFTER too.")
    if later and (before or after):
        raise click.UsageError("--before and --after are days of one log. Leave out AFTER.")
    if not movers and (left, joined) != (None, None):
        raise click.UsageError("--left and --joined choose who goes to --movers PATH. Give one.")
    inputs = [data, _other(data, later)] if later else [data]
    with _naming_movers():
        output = Destination(movers, None, overwrite, model_path, *inputs) if movers else None
    if out is not None:
        for each in inputs:
            each.refuse_overlap(Location(out))
        if output and output.place.overlaps(Location(out)):
            raise AamrtError(f"--out and --movers are both {out}. Give each its own.")
        check_csv_out(out, "a migration table", overwrite)
    model, progress = data.overriding(read_clusters(model_path)), progress_printer(quiet)
    old, new = (None if c is None else cluster_of(c, model._fit.named) for c in (left, joined))

    progress(f"reading {data.location}")
    # One engine reads both tables.
    places = [each.location for each in inputs] + ([output.place] if output else [])
    sources = [each.open(*places, model=model, progress=progress) for each in inputs]
    first: Any
    last: Any
    if later:
        first, last = (data.events(s, model, is_labelled=True) or table_of(s) for s in sources)
        ends = [each.table or each.location for each in inputs]
    else:
        first, last = _on_two_days(data, sources[0], model, before, after)
        ends = [first.as_of, last.as_of]
    progress("counting the moves")
    table = model.migration(first, last, on=on, value=value)
    if output:
        moved = model.movers(first, last, on, left=old, joined=new)
        with _naming_movers():
            output.write(sources[0], moved)
        progress(f"wrote {movers}")
    if out is not None:
        write_text(out, migration_csv(table, model._fit))
    counted = f"Totals of {plain(value)}" if value else "Counts"
    click.echo(f"{counted} by cluster, from {ends[0]} (down) to {ends[1]} (across).")
    if value:
        click.echo("Each is the later value, but for those who are gone.")
    click.echo(f"\n{_text(table, model)}")


def _text(table: pd.DataFrame, model: Model) -> str:
    names: dict[Any, str] = {
        cluster: f"{cluster}: {plain(name)}" for cluster, name in model._fit.named.items()
    }
    table = table.assign(all=table.sum(axis="columns"))
    lines = [*table.itertuples(), ("all", *table.sum())]
    digits = 2 if (table % 1).any(axis=None) else 0
    rows = [[names.get(c, c), *(f"{x:,.{digits}f}" for x in figures)] for c, *figures in lines]
    return text_table(["", *map(str, table.columns)], rows)


def _other(data: Input, text: str) -> Input:
    place = Location(text)
    if place.is_database:
        raise AamrtError(
            "AFTER cannot be a URL. For two tables of one database, give its URL as INPUT, the "
            "earlier one as --table, and the later one's name as AFTER."
        )
    return replace(data, table=place.table or text) if data.table else replace(data, location=place)


def _on_two_days(
    data: Input, source: AnySource, model: Model, before: date | None, after: date | None
) -> list[Any]:
    if not (customers := data.events(source, model, is_labelled=True)):
        raise AamrtError(
            "Give a later table as AFTER, with --on KEY. Or if INPUT is a log of events, name its "
            "columns with --entity, --time and --amount."
        )
    last = customers.at(after) if after else customers
    before = before or last.as_of - timedelta(_DAYS_APART)
    if before >= last.as_of:
        raise AamrtError(f"--before is {before}. Give a day before {last.as_of}, that of --after.")
    return [customers.at(before), last]


@contextmanager
def _naming_movers() -> Iterator[None]:
    """Messages about writing a table name the flag that other commands have for it."""
    try:
        yield
    except AamrtError as error:
        raise AamrtError(
            str(error).replace("--out ", "--movers ").replace("--out.", "--movers.")
        ) from error
