"""A clustering's outcome, with its figures at each node."""

from dataclasses import asdict
from typing import Any

from aamrt_spark.model.document.values import as_count, as_number, as_text, each, of_type, require
from aamrt_spark.model.outcome import NodeOutcome, Outcome, Tally
from aamrt_spark.model.tree import Tree


def write_outcome(outcome: Outcome | None) -> dict[str, Any]:
    if outcome is None:
        return {}
    nodes = [{"node": number, **asdict(node)} for number, node in outcome.nodes.items()]
    for entry in () if outcome.is_amount else nodes:
        del entry["eased"]
    own = {name: value for name, value in vars(outcome).items() if name != "nodes"}
    return {"outcome": own, "outcome_nodes": nodes}


def read_outcome(body: dict[str, Any], tree: Tree) -> Outcome | None:
    """`tree` is the model's largest."""
    if (entry := body.get("outcome")) is None:
        return None
    outcome = Outcome(
        as_text(entry["column"]),
        each(as_text, entry["classes"]),
        as_count(entry["focus"]),
        of_type(bool, entry["is_evident"]),
        each(lambda v: as_text(v) if isinstance(v, str) else as_number(v), entry["placeholders"]),
        as_number(entry["weight"], 0),
        as_count(entry["seen_rows"]),
        of_type(bool, entry["may_be_seen"]),
        as_number(entry["tail"]),
        of_type(bool, entry["is_signed"]),
        each(as_number, entry["overall"]),
        dict(each(_read_node, body["outcome_nodes"])),
    )
    width, nodes = len(outcome.classes) or 1, outcome.nodes
    judged = [t for node in nodes.values() for t in (node.judged, node.eased) if t.weight]
    require(
        outcome.focus < width
        and outcome.weight <= 1
        and (not nodes or (tree.nodes.keys() <= nodes.keys() and len(outcome.overall) == width))
        and all(node.weight >= node.judged.weight for node in nodes.values())
        and all(len(tally.means) == width and tally.effective_rows for tally in judged),
        "its outcome does not fit the model",
    )
    return outcome


def _read_node(entry: Any) -> tuple[int, NodeOutcome]:
    return as_count(entry["node"]), NodeOutcome(
        as_count(entry["n_rows"]),
        as_number(entry["weight"], 0),
        _read_tally(entry["judged"]),
        as_number(entry["error"], 0),
        _read_tally(entry["eased"]) if "eased" in entry else Tally(),
    )


def _read_tally(entry: Any) -> Tally:
    return Tally(
        as_count(entry["n_rows"]),
        as_number(entry["weight"], 0),
        as_number(entry["effective_rows"], 0),
        each(as_number, entry["means"]),
        as_number(entry["squares"], 0),
    )
