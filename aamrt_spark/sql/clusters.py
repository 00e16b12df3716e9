"""A clustering as SQL."""

from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import Any

from aamrt_spark.model.clusters import CLUSTER_COLUMN
from aamrt_spark.model.elements import Element
from aamrt_spark.model.errors import AamrtError, listing, suggestion
from aamrt_spark.model.events import Events
from aamrt_spark.model.reading import Reading
from aamrt_spark.model.routing import leaf_of_row
from aamrt_spark.model.tree import Tree
from aamrt_spark.sql.boundaries import Row
from aamrt_spark.sql.conditions import ConditionWriter
from aamrt_spark.sql.expressions import case_lines, share_of_rows
from aamrt_spark.sql.forms import Export
from aamrt_spark.sql.literals import string_literal
from aamrt_spark.sql.options import Options, read_options


def render(
    tree: Tree,
    dialect: str,
    *,
    cluster_names: Sequence[str] | None = None,
    elements: Mapping[str, Element] | None = None,
    reading: Reading | None = None,
    events: Events | None = None,
    **options: Any,
) -> str:
    """SQL that labels rows exactly as `tree` does; by default a bare CASE that gives cluster ids.

    `Options` lists the options, and docs/sql.md explains them.
    """
    given = read_options(options, ("target", "probabilities"), events)
    return _Clusters(tree, dialect, given, cluster_names, elements, reading, events).text()


def cluster_expressions(
    tree: Tree, cluster_names: Sequence[str], labels: str, writer: ConditionWriter
) -> list[str]:
    return _Clusters(tree, writer.dialect.name, Options(labels=labels), cluster_names).bare(writer)


class _Clusters(Export):
    def __init__(
        self,
        tree: Tree,
        dialect: str,
        options: Options,
        cluster_names: Sequence[str] | None,
        elements: Mapping[str, Element] | None = None,
        reading: Reading | None = None,
        events: Events | None = None,
    ) -> None:
        super().__init__([tree], dialect, options, elements, reading, events)
        self._tree, self._cluster_names = tree, cluster_names
        self._column = options.column or CLUSTER_COLUMN

    def expressions(self, writer: ConditionWriter) -> dict[str, list[str]]:
        comment = self.comment if self.options.comments else None
        return {self._column: case_lines(self._tree, self._outputs, writer, comment)}

    def possible_values(self) -> dict[str, list[str]]:
        return {self._column: list(dict.fromkeys(self._outputs.values()))}

    def is_text(self, column: str) -> bool:
        return self.options.labels == "names"

    def expected(self, row: Row) -> str:
        return self._outputs[leaf_of_row(self._tree, row)]

    def chosen_leaves(self) -> list[int]:
        wanted, names = self.options.cluster, self._cluster_names or ()
        ids = self._tree.cluster_ids
        if isinstance(wanted, str):
            chosen = [i for i, name in zip(ids, names, strict=False) if name == wanted]
        else:
            chosen = [i for i in ids if i == wanted]
        if chosen:
            return [leaf for leaf, cluster in self._tree.clusters.items() if cluster in chosen]
        by_name = isinstance(wanted, str) and names
        advice = suggestion(wanted, names) if by_name else f"Choose from the ids {listing(ids)}."
        raise AamrtError(f"The model has no cluster {wanted!r}. {advice}")

    def comment(self, leaves: Sequence[int]) -> str:
        share = share_of_rows(self._tree, leaves)
        if self._cluster_names is None or self.options.labels == "names":
            return share
        # A line break would end the comment and a brace could open a template. The share comes
        # last because in Spark a final backslash would carry the comment over to the next line.
        name = self._cluster_names[self._tree.positions[leaves[0]]].replace("<%", "< %")
        shown = "".join(c if c.isprintable() and c not in "{}$&" else " " for c in name)
        return f"{' '.join(shown.split())}: {share}"

    @cached_property
    def _outputs(self) -> dict[int, str]:
        """The SQL for what each leaf gives."""
        if self.options.labels == "ids":
            return {leaf: str(cluster) for leaf, cluster in self._tree.clusters.items()}
        if self._cluster_names is None:
            raise AamrtError(
                "The clusters have no names. Give them some with model.with_names({0: ...}), "
                "or leave `labels` as 'ids'."
            )
        literals = [string_literal(name, self.dialect) for name in self._cluster_names]
        return {leaf: literals[position] for leaf, position in self._tree.positions.items()}
