"""`aamrt select`: variable selection."""

from typing import Any

import click

from aamrt_spark import select_variables
from aamrt_spark.cli.files import Input, input_options
from aamrt_spark.cli.messages import idle_quiet_option
from aamrt_spark.cli.settings import given_settings, setting_options
from aamrt_spark.evaluate.evaluation import LABEL_SETTINGS
from aamrt_spark.settings import Settings


@click.command()
@setting_options((*LABEL_SETTINGS, "target", "targets", "row_weights"))
@input_options
@idle_quiet_option
def command(data: Input, **flags: Any) -> None:
    """List the columns that carry more than noise, about the targets or else about clusters."""
    given = given_settings(flags)
    settings = Settings(**given)
    others = {name: value for name, value in given.items() if name not in ("target", "targets")}
    for name in select_variables(data.as_table(), settings.predicted, **others):
        click.echo(name)
