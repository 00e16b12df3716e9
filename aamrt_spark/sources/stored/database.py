"""A table in a database as INPUT. It has its types already, and its rows stay where they are."""

from contextlib import AbstractContextManager, nullcontext
from typing import Any

from aamrt_spark.backends.database import DatabaseTable, database_table
from aamrt_spark.io.location import Location
from aamrt_spark.model.errors import AamrtError
from aamrt_spark.model.features import Feature
from aamrt_spark.model.fit import Fit
from aamrt_spark.model.reading import Reading
from aamrt_spark.settings import Settings


class DatabaseSource:
    """What the commands use of a `Source`."""

    reading = Reading()

    def __init__(self, location: Location, name: str) -> None:
        self.stored = database_table(location.text, name)
        self.names = self.stored.columns

    def for_fit(self, settings: Settings, with_others: bool = False) -> DatabaseTable:
        return self.stored

    def for_model(self, fit: Fit, *more: Feature, with_others: bool = False) -> DatabaseTable:
        return self.stored

    def kept(self, table: DatabaseTable, wanted: bool | None) -> AbstractContextManager[Any]:
        return nullcontext(table)

    def write(
        self,
        table: DatabaseTable,
        out: Location,
        format: str | None,
        overwrite: bool,
        is_copy: bool = True,
    ) -> None:
        check_output(out, format)
        if out.view:
            table.create_view(out.view, overwrite)
        elif out.table:
            table.create_table(out.table, overwrite)


def check_output(out: Location, format: str | None) -> None:
    if not (out.view or out.table):
        raise AamrtError(
            f"A table in a database is labelled there, and not copied to {out}. "
            "Give --out view:NAME or --out table:NAME."
        )
    if format:
        raise AamrtError("--out-format is for a file. Leave it out.")
