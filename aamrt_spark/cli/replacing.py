"""A command's --out replaces a file of its own kind, and any other only with --overwrite."""

import re
import zipfile
from contextlib import suppress
from pathlib import Path
from typing import Literal

import click

from aamrt_spark.cli.documents import check_writable
from aamrt_spark.io.location import Location
from aamrt_spark.io.model_file import is_model_file
from aamrt_spark.io.remote_files import remote_head, remote_size
from aamrt_spark.io.session import spark_session
from aamrt_spark.model.document.envelope import FORMAT
from aamrt_spark.model.errors import AamrtError

Kind = Literal["a model", "SQL", "an HTML page", "a profile"]

_HEAD = 4096
_BEGINNINGS: dict[Kind, str] = {
    "a model": rf'\{{\s*"format":\s*"{FORMAT}"',
    "SQL": r"(CASE|SELECT|CREATE|ALTER|UPDATE|WITH|DROP)\s|-- |/\*|\{\{|version: 2\s+models:"
    r"|[^,;\t\n]* (<=|>|=|<>|IS|IN|NOT) |(\d+|TRUE|FALSE)\s*\Z",
    "an HTML page": r"<!(?i:doctype html)",
    "a profile": r"column,statistic,",
}

overwrite_option = click.option(
    "--overwrite", is_flag=True, help="Replace FILE even if it holds something of another kind."
)


def check_out(out: str, kind: Kind, overwrite: bool) -> None:
    place = Location(out)
    check_writable(place)
    if not (overwrite or _is_free(place, kind)):
        raise AamrtError(
            f"{place} already exists, and does not look like {kind}. Choose another --out, or pass "
            "--overwrite to replace it."
        )


def _is_free(place: Location, kind: Kind) -> bool:
    path = place.path
    if kind == "SQL" and place.text.lower().endswith(".sql"):
        return True
    if path is None:
        spark = spark_session()
        return not remote_size(spark, place) or _begins_as(kind, remote_head(spark, place, _HEAD))
    if not path.is_file() or path.stat().st_size == 0:
        return True
    if kind == "a model":
        return is_model_file(path)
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
