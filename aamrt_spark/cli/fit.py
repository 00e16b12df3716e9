from typing import Any

import click

from aamrt_spark.cli.documents import check_writable, write_texts
from aamrt_spark.cli.files import MODEL_FILE, Input, input_options
from aamrt_spark.cli.messages import progress_printer, quiet_option
from aamrt_spark.cli.settings import given_settings, setting_options
from aamrt_spark.engines.files.location import Location
from aamrt_spark.estimator import fit_model
from aamrt_spark.settings import Settings
from aamrt_spark.sql import DIALECTS


@click.command()
@click.option("--out", metavar="DIR", required=True, help="Receives model.json and rules.sql.")
@click.option(
    "--dialect",
    type=click.Choice(DIALECTS, case_sensitive=False),
    default="spark",
    show_default=True,
    help="The dialect of rules.sql.",
)
@setting_options()
@input_options
@quiet_option
def command(data: Input, out: str, dialect: str, quiet: bool, **flags: Any) -> None:
    """Cluster a table, or predict its --target, and print the tree.

    INPUT is a CSV, JSON Lines, Parquet or ORC path or URI, or table:catalog.schema.name.
    """
    given = given_settings(flags)
    settings = Settings(**given)
    model_file, rules_file = Location(out).join(MODEL_FILE), Location(out).join("rules.sql")
    for output in (model_file, rules_file):
        data.refuse_overlap(output)
        check_writable(output)

    progress = progress_printer(quiet)
    progress(f"reading {data.location}")
    source = data.open()
    settings = Settings(**{"cache": source.caches_well, **given})
    model = fit_model(source.for_fit(settings), settings, progress)

    write_texts({model_file: model.to_json(), rules_file: model.to_sql(dialect) + "\n"})
    progress(f"wrote {model_file} and {rules_file}")
    click.echo(model)  # last, so that a closed pipe cannot cost the model
