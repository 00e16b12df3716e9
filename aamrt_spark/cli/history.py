"""`aamrt history`: follow the entities of a log through the segments."""

from datetime import date

import click
import pandas as pd

from aamrt_spark import Model
from aamrt_spark.cli.destination import PLACES, Destination, out_format_option, replace_option
from aamrt_spark.cli.files import Input, input_options, read_clusters
from aamrt_spark.cli.logs import DAY
from aamrt_spark.cli.messages import progress_printer, quiet_option
from aamrt_spark.io.location import warn
from aamrt_spark.model.errors import AamrtError
from aamrt_spark.model.events import AS_OF
from aamrt_spark.report.words import plain, text_table
from aamrt_spark.sql.options import LABELS


@click.command()
@click.argument("model_path", metavar="MODEL")
@click.option(
    "--every", type=click.Choice(("week", "month", "quarter")), default="month", show_default=True
)
@click.option("--since", type=DAY, help="Leave out periods that end before this day.")
@click.option("--out", metavar="PATH", help=f"Receives a row per entity and period: {PLACES}.")
@out_format_option
@replace_option
@click.option("--labels", type=click.Choice(LABELS), default="ids", help="How PATH shows clusters.")
@input_options
@quiet_option
def command(
    model_path: str,
    data: Input,
    *,
    every: str,
    since: date | None,
    out: str | None,
    out_format: str | None,
    overwrite: bool,
    labels: str,
    quiet: bool,
) -> None:
    """Print each cluster's size at the end of each period of a log."""
    output = None if out is None else Destination(out, out_format, overwrite, model_path, data)
    model, progress = data.overriding(read_clusters(model_path)), progress_printer(quiet)
    progress(f"reading {data.location}")
    source = data.open(*([output.place] if output else []), model=model, progress=progress)
    if not (customers := data.events(source, model, is_labelled=True)):
        raise AamrtError(
            "A history is made from a log of events. If INPUT is one, name its columns with "
            "--entity, --time and --amount."
        )
    progress(f"counting each {every} up to {customers.as_of}")
    sizes = model._sizes_over_time(customers, every, since)
    if output:
        output.write(source, model.history(customers, every, since=since, labels=labels))
        progress(f"wrote {out}")
        if output.place.view:
            warn(f"{out} stays at these periods. To add later ones, write it again.")
    click.echo(_text(sizes, model))


def _text(sizes: pd.DataFrame, model: Model) -> str:
    rows = [
        [f"{day:%Y-%m-%d}", *(f"{n:,}" for n in (*counts, sum(counts)))]
        for day, *counts in sizes.itertuples()
    ]
    key = (f"{cluster}: {plain(name)}" for cluster, name in model._fit.named.items())
    return "\n".join([text_table([AS_OF, *map(str, sizes.columns), "all"], rows), "", *key])
