"""Which files of a folder hold its rows, and what their folders' names add to them."""

from collections.abc import Iterator
from pathlib import Path
from urllib.parse import unquote

from aamrt_spark.model.errors import AamrtError

NO_VALUE = "__HIVE_DEFAULT_PARTITION__"
# What the top folder of each kind of table holds.
TABLE_MARKS = {"Delta": "_delta_log", "Hudi": ".hoodie", "Iceberg": "metadata/*.metadata.json*"}
_TABLE_FILES = (".parquet", ".orc")


def data_files(match: Path) -> list[Path]:
    files = list(_files_in(match, frozenset())) if match.is_dir() else [match]
    if any(file.suffix in _TABLE_FILES for file in files):
        for folder in match.resolve().parents:
            _refuse_table(folder)
    return files


def is_hidden(name: str) -> bool:
    """As for Spark: markers, checksums and unfinished files, but no partition folder."""
    return name.startswith(".") or (name.startswith("_") and "=" not in name)


def versioned_table(kind: str, folder: str) -> AamrtError:
    name = f"delta.`{folder}`" if kind == "Delta" else "NAME, by its name in Spark's catalog"
    return AamrtError(
        f"{folder} is {'an' if kind == 'Iceberg' else 'a'} {kind} table, whose files can include "
        f"deleted and outdated rows. Give it as table:{name}. Spark needs {kind}'s package for it."
    )


def partition_values(file: Path, root: Path) -> dict[str, str | None]:
    """The text of each `name=value` folder between `root` and the file.

    `root` is the path that the user gave. Of a glob, the part before its first pattern counts.
    """
    shared = 0
    for ours, theirs in zip(file.parent.parts, root.parts, strict=False):
        if ours != theirs:
            break
        shared += 1
    pairs = (folder.partition("=") for folder in file.parent.parts[shared:])
    return {
        unquote(name): None if value == NO_VALUE else unquote(value)
        for name, is_pair, value in pairs
        if name and is_pair
    }


def _files_in(folder: Path, above: frozenset[Path]) -> Iterator[Path]:
    """Through links too, unless one leads back to a folder `above` it."""
    if (real := folder.resolve()) in above:
        return
    _refuse_table(real)
    for path in sorted(path for path in folder.iterdir() if not is_hidden(path.name)):
        if path.is_dir():
            yield from _files_in(path, above | {real})
        elif path.is_file():
            yield path


def _refuse_table(folder: Path) -> None:
    for kind, mark in TABLE_MARKS.items():
        if any(folder.glob(mark)):
            raise versioned_table(kind, str(folder))
