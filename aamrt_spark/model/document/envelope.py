"""Read and write the whole model document, with its version and checksum."""

import hashlib
import json
from dataclasses import asdict, fields, replace
from datetime import date
from functools import partial
from typing import Any

from aamrt_spark.model.clusters import validate_names
from aamrt_spark.model.document.baseline import read_baseline, write_baseline
from aamrt_spark.model.document.events import read_events, read_snapshot, write_events
from aamrt_spark.model.document.features import as_entry, read_feature, read_scores, write_scores
from aamrt_spark.model.document.outcome import read_outcome, write_outcome
from aamrt_spark.model.document.reading import read_reading, write_reading
from aamrt_spark.model.document.trees import read_tree, write_tree
from aamrt_spark.model.document.values import (
    amounts,
    as_count,
    as_number,
    as_text,
    as_word,
    each,
    of_type,
    require,
)
from aamrt_spark.model.elements import Element
from aamrt_spark.model.errors import AamrtError
from aamrt_spark.model.fit import (
    Edits,
    Effort,
    Ensemble,
    Fit,
    Guidance,
    GuideName,
    Lineage,
    Method,
    SizeChoice,
    Task,
)
from aamrt_spark.model.reading import Reading
from aamrt_spark.model.targets import Easing, Scale, Target
from aamrt_spark.model.tree import MAX_TREES, Tree

FORMAT = "aamrt-spark model"
VERSION = 3
MAX_BYTES = 512 * 2**20


def _write_fit(fit: Fit) -> dict[str, Any]:
    return {
        "task": fit.task,
        "features": [as_entry(feature) for feature in fit.features],
        **write_scores(fit.scores),
        "sampled_gaps": fit.sampled_missing,
        "sampled_pooled": fit.sampled_pooled,
        "targets": [_write_target(target) for target in fit.targets],
        "tree": write_tree(fit.tree),
        "larger_tree": fit.larger_tree and write_tree(fit.larger_tree),
        "sampled_above": fit.sampled_above,
        **write_baseline(fit.baseline),
        **write_outcome(fit.outcome),
        **write_events(fit.events, fit.snapshot),
        "ensemble": fit.ensemble and _write_ensemble(fit.ensemble),
        "names": fit.names,
        "given_names": fit.given_names,
        "edits": asdict(fit.edits),
        **({"elements": {n: asdict(e) for n, e in fit.elements.items()}} if fit.elements else {}),
        "adopted": fit.adopted and _write_fit(fit.adopted),
        "lineage": fit.lineage and asdict(fit.lineage),
        "size_choice": fit.size_choice and asdict(fit.size_choice),
        "guidance": fit.guidance and asdict(fit.guidance),
        "effort": asdict(fit.effort),
        "notes": fit.notes,
        "decisions": fit.decisions,
        "settings": fit.settings,
    } | ({} if fit.reading == Reading() else {"reading": write_reading(fit.reading)})


def write(fit: Fit) -> str:
    body = {"format": FORMAT, "version": VERSION, **_write_fit(fit)}
    body["checksum"] = _checksum(_dumps(body))
    # A line per node or column keeps the file short and its differences readable.
    lines = (
        f'"{key}": [\n  ' + ",\n  ".join(map(_dumps, value)) + "\n ]"
        if value and isinstance(value, list | tuple) and not isinstance(value[0], float)
        else f'"{key}": {_dumps(value)}'
        for key, value in body.items()
    )
    return "{\n " + ",\n ".join(lines) + "\n}\n"


def read(text: str | bytes) -> Fit:
    remedy = "Use the file as it was saved, or fit again."
    if len(text) > MAX_BYTES:
        raise AamrtError(f"A model file holds at most {MAX_BYTES >> 20} MB. {remedy}")
    try:
        body = json.loads(text)
    except (ValueError, RecursionError) as error:
        raise AamrtError(
            f"The model file is cut short or is not JSON ({error}). {remedy}"
        ) from None
    if not isinstance(body, dict) or body.get("format") != FORMAT:
        raise AamrtError("This JSON is not an aamrt-spark model. Pass the model.json of a fit.")
    version = body.get("version")
    if isinstance(version, int) and version > VERSION:
        raise AamrtError(
            f"The model file has format version {version}, and this release reads up to "
            f"{VERSION}. Upgrade aamrt-spark."
        )
    try:
        require(version in range(1, VERSION + 1), f"the version is {version!r}")
        for migrate in (_from_version_1, _from_version_2)[int(version or 0) - 1 :]:
            body = migrate(body)
        fit = _read_fit(body)
        if body.get("adopted") is not None:
            fit = replace(fit, adopted=_read_adopted(body["adopted"], fit))
        require(body["checksum"] == _checksum(text), "it was edited, as its checksum shows")
    except KeyError as error:
        raise AamrtError(f"The model file is damaged: {error} is missing. {remedy}") from None
    except (ValueError, TypeError, ArithmeticError, AttributeError, RecursionError) as error:
        raise AamrtError(f"The model file is damaged: {error}. {remedy}") from None
    return fit


def _from_version_1(body: dict[str, Any]) -> dict[str, Any]:
    """Version 1 did not prepare columns or follow guides."""

    def feature(entry: Any) -> Any:
        return entry | {"placeholders": []}

    targets = [t | {"feature": feature(t["feature"]), "easing": None} for t in body["targets"]]
    features = list(map(feature, body["features"]))
    added: dict[str, Any] = {"decisions": [], "sampled_above": {}, "guidance": None}
    return body | added | {"features": features, "targets": targets}


def _from_version_2(body: dict[str, Any]) -> dict[str, Any]:
    """Up to version 2, these two limits were recorded as numbers where none was set."""
    unset = {"max_depth": 30, "min_leaf_size": 1}
    settings = {k: None if v == unset.get(k) else v for k, v in body["settings"].items()}
    adopted = body.get("adopted")
    return body | {"settings": settings, "adopted": adopted and _from_version_2(adopted)}


def _dumps(value: Any) -> str:
    def to_text(item: Any) -> str:
        return item.isoformat() if isinstance(item, date) else format(item, "f")

    return json.dumps(value, default=to_text, allow_nan=False)


def _checksum(text: str | bytes) -> str:
    """SHA-256 of canonical JSON, since tools may change layout, key order and number format."""
    body = json.loads(text, parse_int=float)
    body.pop("checksum", None)
    return hashlib.sha256(json.dumps(body, sort_keys=True).encode()).hexdigest()


def _write_ensemble(ensemble: Ensemble) -> dict[str, Any]:
    return vars(ensemble) | {"trees": [write_tree(tree) for tree in ensemble.trees]}


def _read_ensemble(entry: Any, fit: Fit) -> Ensemble:
    require(len(of_type(list, entry["trees"])) <= MAX_TREES, f"it has over {MAX_TREES} trees")
    ensemble = Ensemble(
        as_word(entry["method"], Method),
        as_count(entry["n_trees"]),
        each(lambda nodes: read_tree(nodes, fit.features, fit.targets, False), entry["trees"]),
        as_number(entry["error"], 0),
        amounts(entry["removed"]),
        amounts(entry["importance"]),
        as_number(entry["rate"], 0),
        None if entry["oob_error"] is None else as_number(entry["oob_error"], 0),
        amounts(entry["confidence"]),
    )
    require(
        len(ensemble.removed) == len(ensemble.importance) == len(fit.features)
        and len(ensemble.confidence) in (0, fit.tree.n_clusters)
        and bool(ensemble.trees) == (fit.task != "clusters")
        and ensemble.rate <= 1,
        "its ensemble does not fit the model",
    )
    return ensemble


def _check_targets(fit: Fit) -> None:
    """A prediction needs a channel in the target's own units, or one for each of its classes."""
    targets = fit.targets
    plain = {t.feature.name for t in targets if t.n_channels and not (t.pooled or t.is_transformed)}
    predictable = plain == {target.feature.name for target in targets}
    has_classes = len(targets) == 1 and targets[0].is_nominal
    holds = {"regression": predictable, "classification": predictable and has_classes}
    require(targets and holds.get(fit.task, True), f"its targets do not suit {fit.task}")


def _read_element(entry: Any) -> Element:
    column, position = as_text(entry["column"]), as_count(entry["position"])
    return Element(column, position, of_type(bool, entry["is_in_vector"]))


def _write_target(target: Target) -> dict[str, Any]:
    """Without the optional keys that say nothing."""
    entry = as_entry(target)
    if not target.of_presence:
        del entry["of_presence"]
    if target.easing and not target.is_clock:
        del entry["easing"]["period"]
    return entry


def _read_easing(entry: Any) -> Easing:
    entry = {"period": 0.0} | entry
    easing = Easing(*(as_number(entry[field.name]) for field in fields(Easing)))
    is_sound = easing.low <= easing.high and min(easing.width, easing.period) >= 0
    require(is_sound, "a column's easing is impossible")
    return easing


def _read_target(entry: Any) -> Target:
    target = Target(
        read_feature(entry["feature"]),
        as_word(entry["scale"], Scale),
        centre=as_number(entry["centre"]),
        pooled=of_type(bool, entry["pooled"]),
        knots=each(as_number, entry["knots"]),
        ranks=each(as_number, entry["ranks"]),
        easing=None if entry["easing"] is None else _read_easing(entry["easing"]),
        of_presence=of_type(bool, entry.get("of_presence", False)),
        **{name: as_number(entry[name], 0) for name in ("weight", "factor", "share", "unit")},
    )
    is_sound = len(target.knots) == len(target.ranks) and target.unit and target.share <= 1 + 1e-9
    require(is_sound, f"the scaling of {target.feature.name!r} is impossible")
    return target


def _read_size_choice(entry: Any) -> SizeChoice:
    scores, errors = (
        {int(size): as_number(score) for size, score in entry[name].items()}
        for name in ("scores", "standard_errors")
    )
    verdict = None if entry["has_structure"] is None else of_type(bool, entry["has_structure"])
    criterion, reason = as_text(entry["criterion"]), as_text(entry["reason"])
    n_clusters = as_count(entry["n_clusters"])
    return SizeChoice(
        n_clusters, criterion, scores, reason, verdict, errors, _read_stability(entry)
    )


def _read_stability(entry: Any) -> float | None:
    stability = None if entry.get("stability") is None else as_number(entry["stability"])
    require(0 <= (stability or 0) <= 1, "its stability is not a share")
    return stability


def _read_guidance(entry: Any) -> Guidance:
    agreement = None if entry["agreement"] is None else as_number(entry["agreement"], 0)
    require((agreement or 0) <= 1, "its agreement with its guide is impossible")
    guide, reason = as_word(entry["guide"], GuideName), as_text(entry["reason"])
    return Guidance(guide, reason, agreement)


def _read_lineage(entry: Any, tree: Tree) -> Lineage:
    ids, moves = each(as_count, entry["ids"]), each(partial(each, as_count), entry["moves"])
    names, next_id = each(as_text, entry["names"]), as_count(entry["next_id"])
    fits = [len(line) for line in moves] == [tree.n_clusters] * len(ids) and next_id < 2**31
    require(fits, "its lineage does not fit the model")
    changes = each(as_text, entry.get("changes", []))
    return Lineage(
        next_id, ids, validate_names(names, len(ids)), moves, changes, _read_stability(entry)
    )


def _read_edits(entry: Any, tree: Tree) -> Edits:
    nodes, clusters = each(as_count, entry["nodes"]), each(as_count, entry["clusters"])
    fits = set(nodes) <= tree.splits.keys() and set(clusters) <= set(tree.cluster_ids)
    require(fits and abs(of_type(int, entry["added"])) < 2**31, "its edits do not fit the model")
    return Edits(nodes, clusters, entry["added"])


def _read_adopted(entry: Any, explanation: Fit) -> Fit:
    adopted, tree = _read_fit(entry), explanation.larger_tree or explanation.tree
    fits = adopted.task == "clusters" and tree.nodes.keys() == adopted.tree.nodes.keys()
    require(fits, "its clusters do not fit its tree")
    return adopted


def _read_fit(body: dict[str, Any]) -> Fit:
    features = each(read_feature, body["features"])
    targets = each(_read_target, body["targets"])
    scores = read_scores(body.get("scores", []), [*(t.feature for t in targets), *features])
    tree, larger = read_tree(body["tree"], features + scores, targets), None
    if body["larger_tree"] is not None:
        larger = read_tree(body["larger_tree"], features + scores, targets)
        require(tree.splits.items() <= larger.splits.items(), "its two trees disagree")
    names, choice = each(as_text, body["names"]), body["size_choice"]
    read_effort: dict[type, Any] = {int: as_count, float: as_number}
    effort = {f.name: read_effort[type(f.default)](body["effort"][f.name]) for f in fields(Effort)}
    fit = Fit(
        features,
        targets,
        tree,
        larger,
        validate_names(names, tree.n_clusters if body["task"] == "clusters" else 0),
        None if choice is None else _read_size_choice(choice),
        Effort(**effort),
        each(as_text, body["notes"]),
        of_type(dict, body["settings"]),
        as_word(body["task"], Task),
        lineage=None if body["lineage"] is None else _read_lineage(body["lineage"], tree),
        sampled_missing=amounts(body["sampled_gaps"]),
        sampled_pooled=amounts(body.get("sampled_pooled", [])),
        baseline=read_baseline(body, features),
        outcome=read_outcome(body, larger or tree),
        events=read_events(body.get("events")),
        snapshot=read_snapshot(body, larger or tree),
        decisions=each(as_text, body["decisions"]),
        sampled_above={int(node): amounts(line) for node, line in body["sampled_above"].items()},
        guidance=None if body.get("guidance") is None else _read_guidance(body["guidance"]),
        given_names=None
        if body.get("given_names") is None
        else each(as_count, body["given_names"]),
        edits=_read_edits(body["edits"], tree) if "edits" in body else Edits(),
        elements={name: _read_element(e) for name, e in body.get("elements", {}).items()},
        reading=read_reading(body.get("reading", {})),
        scores=scores,
    )
    require(set(fit.given_names or ()) <= set(tree.cluster_ids), "it names unknown clusters")
    fits = all(len(shares) == len(scores) + len(targets) for shares in fit.sampled_above.values())
    require(fits, "its sampled shares do not fit its targets")
    require(len(fit.sampled_missing) == len(features), "its gaps do not fit its features")
    fits = len(fit.sampled_pooled) in (0, len(features))
    require(fits, "its pooled shares do not fit its features")
    require(tree.cluster_ids[-1] < fit.next_id, "its cluster ids have gaps")
    _check_targets(fit)
    if body["ensemble"] is None:
        return fit
    return replace(fit, ensemble=_read_ensemble(body["ensemble"], fit))
