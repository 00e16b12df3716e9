"""From a tree and the user's options to the finished text of each form."""

import warnings
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from aamrt_spark.model.errors import AamrtError, AamrtWarning, listing, suggestion
from aamrt_spark.model.tree import Tree
from aamrt_spark.sql import dbt
from aamrt_spark.sql.check import check_lines
from aamrt_spark.sql.conditions import ConditionWriter
from aamrt_spark.sql.dialect import Dialect
from aamrt_spark.sql.dialects import dialect_named
from aamrt_spark.sql.expressions import case_lines, filter_lines, indented, share_of_rows, wrapped
from aamrt_spark.sql.literals import string_literal
from aamrt_spark.sql.names import Names
from aamrt_spark.sql.options import Options, read_options


def render(
    tree: Tree, dialect: str, *, cluster_names: Sequence[str] | None = None, **options: Any
) -> str:
    """SQL that labels rows exactly as `tree` does; by default a bare CASE that gives cluster ids.

    `Options` lists the options, and docs/sql.md explains them.
    """
    export = _Export(tree, dialect_named(dialect), cluster_names, read_options(options))
    text = "\n".join(export.lines())
    size, limit = len(text.encode()), export.dialect.max_bytes
    if limit and size > limit:
        warnings.warn(
            f"This SQL is {size:,} bytes long, and {export.dialect.name} may refuse more than "
            f"{limit:,}. Prune the model to fewer leaves, or shorten its columns' names.",
            AamrtWarning,
            stacklevel=3,
        )
    return text


@dataclass(frozen=True)
class _Export:
    tree: Tree
    dialect: Dialect
    cluster_names: Sequence[str] | None
    options: Options

    def lines(self) -> list[str]:
        options, names = self.options, self._names
        table, view = options.table or "", options.view or ""
        match options.form:
            case "where":
                return self._filter()
            case "select":
                return self._select(names.path(table))
            case "view":
                if view.casefold() == table.casefold():
                    raise AamrtError(
                        f"The view cannot have its table's name, {table!r}. Rename it."
                    )
                start = self.dialect.create_view.format(names.path(view))
                return [f"{start} AS", *self._select(names.path(table))]
            case "update":
                assignment = "\n".join(wrapped(f"{self._new_column()} = ", self._case()))
                return [self.dialect.update.format(table=names.path(table), assignment=assignment)]
            case "check":
                return self._check()
            case "dbt":
                *select, source = self._select(dbt.relation(table))
                return [*map(dbt.as_text, select), source]
            case "dbt_schema":
                values = list(dict.fromkeys(self._outputs.values()))
                return [dbt.schema(view, options.column, values, names)]
        return self._case()

    @cached_property
    def _names(self) -> Names:
        return Names(self.dialect, self.options.name_case)

    @cached_property
    def _source_names(self) -> dict[str, str]:
        """The table's name for each feature."""
        used, rename = [feature.name for feature in self.tree.features], self.options.rename
        # One mapping should serve a model and its prunings, so an unused entry is only suspect.
        for name in rename:
            if name not in used:
                advice = f" {suggestion(name, used)}" if used else ""
                message = f"`rename` has {name!r}, which no rule tests.{advice}"
                warnings.warn(message, AamrtWarning, stacklevel=2)
        return {name: rename.get(name, name) for name in used}

    @cached_property
    def _outputs(self) -> dict[int, str]:
        """The SQL for what each leaf gives."""
        if self.options.labels == "ids":
            return {leaf: str(cluster) for leaf, cluster in self.tree.clusters.items()}
        if self.cluster_names is None:
            raise AamrtError(
                "The clusters have no names. Give them some with model.with_names({0: ...}), "
                "or leave `labels` as 'ids'."
            )
        literals = [string_literal(name, self.dialect) for name in self.cluster_names]
        return {leaf: literals[cluster] for leaf, cluster in self.tree.clusters.items()}

    def _writer(self, source_names: Mapping[str, str]) -> ConditionWriter:
        qualifier, exact_text = self.options.qualifier, self.options.exact_text
        return ConditionWriter(
            self.dialect,
            {name: self._names.column(source, qualifier) for name, source in source_names.items()},
            self.dialect.loose_collation if exact_text is None else exact_text,
        )

    def _case(self, source_names: Mapping[str, str] | None = None) -> list[str]:
        writer = self._writer(source_names or self._source_names)
        comment = self._comment if self.options.comments else None
        return case_lines(self.tree, self._outputs, writer, comment)

    def _comment(self, leaves: Sequence[int]) -> str:
        share = share_of_rows(self.tree, leaves)
        if self.cluster_names is None or self.options.labels == "names":
            return share
        # A line break would end the comment and a brace could open a template. The share comes
        # last because in Spark a final backslash would carry the comment over to the next line.
        name = self.cluster_names[self.tree.clusters[leaves[0]]]
        shown = "".join(c if c.isprintable() and c not in "{}$&" else " " for c in name)
        return f"{' '.join(shown.split())}: {share}"

    def _new_column(self) -> str:
        column = self.options.column
        if column.casefold() in map(str.casefold, self._source_names.values()):
            raise AamrtError(
                f"The rules read a column named {column!r}, so the label cannot have that name. "
                "Set `column` to another."
            )
        return self._names.identifier(column)

    def _select(self, source: str) -> list[str]:
        label = wrapped("", self._case(), f" AS {self._new_column()}")
        selected = indented([f"{self.dialect.all_columns},", *label])
        return ["SELECT", *selected, f"FROM {self.dialect.table.format(source)}"]

    def _filter(self) -> list[str]:
        chosen = self._chosen_clusters()
        leaves = [leaf for leaf, cluster in self.tree.clusters.items() if cluster in chosen]
        lines = filter_lines(self.tree, leaves, self._writer(self._source_names))
        return [f"-- {self._comment(leaves)}", *lines] if self.options.comments else lines

    def _chosen_clusters(self) -> list[int]:
        wanted, names = self.options.cluster, self.cluster_names or ()
        ids = sorted(set(self.tree.clusters.values()))
        if isinstance(wanted, str):
            chosen = [i for i, name in enumerate(names) if name == wanted]
        else:
            chosen = [i for i in ids if i == wanted]
        if chosen:
            return chosen
        by_name = isinstance(wanted, str) and names
        advice = suggestion(wanted, names) if by_name else f"Choose from the ids {listing(ids)}."
        raise AamrtError(f"The model has no cluster {wanted!r}. {advice}")

    def _check(self) -> list[str]:
        # The query makes its own table, so a name that cannot be declared is free to change.
        sources = {
            name: source if self._names.can_write(source) else f"unwritable_name_{position}"
            for position, (name, source) in enumerate(self._source_names.items(), 1)
        }
        return check_lines(self.tree, self._outputs, self._case(sources), sources, self._names)
