"""An explanation of given labels, as a model whose clusters are those labels."""

from dataclasses import replace

from aamrt_spark.model.contributions import error_of
from aamrt_spark.model.errors import AamrtError
from aamrt_spark.model.fit import Edits, Fit, Lineage
from aamrt_spark.model.scoring import leaf_means
from aamrt_spark.model.tree import ROOT
from aamrt_spark.report.renaming import renamed
from aamrt_spark.report.words import value_text

_MAX_ID = 2**31 - 2


def adopted_clusters(explanation: Fit) -> Fit:
    """Whole numbers from 0 become the ids, and other labels the names. All counts as an edit."""
    if explanation.adopted is None:
        raise AamrtError(
            "This explanation lacks the figures that clusters need. If an earlier release saved "
            "it, run explain_labels again. Otherwise Segmenter refuses these columns, and says why."
        )
    feature, root = explanation.targets[0].feature, explanation.tree.nodes[ROOT]
    labels = feature.categories
    are_ids = all(type(v) in (int, float) and 0 <= v < _MAX_ID and v == int(v) for v in labels)  # type: ignore[arg-type,operator]
    ids = [int(label) for label in labels] if are_ids else list(range(len(labels)))  # type: ignore[arg-type]
    means = leaf_means(explanation.tree, explanation.targets)
    tree = explanation.adopted.tree.with_ids({leaf: ids[m.argmax()] for leaf, m in means.items()})
    agreement = int(1000 * (1 - error_of(explanation) / (root.present[0] or 1)) + 1e-9) / 1000
    said = (
        f"These were adopted from the column {feature.name!r}. The rules give {agreement:.1%} of "
        f"its labelled rows their own label, and the commonest label has {max(root.mean):.1%}."
    )
    lost = [
        value_text(label) for label, own in zip(labels, ids, strict=True) if own not in tree.members
    ]
    notes = [f"No rule gives {', '.join(lost)} in {feature.name!r}. Raise max_leaves."] * bool(lost)
    fit = replace(
        explanation.adopted.with_tree(tree),
        lineage=Lineage(max(ids) + 1, changes=(said,)),
        edits=Edits(tuple(sorted(tree.splits)), tree.cluster_ids),
        notes=(*explanation.adopted.notes, *notes),
    )
    names = (
        {}
        if are_ids
        else {own: str(label) or "blank" for own, label in zip(ids, labels, strict=True)}
    )
    return renamed(fit, names, {}, ())
