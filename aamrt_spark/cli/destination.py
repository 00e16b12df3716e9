"""Where a command writes a table: a file, a table of Spark's, or a view or table in a database."""

from typing import Any

import click

from aamrt_spark.cli.files import AnySource, Input, model_location
from aamrt_spark.io.location import FORMATS, Location
from aamrt_spark.io.writing.atomic import check_replaceable
from aamrt_spark.model.errors import AamrtError
from aamrt_spark.sources.stored.database import check_output

PLACES = "a path, a URI or table:NAME; in a database, view:NAME or table:NAME"

out_format_option = click.option(
    "--out-format", type=click.Choice(FORMATS), help="By default from PATH's name, or Parquet."
)
replace_option = click.option("--overwrite", is_flag=True, help="Replace what is at PATH.")


class Destination:
    """It is checked before any work is done."""

    def __init__(
        self, out: str, format: str | None, overwrite: bool, model_path: str, *inputs: Input
    ) -> None:
        self.place, self._format, self._overwrite = Location(out), format, overwrite
        for data in inputs:
            data.refuse_overlap(self.place)
        if self.place.overlaps(model_location(model_path)):
            raise AamrtError(f"Writing {out} would replace the model. Choose another --out.")
        if inputs[0].table:
            check_output(self.place, format)
        elif self.place.view is not None:
            raise AamrtError(
                f"{out} needs a database's URL as INPUT, and --table. For the SQL of a view, use "
                "`aamrt sql --form view`."
            )
        elif self.place.path is not None:
            check_replaceable(self.place.path, overwrite)

    def write(self, source: AnySource, table: Any, *, is_copy: bool = False) -> None:
        source.write(table, self.place, self._format, self._overwrite, is_copy)
