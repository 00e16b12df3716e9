"""Where a table or a document is, and the options that say how to read it."""

import glob
import re
import warnings
from dataclasses import dataclass, field
from pathlib import Path
from urllib.parse import unquote

from aamrt_spark.backends.database.address import is_database_url, without_secrets
from aamrt_spark.io.folders import data_files
from aamrt_spark.model.errors import AamrtError, AamrtWarning

FORMATS = ("csv", "json", "orc", "parquet")
TEXT_FORMATS = ("csv", "json")
MISSING_WORDS = ("NA", "N/A", "n/a", "#N/A", "<NA>", "NULL", "null", "NaN", "nan", "\\N")
_BY_SUFFIX = {name: name for name in FORMATS} | {
    "tsv": "csv", "txt": "csv", "jsonl": "json", "ndjson": "json", "pq": "parquet",
}  # fmt: skip


@dataclass(frozen=True, kw_only=True)
class ReadOptions:
    """None leaves an option to be worked out from the file."""

    format: str | None = None
    delimiter: str | None = None
    encoding: str = "utf-8"
    skip: int | None = None
    header: bool | None = None
    multiline: bool = False
    missing: tuple[str, ...] = MISSING_WORDS
    decimal: str | None = None
    date_order: str | None = None


@dataclass(frozen=True)
class Location:
    """A path, a glob, a URI, `table:catalog.schema.name` or a database's URL."""

    text: str = field(repr=False)

    def __str__(self) -> str:
        return without_secrets(self.text)

    @property
    def is_database(self) -> bool:
        return is_database_url(self.text)

    @property
    def view(self) -> str | None:
        return self.text.removeprefix("view:") if self.text.startswith("view:") else None

    @property
    def table(self) -> str | None:
        return self.text.removeprefix("table:") if self.text.startswith("table:") else None

    @property
    def needs_spark(self) -> bool:
        return not self.is_database and bool(re.match(r"table:|[A-Za-z][\w+.-]+:/", self.text))

    @property
    def path(self) -> Path | None:
        """The place on this machine's disk, if the location can mean one."""
        if uri := re.match(r"file:(?://)?(/.*)", self.text):
            return Path(unquote(uri[1]))
        return None if self.needs_spark or self.is_database else Path(self.text)

    def join(self, name: str) -> "Location":
        return Location(f"{self.text.rstrip('/')}/{name}")

    def matches(self) -> list[Path]:
        """The local files and folders that the location names."""
        if self.path is None:
            return []
        if self.path.exists():
            return [self.path]
        return [Path(name) for name in sorted(glob.glob(str(self.path)))]

    def files(self) -> list[Path]:
        """The local data files, without the markers and checksums that Spark also ignores."""
        return [file for match in self.matches() for file in data_files(match)]

    def named_format(self) -> str | None:
        """The format that the name shows, through a suffix such as .gz."""
        suffixes = self.text.rstrip("/").rsplit("/", 1)[-1].lower().split(".")[1:]
        return next((_BY_SUFFIX[s] for s in reversed(suffixes[-2:]) if s in _BY_SUFFIX), None)

    def overlaps(self, other: "Location") -> bool:
        """Whether one is the other, or lies inside it."""
        return any(
            ours.startswith(theirs) or theirs.startswith(ours)
            for ours in self._full_names()
            for theirs in other._full_names()
        )

    def _full_names(self) -> list[str]:
        if self.table is not None:
            return [self.text.replace("`", "").casefold() + "/"]
        paths = self.matches() or ([self.path] if self.path else [])
        names = [path.resolve().as_posix() for path in paths] or [self.text]
        return [name.rstrip("/") + "/" for name in names]


def input_format(location: Location, options: ReadOptions) -> str:
    files = location.files()
    first_file = Location(files[0].name) if files else location
    found = options.format or location.named_format() or first_file.named_format()
    if found is None:
        raise AamrtError(
            f"The name {location} does not show its format. "
            f"Pass --format with one of {', '.join(FORMATS)}."
        )
    return found


def output_format(location: Location, given: str | None) -> str:
    return given or location.named_format() or "parquet"


def output_delimiter(location: Location) -> str:
    return "\t" if ".tsv" in Path(location.text.lower()).suffixes else ","


def warn(message: str) -> None:
    warnings.warn(message, AamrtWarning, stacklevel=2)
