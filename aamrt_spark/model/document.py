"""A fit as one JSON document; docs/model-format.md describes it.

Reading trusts nothing: every value is checked against the type that it must have.
"""

import hashlib
import json
import math
from collections.abc import Callable, Sequence
from dataclasses import asdict, fields
from datetime import date, datetime, timedelta
from decimal import Decimal
from typing import Any, get_args

from aamrt_spark.model.clusters import checked_names
from aamrt_spark.model.errors import AamrtError
from aamrt_spark.model.features import FLOAT_TYPES, ColumnType, Feature, Kind, Value
from aamrt_spark.model.fit import Effort, Fit, SizeChoice
from aamrt_spark.model.targets import Scale, Target
from aamrt_spark.model.tree import (
    MAX_DEPTH,
    MAX_LEAVES,
    CategorySplit,
    Node,
    Split,
    ThresholdSplit,
    Tree,
    depth_of,
    walk,
)

FORMAT = "aamrt-spark model"
VERSION = 1
MAX_BYTES = 512 * 2**20
_DECIMAL_DIGITS = 76


def write(fit: Fit) -> str:
    body = {
        "format": FORMAT,
        "version": VERSION,
        "features": [asdict(feature) for feature in fit.features],
        "targets": [asdict(target) for target in fit.targets],
        "tree": _write_tree(fit.tree),
        "larger_tree": fit.larger_tree and _write_tree(fit.larger_tree),
        "names": fit.names,
        "size_choice": fit.size_choice and asdict(fit.size_choice),
        "effort": asdict(fit.effort),
        "notes": fit.notes,
        "settings": fit.settings,
    }
    body["checksum"] = _checksum(_dumps(body))
    # A line per node or column keeps the file short and its differences readable.
    lines = (
        f'"{key}": [\n  ' + ",\n  ".join(map(_dumps, value)) + "\n ]"
        if value and isinstance(value, list | tuple)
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
        _require(version == VERSION, f"the version is {version!r}")
        fit = _read_fit(body)
        _require(body["checksum"] == _checksum(text), "it was edited, as its checksum shows")
    except KeyError as error:
        raise AamrtError(f"The model file is damaged: {error} is missing. {remedy}") from None
    except (ValueError, TypeError, ArithmeticError, AttributeError, RecursionError) as error:
        raise AamrtError(f"The model file is damaged: {error}. {remedy}") from None
    return fit


def _dumps(value: Any) -> str:
    def as_text(item: Any) -> str:
        return item.isoformat() if isinstance(item, date) else format(item, "f")

    return json.dumps(value, default=as_text, allow_nan=False)


def _checksum(text: str | bytes) -> str:
    """Blind to layout, key order and the spelling of numbers, which tools may change."""
    body = json.loads(text, parse_int=float)
    body.pop("checksum", None)
    return hashlib.sha256(json.dumps(body, sort_keys=True).encode()).hexdigest()


def _write_tree(tree: Tree) -> list[dict[str, Any]]:
    written = []
    for number in walk(tree.splits):
        node = tree.nodes[number]
        entry: dict[str, Any] = {"node": number}
        if node.split is None:
            entry["cluster"] = node.cluster
        else:
            entry["split"] = vars(node.split) | {"feature": node.split.feature.name}
        figures = ("n_rows", "error", "present", "mean")
        written.append(entry | {name: getattr(node, name) for name in figures})
    return written


def _require(holds: object, fault: str) -> None:
    if not holds:
        raise ValueError(fault)


def _of(kind: type, value: Any) -> Any:
    _require(type(value) is kind, f"{value!r:.40} should be of type {kind.__name__}")
    return value


def _number(value: Any, least: float = -math.inf) -> float:
    number = float(value) if type(value) is int else _of(float, value)
    _require(math.isfinite(number) and number >= least, f"{value!r:.40} is out of range")
    return number


def _count(value: Any) -> int:
    _require(0 <= _of(int, value) < 2**63, f"{value!r:.40} is not a count")
    return value


def _each(read_one: Callable[[Any], Any], values: Any) -> tuple[Any, ...]:
    return tuple(map(read_one, _of(list, values)))


def _text(value: Any) -> str:
    _of(str, value).encode()  # refuses lone surrogates
    return value


def _word(value: Any, words: Any) -> Any:
    _require(value in get_args(words), f"{value!r:.40} is not known")
    return value


def _value(value: Any, kind: ColumnType) -> Value:
    if kind in FLOAT_TYPES:
        return _number(value)
    if kind == "integer":
        _require(-(2**63) <= _of(int, value) < 2**64, f"{value!r:.40} is out of range")
        return value
    if kind == "boolean":
        return _of(bool, value)
    if kind == "decimal":
        number = Decimal(_text(value))
        short = number.is_finite() and abs(number.adjusted()) <= _DECIMAL_DIGITS
        _require(short and len(value) <= 2 * _DECIMAL_DIGITS, f"{value!r:.40} is out of range")
        return number
    if kind == "date":
        return date.fromisoformat(_text(value))
    if kind == "string":
        return _text(value)
    moment = datetime.fromisoformat(_text(value))
    zone = timedelta(0) if kind == "timestamp" else None
    _require(moment.utcoffset() == zone, f"{value!r} has the wrong time zone")
    return moment


def _read_feature(entry: Any) -> Feature:
    kind = _word(entry["type"], ColumnType)
    categories = _each(lambda value: _value(value, kind), entry["categories"])
    feature = Feature(_text(entry["name"]), kind, _word(entry["kind"], Kind), categories)
    unordered = feature.kind == "quantitative" and kind in ("string", "boolean")
    _require(not unordered, f"column {feature.name!r} cannot be quantitative")
    return feature


def _read_target(entry: Any) -> Target:
    return Target(
        _read_feature(entry["feature"]),
        _word(entry["scale"], Scale),
        centre=_number(entry["centre"]),
        pooled=_of(bool, entry["pooled"]),
        knots=_each(_number, entry["knots"]),
        ranks=_each(_number, entry["ranks"]),
        **{name: _number(entry[name], 0) for name in ("weight", "factor", "share", "unit")},
    )


def _read_split(entry: Any, features: dict[str, Feature]) -> Split:
    feature = features[_text(entry["feature"])]
    missing_goes_left = _of(bool, entry["missing_goes_left"])
    if feature.kind == "quantitative":
        given = entry["threshold"]
        _require(given is not None or not missing_goes_left, "a split sends every row left")
        threshold = None if given is None else _value(given, feature.type)
        return ThresholdSplit(feature, threshold, missing_goes_left)
    categories = _each(lambda value: _value(value, feature.type), entry["categories"])
    known = categories and set(categories) <= set(feature.categories)
    _require(known, f"a split on {feature.name!r} lists the wrong categories")
    return CategorySplit(feature, categories, missing_goes_left)


def _read_tree(entries: Any, features: Sequence[Feature], targets: Sequence[Target]) -> Tree:
    _require(len(_of(list, entries)) < 2 * MAX_LEAVES, f"it has over {MAX_LEAVES} leaves")
    by_name = {feature.name: feature for feature in features}
    shape = len(targets), sum(target.n_channels for target in targets)
    nodes = {}
    for entry in entries:
        is_leaf = "split" not in entry
        number = _count(entry["node"])
        nodes[number] = node = Node(
            _count(entry["n_rows"]),
            _number(entry["error"], 0),
            _each(lambda value: _number(value, 0), entry["present"]),
            _each(_number, entry["mean"]),
            None if is_leaf else _read_split(entry["split"], by_name),
            _count(entry["cluster"]) if is_leaf else None,
        )
        fits = (len(node.present), len(node.mean)) == shape and depth_of(number) <= MAX_DEPTH
        _require(fits and node.n_rows, f"node {number} does not fit the model")
    tree = Tree(nodes)
    whole = sorted(walk(tree.splits)) == sorted(nodes) and len(nodes) == len(entries)
    _require(whole, "its nodes do not form a tree")
    clusters = set(tree.clusters.values())
    _require(clusters == set(range(len(clusters))), "its cluster ids have gaps")
    return tree


def _read_size_choice(entry: Any) -> SizeChoice:
    scores, errors = (
        {int(size): _number(score) for size, score in entry[name].items()}
        for name in ("scores", "standard_errors")
    )
    verdict = None if entry["has_structure"] is None else _of(bool, entry["has_structure"])
    n_clusters = _count(entry["n_clusters"])
    return SizeChoice(
        n_clusters, _text(entry["criterion"]), scores, _text(entry["reason"]), verdict, errors
    )


def _read_fit(body: dict[str, Any]) -> Fit:
    features = _each(_read_feature, body["features"])
    targets = _each(_read_target, body["targets"])
    tree, larger = _read_tree(body["tree"], features, targets), None
    if body["larger_tree"] is not None:
        larger = _read_tree(body["larger_tree"], features, targets)
        _require(tree.splits.items() <= larger.splits.items(), "its two trees disagree")
    names, choice = body["names"], body["size_choice"]
    read_effort: dict[type, Any] = {int: _count, float: _number}
    effort = {f.name: read_effort[type(f.default)](body["effort"][f.name]) for f in fields(Effort)}
    return Fit(
        features,
        targets,
        tree,
        larger,
        None if names is None else checked_names(_each(_text, names), tree.n_clusters),
        None if choice is None else _read_size_choice(choice),
        Effort(**effort),
        _each(_text, body["notes"]),
        _of(dict, body["settings"]),
    )
