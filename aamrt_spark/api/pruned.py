"""What a pruned model keeps of the one that it came from."""

from dataclasses import replace
from itertools import count

from aamrt_spark.model.fit import Fit, Lineage
from aamrt_spark.report.renaming import given_names, renamed


def keep_ids_and_names(pruned: Fit, old: Fit) -> Fit:
    """Untouched clusters keep the names that a user gave them and, after a refit or an edit, their
    ids, suggested names and edits.
    """
    old_ids = {leaves: cluster for cluster, leaves in old.tree.members.items()}
    if old.lineage:
        fresh, members = count(old.lineage.next_id), pruned.tree.members.items()
        ids = {c: old_ids[leaves] if leaves in old_ids else next(fresh) for c, leaves in members}
        tree, edits = pruned.tree.renumbered(ids), old.edits
        edits = replace(
            edits,
            nodes=tuple(node for node in edits.nodes if node in tree.splits),
            clusters=tuple(cluster for cluster in edits.clusters if cluster in tree.members),
        )
        pruned = replace(pruned, tree=tree, lineage=Lineage(next(fresh)), edits=edits)
    same = {c: old_ids[leaves] for c, leaves in pruned.tree.members.items() if leaves in old_ids}
    given = given_names(old)
    kept = old.named if old.lineage else given
    return renamed(
        pruned,
        {cluster: given[own] for cluster, own in same.items() if own in given},
        {cluster: kept[own] for cluster, own in same.items() if own in kept},
        kept.values(),
        same,
    )
