"""What both engines do alike with the parts of a folder of CSV files."""

from collections.abc import Iterable, Mapping, Sequence

from aamrt_spark.io.location import Location, warn
from aamrt_spark.model.errors import AamrtError, listing


def joined_names(parts: Mapping[str, Sequence[str]], partitions: Iterable[str]) -> list[str]:
    """Every column of every part, as the first to have it spells it, and then the folders'."""
    names: dict[str, str] = {}
    for file, own in parts.items():
        # Else the first row of a part that lacks its header would become more columns.
        if 2 * sum(name.casefold() in names for name in own) < min(len(own), len(names)):
            raise AamrtError(
                f"{file} starts with {listing(own, 5)}, and the files before it with "
                f"{listing(names.values(), 5)}. Give each part the header, or move it away."
            )
        for name in own:
            names.setdefault(name.casefold(), name)
    for name in partitions:
        names.setdefault(name.casefold(), name)
    return list(names.values())


def warn_of_empty_rows(location: Location, n_rows: int) -> None:
    if n_rows:
        warn(f"Passed over {n_rows:,} row(s) of {location} in which every cell is empty.")
