"""The definition of a log's features, and the log as it was fitted."""

from collections.abc import Callable
from dataclasses import asdict
from datetime import date
from typing import Any

from aamrt_spark.model.document.features import as_entry, read_feature
from aamrt_spark.model.document.values import as_count, as_number, as_text, as_word, each, require
from aamrt_spark.model.events import Clock, Events, Sequel, Snapshot
from aamrt_spark.model.tree import Tree


def write_events(events: Events | None, snapshot: Snapshot | None) -> dict[str, Any]:
    body: dict[str, Any] = {"events": as_entry(events)} if events else {}
    if snapshot:
        body["snapshot"] = {"as_of": snapshot.as_of, "days_after": snapshot.days_after}
        body["sequels"] = [{"node": node, **asdict(s)} for node, s in snapshot.sequels.items()]
    return body


def read_events(entry: Any) -> Events | None:
    if entry is None:
        return None

    def optional(name: str, read: Callable[[Any], Any]) -> Any:
        return None if entry[name] is None else read(entry[name])

    events = Events(
        read_feature(entry["entity"]),
        read_feature(entry["time"]),
        each(read_feature, entry["amount"]),
        optional("order", read_feature),
        optional("category", read_feature),
        as_word(entry["clock"], Clock),
        as_count(entry["decimals"]),
        optional("window_days", as_count),
        optional("horizon_days", as_count),
        as_text(entry["table"]),
        each(as_text, entry["missing"]),
    )
    require(events.decimals <= 15, "its log's amounts have too many decimals")
    return events


def read_snapshot(body: dict[str, Any], tree: Tree) -> Snapshot | None:
    """`tree` is the model's largest."""
    if (entry := body.get("snapshot")) is None:
        return None
    sequels = dict(each(_read_sequel, body["sequels"]))
    fits = body.get("events") and (not sequels or tree.nodes.keys() <= sequels.keys())
    require(fits, "its snapshot does not fit the model")
    as_of = date.fromisoformat(as_text(entry["as_of"]))
    return Snapshot(as_of, as_count(entry["days_after"]), sequels)


def _read_sequel(entry: Any) -> tuple[int, Sequel]:
    counts = as_count(entry["n_rows"]), as_count(entry["n_ordering"])
    return as_count(entry["node"]), Sequel(*counts, as_number(entry["spend"]))
