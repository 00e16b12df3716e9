"""Where a table or a document is, and the options that say how to read it."""

import glob
import re
import warnings
from dataclasses import dataclass, field, replace
from pathlib import Path
from urllib.parse import unquote

from aamrt_spark.backends.database.address import is_database_url, without_secrets
from aamrt_spark.io.parts.folders import data_files, is_hidden
from aamrt_spark.model.errors import AamrtError, AamrtWarning
from aamrt_spark.model.reading import TextOptions

FORMATS = ("csv", "feather", "json", "orc", "parquet", "xlsx")
TEXT_FORMATS = ("csv", "json", "xlsx")
MISSING_WORDS = ("NA", "N/A", "n/a", "#N/A", "<NA>", "NULL", "null", "NaN", "nan", "\\N")
_BY_SUFFIX = {name: name for name in FORMATS} | {
    "tsv": "csv", "txt": "csv", "psv": "csv", "jsonl": "json", "ndjson": "json", "pq": "parquet",
    "xlsm": "xlsx", "arrow": "feather", "ipc": "feather",
}  # fmt: skip
_OTHER_FORMATS = ("avro", "dta", "ods", "sas7bdat", "sav", "xls", "xlsb", "xml", "xz", "7z", "rar")


@dataclass(frozen=True, kw_only=True)
class ReadOptions(TextOptions):
    """`missing` adds to MISSING_WORDS, and `not_missing` takes from both."""

    format: str | None = None
    decimal: str | None = None
    date_order: str | None = None

    @property
    def codec(self) -> str:
        return self.encoding or "utf-8"

    @property
    def missing_words(self) -> tuple[str, ...]:
        words = (word.strip() for word in ("", *MISSING_WORDS, *self.missing))
        return tuple(word for word in words if not word or word not in self.not_missing)

    def after(self, fitted: TextOptions) -> "ReadOptions":
        """With a fit's missing words too, unless they are taken back here."""
        missing = dict.fromkeys([*fitted.missing, *self.missing])
        real = (word for word in fitted.not_missing if word not in self.missing)
        return replace(
            self,
            missing=tuple(word for word in missing if word not in self.not_missing),
            not_missing=tuple(dict.fromkeys([*real, *self.not_missing])),
        )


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
        found = map(Path, sorted(glob.glob(str(self.path))))
        wild = [i for i, part in enumerate(self.path.parts) if part[0] in "*?["]
        return [path for path in found if not any(is_hidden(path.parts[i]) for i in wild)]

    def files(self) -> list[Path]:
        """The local data files, without the markers and checksums that Spark also ignores."""
        return [file for match in self.matches() for file in data_files(match)]

    @property
    def suffixes(self) -> list[str]:
        return self.text.rstrip("/").rsplit("/", 1)[-1].lower().split(".")[1:][-2:]

    def named_format(self) -> str | None:
        """The format that the name shows, through a suffix such as .gz."""
        if self.suffixes and self.suffixes[-1] in _OTHER_FORMATS:
            raise AamrtError(
                f"{self} has the format .{self.suffixes[-1]}, which is neither read nor written. "
                f"Save the table as one of {', '.join(f'.{name}' for name in FORMATS)}."
            )
        named = (_BY_SUFFIX[suffix] for suffix in reversed(self.suffixes) if suffix in _BY_SUFFIX)
        return next(named, "csv" if self.suffixes[-1:] == ["zip"] else None)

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


def output_delimiter(out: Location, source: Location, own: str | None) -> str:
    """The input's `own`, unless the two names differ in what they promise."""
    if "tsv" in out.suffixes:
        return "\t"
    is_other = "tsv" in source.suffixes or (own == " " and "csv" not in source.suffixes)
    return "," if own is None or (is_other and "csv" in out.suffixes) else own


def warn(message: str) -> None:
    warnings.warn(message, AamrtWarning, stacklevel=2)
