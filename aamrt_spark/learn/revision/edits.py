"""An owner's edits: merge clusters, split one, or move a threshold. Each recounts all rows."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from numbers import Integral
from typing import Any

import numpy as np

from aamrt_spark.learn.baseline import after_edit
from aamrt_spark.learn.fitting import on_rows
from aamrt_spark.learn.outcome.steering import as_grown
from aamrt_spark.learn.revision.inheritance import (
    known_from,
    recorded_settings,
    still_excluding,
    with_absent_outcome,
)
from aamrt_spark.learn.revision.recount import Recount, empty_leaves, recount
from aamrt_spark.learn.revision.resizing import divided
from aamrt_spark.learn.revision.rules import Rules, position_of
from aamrt_spark.learn.revision.typed import split_at
from aamrt_spark.model.clusters import check_ids, cluster_nodes
from aamrt_spark.model.columns import Column
from aamrt_spark.model.errors import AamrtError, listing
from aamrt_spark.model.features import find_columns
from aamrt_spark.model.fit import Fit
from aamrt_spark.model.tree import MAX_DEPTH, MAX_LEAVES, ROOT, Node, Split, depth_of
from aamrt_spark.prepare.kinds import holds_dates, why_scattered
from aamrt_spark.prepare.selection import Selection
from aamrt_spark.report.renaming import renamed
from aamrt_spark.report.text import changes, cluster_noun
from aamrt_spark.report.words import in_prose, node_test
from aamrt_spark.stats.backend import Backend
from aamrt_spark.tree.rows import RowsInMemory
from aamrt_spark.tree.training import TrainingData


def merge(backend: Backend, fit: Fit, clusters: Any) -> Fit:
    is_list = isinstance(clusters, Iterable) and not isinstance(clusters, str)
    ids = check_ids(list(clusters) if is_list else [clusters], fit.named)
    if len(ids := sorted(set(ids))) < 2:
        raise AamrtError(
            f"Merging takes two or more different ids or names, such as [0, 1], not {ids}."
        )
    noun = cluster_noun(fit)
    if len({fit.parts[cluster] for cluster in ids}) > 1:
        raise AamrtError(
            f"The {noun}s {in_prose(ids)} lie in different parts of "
            f"first_split={fit.settings['first_split']!r}, which none may straddle. Merge within "
            "a part, or group the column's values and fit again."
        )

    def change(rules: Rules, _: RowsInMemory) -> Rules:
        return replace(
            rules.merged(ids), whole=rules.whole | {ids[0]}, added=rules.added + 1 - len(ids)
        )

    said = f"Merged the {noun}s {in_prose(ids)} into {ids[0]}."
    return _told(_edited(backend, fit, change), fit, said, ids)


def split(backend: Backend, fit: Fit, cluster: Any, on: str | None) -> Fit:
    (cluster,), noun = check_ids([cluster], fit.named), cluster_noun(fit)
    leaves = fit.tree.members[cluster]
    if depth_of(max(leaves)) >= MAX_DEPTH or len(fit.tree.leaves) + len(leaves) > MAX_LEAVES:
        raise AamrtError(
            f"A tree has at most {MAX_LEAVES:,} rules, of {MAX_DEPTH} tests. Merge some first."
        )
    column = None if on is None else _splittable(backend, fit, on)

    def change(rules: Rules, rows: RowsInMemory) -> Rules:
        feature = None if column is None else position_of(column, rules.encoding)
        if not (found := divided(rules, cluster, rows, feature)):
            which = "rows" if rows.weight >= backend.count() else "sampled rows"
            raise AamrtError(
                f"No cut on {'any column' if on is None else repr(column)} divides the {which} of "
                f"{noun} {cluster} into two that differ. Name another column or {noun}."
            )
        new = found[0]
        pinned = rules.pinned | (set(new.cuts.values()) - set(rules.cuts.values()))
        return replace(
            new, pinned=pinned, whole=rules.whole | {cluster, rules.next_id}, added=rules.added + 1
        )

    counted = _edited(backend, fit, change, {} if column is None else {column: []})
    tree = counted.fit.tree
    cut_off = [leaf for leaf in tree.members[fit.next_id] if leaf // 2 in leaves]
    where = f", where {node_test(counted.fit, cut_off[0])}" if cut_off else ""
    said = f"Split {noun} {fit.next_id} off {noun} {cluster}{where}."
    return _told(counted, fit, said, [cluster])


def move_cut(backend: Backend, fit: Fit, line: Any, value: Any) -> Fit:
    """A printed line shows its parent's test. The root shows none, so it stands for the first."""
    tree = fit.tree
    if not (
        isinstance(line, Integral)
        and not isinstance(line, bool)
        and line in tree.nodes
        and tree.splits
    ):
        numbers = (
            f"Those with a test are {listing(sorted(tree.nodes)[1:])}"
            if tree.splits
            else "It has no cut"
        )
        raise AamrtError(f"The tree has no test at node {line!r}. {numbers}: see print(model).")
    line = max(int(line), 2 * ROOT)
    node, new = line // 2, split_at(tree.splits[line // 2], value, node_test(fit, line))

    def change(rules: Rules, _: RowsInMemory) -> Rules:
        rules = rules.with_split(node, new)
        return replace(rules, pinned=rules.pinned | {rules.cuts[node]})

    counted = _edited(backend, fit, change, {new.feature.name: [new]})
    if empty := empty_leaves(counted.after):
        raise AamrtError(
            f"Moving {node_test(fit, line)} to {value} would leave no rows at node {empty[0]}, in "
            f"{cluster_noun(fit)} {tree.clusters[empty[0]]}. Choose a value among its rows."
        )
    said = f"Moved {node_test(fit, line)} to {node_test(counted.fit, line)}."
    return _told(counted, fit, said, [])


def _splittable(backend: Backend, fit: Fit, on: Any) -> str:
    if not isinstance(on, str | int):
        raise AamrtError(f"on={on!r} is not allowed: it must be the name of one column or score.")
    names = [*backend.names, *(score.name for score in fit.scores)]
    (name,) = find_columns([str(on)], names)
    allowed = recorded_settings(fit, backend.names)
    if allowed.split_on and name not in find_columns(
        [*allowed.must_split_on, *allowed.split_on], names
    ):
        raise AamrtError(
            f"Rules may not test {name!r}: split_on has {listing(allowed.split_on)}. Name one."
        )
    return name


def _edited(
    backend: Backend,
    fit: Fit,
    change: Callable[[Rules, RowsInMemory], Rules],
    to_test: dict[str, list[Split]] | None = None,
) -> Recount:
    settings, known = recorded_settings(fit, backend.names), known_from(fit, backend.names, True)
    splits = dict(known.splits)
    for name, more in (to_test or {}).items():
        if name in (score.name for score in fit.scores):  # whose bins allow any cut
            continue
        (name,) = find_columns([name], backend.names)
        splits[name] = [*splits.get(name, ()), *more]
    known = replace(known, splits=splits, deviations={})  # an edit leaves the scale as it is

    def work(data: TrainingData, selection: Selection) -> Recount:
        for feature in selection.features:
            if feature.name not in known.features:
                column = Column(feature, selection.sample.column(feature.name))
                _refuse_unusable_text(column)
        old = Rules.of(fit, data.block.encoding)
        return recount(data, selection, fit, old, change(old, as_grown(data.sample, selection)))

    counted = on_rows(backend, settings, work, known=known)
    if empty := empty_leaves(counted.before):
        raise AamrtError(
            f"No row of this table reaches node {empty[0]}, in {cluster_noun(fit)} "
            f"{fit.tree.clusters[empty[0]]}. Edit with the table that was fitted, or refit first."
        )
    edited = with_absent_outcome(counted.fit, fit, backend.names, is_fresh=False)
    edited = still_excluding(edited, fit, backend.names)
    return replace(counted, fit=replace(edited, baseline=after_edit(fit, edited)))


def _refuse_unusable_text(column: Column) -> None:
    if column.feature.type == "string":
        dates = "it is text that needs converting to dates" if holds_dates(column) else None
        if why := dates or why_scattered(column):
            raise AamrtError(
                f"A rule on {column.feature.name!r} would list single values: {why}. Convert it, "
                "or name another column."
            )


def _told(counted: Recount, old: Fit, said: str, remade: Sequence[int]) -> Fit:
    """Named, and with the edit after earlier ones. A cluster of the same rows keeps its name."""
    fit = counted.fit.saying(*changes(old), f"{said} {counted.effect}")
    before, after = (
        dict(zip(f.tree.cluster_ids, cluster_nodes(f.tree, f.targets), strict=True))
        for f in (old, fit)
    )

    def is_same(a: Node, b: Node) -> bool:
        return (a.n_rows, len(a.mean)) == (b.n_rows, len(b.mean)) and np.allclose(a.mean, b.mean)

    kept = {c: name for c, name in old.named.items() if c not in remade}
    same = [cluster for cluster in kept if is_same(before[cluster], after[cluster])]
    return renamed(replace(fit, events=old.events), counted.given, kept, old.names, same)
