"""A model's baseline in its document: a line for each node."""

from collections.abc import Sequence
from dataclasses import astuple
from typing import Any

from aamrt_spark.model.baseline import Baseline, Drift, Marks
from aamrt_spark.model.document.values import amounts, as_count, as_number, as_text, each, require
from aamrt_spark.model.features import Feature


def write_baseline(baseline: Baseline) -> dict[str, Any]:
    nodes = [
        {"node": node, "marks": {name: astuple(each) for name, each in marks.items()}}
        | ({"cut": astuple(baseline.cuts[node])} if node in baseline.cuts else {})
        for node, marks in sorted(baseline.marks.items())
    ]
    drifts = {name: astuple(drift) for name, drift in baseline.drifts.items()}
    return {"baseline": nodes, "drifts": drifts, "first_explained": baseline.explained}


def read_baseline(body: dict[str, Any], features: Sequence[Feature]) -> Baseline:
    worded = {f.name.casefold() for f in features if f.kind != "quantitative"}
    marks, cuts = {}, {}
    for entry in body.get("baseline", []):
        node, own = as_count(entry["node"]), entry["marks"].items()
        marks[node] = {name: _read_marks(each, name in worded) for name, each in own}
        if "cut" in entry:
            cuts[node] = _read_marks(entry["cut"], False)
    drifts = {name: Drift(*each(as_number, pair)) for name, pair in body.get("drifts", {}).items()}
    require(all(drift.stretch > 0 for drift in drifts.values()), "a column's drift is impossible")
    explained = body.get("first_explained")
    return Baseline(marks, cuts, drifts, None if explained is None else as_number(explained, 0))


def _read_marks(entry: Any, is_worded: bool) -> Marks:
    n_rows, points, shares = entry
    marks = Marks(
        as_count(n_rows), each(as_text if is_worded else as_number, points), amounts(shares)
    )
    require(n_rows and len(points) == len(shares) > 0, "its baseline is impossible")
    return marks
