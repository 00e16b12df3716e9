"""Clusters as a command line gives them: by id, or by a name that may hold commas or colons."""

import re
from collections.abc import Mapping

from aamrt_spark.cli.settings import split_names
from aamrt_spark.io.location import warn
from aamrt_spark.model.clusters import check_ids, cluster_named
from aamrt_spark.model.errors import AamrtError

Named = Mapping[int, str]


def cluster_of(text: str, named: Named) -> int:
    """Digits are an id if the model has it. A cluster may also be named 2024."""
    cluster, by_name = _meant(text, named), cluster_named(text, named)
    if cluster is None:
        return check_ids([int(text) if _is_number(text) else text], named)[0]
    if _is_number(text) and by_name not in (None, cluster):
        warn(f"Took {cluster} for an id. For the cluster that is named so, give its id, {by_name}.")
    return cluster


def clusters_of(text: str, named: Named) -> list[int]:
    """Several, with commas between them. Names may be quoted, as in a CSV file."""
    pieces = text.split(",")
    # For each number of pieces, up to two ways to read them.
    readings: list[list[list[str]]] = [[[]]]
    for end in range(1, len(pieces) + 1):
        names = ((start, ",".join(pieces[start:end])) for start in range(end))
        known = ((start, name) for start, name in names if _meant(name, named) is not None)
        readings.append([[*way, name] for start, name in known for way in readings[start]][:2])
    if all(map(_is_number, pieces)) or not readings[-1]:
        return [cluster_of(piece, named) for piece in split_names([text])]
    if readings[-1][1:]:
        raise AamrtError(f"{text!r} can be read as names in more than one way. Give the ids.")
    return [cluster_of(name, named) for name in readings[-1][0]]


def cluster_before(mark: str, text: str, named: Named) -> tuple[int, str | None]:
    """The cluster that the text begins with, and what follows the `mark` after it, if any."""
    head, *_ = pieces = text.split(mark)
    is_id = _is_number(head) and int(head) in named
    for end in () if is_id else range(len(pieces), 1, -1):
        if (cluster := _meant(mark.join(pieces[:end]), named)) is not None:
            return cluster, mark.join(pieces[end:]) or None
    return cluster_of(head, named), mark.join(pieces[1:]) or None


def _meant(text: str, named: Named) -> int | None:
    if _is_number(text) and int(text) in named:
        return int(text)
    return cluster_named(text, named)


def _is_number(text: str) -> bool:
    return bool(re.fullmatch(r"\s*[0-9]{1,18}\s*", text))
