"""Which files of a local folder hold its rows, and what their folders' names add to them."""

from pathlib import Path
from urllib.parse import unquote

from aamrt_spark.model.errors import AamrtError

_NO_VALUE = "__HIVE_DEFAULT_PARTITION__"


def data_files(match: Path) -> list[Path]:
    if (match / "_delta_log").exists():
        raise AamrtError(
            f"{match} is a Delta table, whose files include deleted rows. "
            f"Give it as table:delta.`{match.resolve()}`."
        )
    inside = (f for f in sorted(match.rglob("*")) if _is_data(f.relative_to(match)))
    return [f for f in inside if f.is_file()] if match.is_dir() else [match]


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
        unquote(name): None if value == _NO_VALUE else unquote(value)
        for name, is_pair, value in pairs
        if name and is_pair
    }


def _is_data(relative: Path) -> bool:
    return not any(part.startswith((".", "_")) for part in relative.parts)
