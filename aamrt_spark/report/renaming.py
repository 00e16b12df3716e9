"""Which names a changed model keeps: those that a user gave, and suggested ones while true."""

from collections.abc import Collection, Mapping
from dataclasses import replace

from aamrt_spark.model.fit import Fit
from aamrt_spark.report.naming import is_true, suggested_names


def given_names(fit: Fit) -> dict[int, str]:
    """By id. Where the file does not say, they are those that could not have been suggested."""
    if fit.given_names is not None:
        return {cluster: fit.named[cluster] for cluster in fit.given_names}
    holds = is_true(fit, fit.named)
    return {cluster: name for cluster, name in fit.named.items() if not holds[cluster]}


def renamed(
    fit: Fit,
    given: Mapping[int, str],
    suggested: Mapping[int, str],
    old_names: Collection[str],
    unchanged: Collection[int] = (),
) -> Fit:
    """With names, by id. A suggested one stays if it is true, or its cluster is `unchanged`.

    No cluster gets one of the `old_names` that belonged to another.
    """
    ids = fit.tree.cluster_ids
    given = {cluster: name for cluster, name in given.items() if cluster in ids}
    suggested = {cluster: name for cluster, name in suggested.items() if cluster in ids}
    holds = is_true(fit, suggested)
    kept = {c: name for c, name in suggested.items() if c in unchanged or holds[c]} | given
    stale = {name for cluster, name in suggested.items() if cluster not in kept}
    new = suggested_names(fit, {*old_names, *kept.values()} - stale)
    names = tuple(kept.get(cluster, name) for cluster, name in zip(ids, new, strict=True))
    return replace(fit, names=names, given_names=tuple(sorted(given)))
