"""A command's --out replaces what that command could make again, and others only if told to."""

import re
import zipfile
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Literal

import click

from aamrt_spark.api.folder import AnyModel, Folder
from aamrt_spark.io.documents import check_writable, text_at
from aamrt_spark.io.documents.remote import remote_head, remote_size
from aamrt_spark.io.location import Location
from aamrt_spark.io.session import spark_session
from aamrt_spark.model.errors import AamrtError
from aamrt_spark.report.stamp import is_unchanged_report

Kind = Literal[
    "SQL",
    "a report as aamrt wrote it",
    "a profile",
    "a gains table",
    "a migration table",
    "a contrast",
]

_HEAD = 4096
_BEGINNINGS: dict[Kind, str] = {
    "SQL": r"(CASE|SELECT|CREATE|ALTER|UPDATE|WITH|DROP)\s|-- |/\*|\{\{|version: 2\s+models:"
    r"|[^,;\t\n]* (<=|>|=|<>|IS|IN|NOT) |(\d+|TRUE|FALSE)\s*\Z",
    "a profile": r"column,statistic,",
    "a gains table": r"cluster,name,rows,share,rate,",
    "a migration table": r"before,name,",
    "a contrast": r"column,figure,",
}

overwrite_option = click.option(
    "--overwrite", is_flag=True, help="Replace edits, given names and files of other kinds too."
)


def refuse_losing(work: Sequence[str], advice: str = "") -> None:
    if work:
        remedy = "Choose another place with --out, or pass --overwrite to replace what is there."
        raise AamrtError(" ".join([*work, *filter(None, [advice]), remedy]))


def check_out(out: str, kind: Kind, overwrite: bool, model: AnyModel | None = None) -> None:
    """A file of a fit's folder must also be made from the `model` there."""
    place = Location(out)
    check_writable(place)
    if overwrite:
        return
    if not _is_free(place, kind):
        refuse_losing([f"{place} already exists, and does not look like {kind}."])
    if model and (folder := Folder.around(place)):
        if not folder.saved.holds(model):
            refuse_losing([f"{place} belongs to another model, {folder.saved.place}."])
        refuse_losing([*folder.rules_work()] if kind == "SQL" else [])


def check_csv_out(out: str, kind: Kind, overwrite: bool) -> None:
    if not out.lower().endswith(".csv"):
        raise AamrtError(f"Cannot write {kind} to {out}. End the name with .csv.")
    check_out(out, kind, overwrite)


def _is_free(place: Location, kind: Kind) -> bool:
    path = place.path
    if kind == "a report as aamrt wrote it":
        return (text := text_at(place)) is None or is_unchanged_report(text)
    if kind == "SQL" and place.text.lower().endswith(".sql"):
        return True
    if path is None:
        spark = spark_session()
        return not remote_size(spark, place) or _begins_as(kind, remote_head(spark, place, _HEAD))
    if not path.is_file() or path.stat().st_size == 0:
        return True
    if kind == "a profile" and _has_profile_sheet(path):
        return True
    with path.open(encoding="utf-8", errors="replace") as file:
        return _begins_as(kind, file.read(_HEAD))


def _begins_as(kind: Kind, head: str) -> bool:
    return bool(re.match(_BEGINNINGS[kind], head.lstrip("\ufeff \n")))


def _has_profile_sheet(path: Path) -> bool:
    with (
        suppress(zipfile.BadZipFile, KeyError),
        zipfile.ZipFile(path) as workbook,
        workbook.open("xl/workbook.xml") as sheets,
    ):
        return b'name="Profile"' in sheets.read(_HEAD)
    return False
