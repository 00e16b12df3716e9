"""A tree as a list of nodes, each before its children."""

from collections.abc import Sequence
from typing import Any

from aamrt_spark.model.document.values import (
    amounts,
    as_count,
    as_number,
    as_text,
    as_value,
    each,
    of_type,
    require,
)
from aamrt_spark.model.features import Feature
from aamrt_spark.model.targets import Target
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

_FURTHEST_MEAN = 1e155  # a fit refuses a channel whose square overflows


def write_tree(tree: Tree) -> list[dict[str, Any]]:
    written = []
    for number in walk(tree.splits):
        node = tree.nodes[number]
        entry: dict[str, Any] = {"node": number}
        if node.split is None:
            entry["cluster"] = node.cluster
        else:
            entry["split"] = vars(node.split) | {"feature": node.split.feature.name}
        figures = ["n_rows", "error", "present", "mean"]
        figures += [name for name in ("weight", "gains") if getattr(node, name)]
        written.append(entry | {name: getattr(node, name) for name in figures})
    return written


def _read_split(entry: Any, features: dict[str, Feature]) -> Split:
    feature = features[as_text(entry["feature"])]
    missing_goes_left = of_type(bool, entry["missing_goes_left"])
    if feature.kind == "quantitative":
        given = entry["threshold"]
        require(given is not None or not missing_goes_left, "a split sends every row left")
        threshold = None if given is None else as_value(given, feature.type)
        return ThresholdSplit(feature, threshold, missing_goes_left)
    categories = each(lambda value: as_value(value, feature.type), entry["categories"])
    known = categories and set(categories) <= set(feature.categories)
    require(known, f"a split on {feature.name!r} lists the wrong categories")
    return CategorySplit(feature, categories, missing_goes_left)


def read_tree(
    entries: Any, features: Sequence[Feature], targets: Sequence[Target], has_gains: bool = True
) -> Tree:
    require(len(of_type(list, entries)) < 2 * MAX_LEAVES, f"it has over {MAX_LEAVES} leaves")
    by_name = {feature.name: feature for feature in features}
    shape = len(targets), sum(target.n_channels for target in targets)
    nodes = {}
    for entry in entries:
        is_leaf = "split" not in entry
        number = as_count(entry["node"])
        nodes[number] = node = Node(
            as_count(entry["n_rows"]),
            as_number(entry["error"], 0),
            amounts(entry["present"]),
            each(as_number, entry["mean"]),
            None if is_leaf else _read_split(entry["split"], by_name),
            as_count(entry["cluster"]) if is_leaf else None,
            as_number(entry["weight"], 0) if "weight" in entry else None,
            amounts(entry.get("gains", [])),
        )
        fits = (len(node.present), len(node.mean)) == shape and depth_of(number) <= MAX_DEPTH
        fits &= len(node.gains) == (len(features) if has_gains and not is_leaf else 0)
        fits &= all(abs(mean) < _FURTHEST_MEAN for mean in node.mean)
        require(fits and node.size and node.n_rows, f"node {number} does not fit the model")
    tree = Tree(nodes)
    whole = sorted(walk(tree.splits)) == sorted(nodes) and len(nodes) == len(entries)
    require(whole, "its nodes do not form a tree")
    return tree
