"""Clusters as unions of leaves: their statistics, their names, and merging them."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from itertools import islice
from numbers import Real
from typing import Any

import numpy as np

from aamrt_spark.model.errors import AamrtError, listing
from aamrt_spark.model.targets import Target, channel_factors, target_of_channel
from aamrt_spark.model.tree import Node, Tree

CLUSTER_COLUMN = "cluster"
MIN_JACCARD = 0.1  # a new cluster that overlaps no old one by this much gets a new id
_MOST_LISTED = 64


def union(nodes: Sequence[Node], targets: Sequence[Target]) -> Node:
    """The pooled statistics of several nodes."""
    if len(nodes) == 1:
        return nodes[0]
    present = np.array([node.present for node in nodes])
    means = np.array([node.mean for node in nodes])
    weights = present[:, target_of_channel(targets)]
    mean = (weights * means).sum(axis=0) / np.maximum(weights.sum(axis=0), np.finfo(float).tiny)
    between = (weights * (means - mean) ** 2).sum(axis=0) @ channel_factors(targets)
    return Node(
        sum(node.n_rows for node in nodes),
        sum(node.error for node in nodes) + float(between),
        tuple(present.sum(axis=0).tolist()),
        tuple(mean.tolist()),
        weight=sum(node.size for node in nodes),
    )


def cluster_nodes(tree: Tree, targets: Sequence[Target]) -> list[Node]:
    """The statistics of each cluster."""
    return [union([tree.nodes[n] for n in leaves], targets) for leaves in tree.members.values()]


def ward_merges(
    clusters: Sequence[Node], targets: Sequence[Target], parts: Sequence[int]
) -> list[tuple[int, int, float]]:
    """Ward's agglomerative merges, down to one cluster: (kept, absorbed, error added).

    Clusters in different `parts` merge last.
    """
    nodes = list(clusters)
    owners, factors = target_of_channel(targets), channel_factors(targets)
    weights = np.array([node.present for node in nodes])[:, owners]
    means = np.array([node.mean for node in nodes])

    def costs_with(i: int) -> np.ndarray:
        joint = weights * weights[i] / np.maximum(weights + weights[i], np.finfo(float).tiny)
        return joint * (means - means[i]) ** 2 @ factors

    costs = np.array([costs_with(i) for i in range(len(nodes))])
    np.fill_diagonal(costs, np.inf)
    merges = []
    for _ in nodes[1:]:
        within = np.where(np.equal.outer(parts, parts), costs, np.inf)
        cheapest = (within if np.isfinite(within.min()) else costs).argmin()
        kept, absorbed = sorted(divmod(int(cheapest), len(nodes)))
        merges.append((kept, absorbed, float(costs[kept, absorbed])))
        nodes[kept] = union([nodes[kept], nodes[absorbed]], targets)
        weights[kept], means[kept] = np.array(nodes[kept].present)[owners], nodes[kept].mean
        costs[absorbed] = costs[:, absorbed] = np.inf
        costs[kept] = costs[:, kept] = np.where(np.isinf(costs[kept]), np.inf, costs_with(kept))
    return merges


def with_same_rows(before: np.ndarray, after: np.ndarray, weights: np.ndarray) -> set[int]:
    """The ids that kept half of their rows, which are still two thirds of all that they have."""

    def is_same(cluster: int) -> bool:
        was, now = before == cluster, after == cluster
        kept = weights @ (was & now)
        return bool(2 * kept >= weights @ was and 3 * kept >= 2 * (weights @ now))

    return set(filter(is_same, np.union1d(before, after).tolist()))


def check_ids(clusters: Iterable[Any], named: Mapping[int, str]) -> list[int]:
    """The id of each, which is given as that number or as its name."""
    ids = []
    for given in clusters:
        cluster = cluster_named(given, named) if isinstance(given, str) else given
        if isinstance(cluster, bool) or not isinstance(cluster, Real) or cluster not in named:
            raise AamrtError(f"There is no cluster {given!r}. {ids_and_names(named)}")
        ids.append(int(cluster))  # type: ignore[call-overload]
    return ids


def cluster_named(name: str, named: Mapping[int, str]) -> int | None:
    """Letter case and spaces at the ends matter only where they tell two names apart."""
    folded = name.strip().casefold()
    alike = [cluster for cluster, own in named.items() if own.strip().casefold() == folded]
    found = [cluster for cluster in alike if named[cluster] == name] or alike
    return found[0] if len(found) == 1 else None


def ids_and_names(named: Mapping[int, str]) -> str:
    lines = (f"\n  {cluster}: {name!r}" for cluster, name in islice(named.items(), _MOST_LISTED))
    return f"The ids are {listing(named, _MOST_LISTED)}, with these names:{''.join(lines)}"


def validate_names(names: Iterable[str], n_clusters: int) -> tuple[str, ...]:
    listed = (names,) if isinstance(names, str) else tuple(names)
    if not all(isinstance(name, str) and name for name in listed):
        raise AamrtError(f"Cluster names must be text and not empty, unlike some of {listed!r}.")
    if twice := [name for name, n in Counter(listed).items() if n > 1]:
        raise AamrtError(f"Two clusters would be named {twice[0]!r}. Give them different names.")
    if n_clusters != len(listed):
        raise AamrtError(f"Give {n_clusters} different names, one per cluster, not {listed!r}.")
    return listed
