"""Predictions as SQL: a CASE for one tree, and a sum of them for an ensemble."""

from collections.abc import Sequence
from typing import Any

from aamrt_spark.model.errors import AamrtError, suggestion
from aamrt_spark.model.events import Events
from aamrt_spark.model.features import Value
from aamrt_spark.model.reading import Reading
from aamrt_spark.model.scoring import PREDICTION_COLUMN, Output, Scorer, balanced_sum
from aamrt_spark.sql.boundaries import Row
from aamrt_spark.sql.conditions import ConditionWriter
from aamrt_spark.sql.expressions import case_lines, indented, share_of_rows, wrapped
from aamrt_spark.sql.forms import Export
from aamrt_spark.sql.literals import double_literal, literal
from aamrt_spark.sql.options import Options, read_options


def render_predictions(
    scorer: Scorer,
    dialect: str,
    *,
    reading: Reading | None = None,
    events: Events | None = None,
    **options: Any,
) -> str:
    given = read_options(options, ("labels",), events)
    return _Predictions(scorer, dialect, given, reading, events).text()


def prediction_expressions(
    scorer: Scorer, target: str | None, probabilities: bool, writer: ConditionWriter
) -> list[str]:
    options = Options(target=target, probabilities=probabilities)
    return _Predictions(scorer, writer.dialect.name, options).bare(writer)


class _Predictions(Export):
    def __init__(
        self,
        scorer: Scorer,
        dialect: str,
        options: Options,
        reading: Reading | None = None,
        events: Events | None = None,
    ) -> None:
        super().__init__(scorer.trees, dialect, options, reading=reading, events=events)
        self._scorer = scorer
        stem = options.column or PREDICTION_COLUMN
        self._columns = scorer.columns(stem, options.target, options.probabilities)
        self._first = next(iter(self._columns.values()))

    def expressions(self, writer: ConditionWriter) -> dict[str, list[str]]:
        return {name: self._expression(output, writer) for name, output in self._columns.items()}

    def possible_values(self) -> dict[str, list[str]]:
        return {
            name: [self._literal(value, output) for value in output.classes]
            for name, output in self._columns.items()
        }

    def is_text(self, column: str) -> bool:
        return self._columns[column].type == "string"

    def expected(self, row: Row) -> str:
        return self._literal(self._first.value(self._scorer.scores_of_row(row)), self._first)

    def chosen_leaves(self) -> list[int]:
        if self.trees[1:] or len(self._columns) > 1 or not self._first.classes:
            raise AamrtError(
                "The form 'where' picks one class of a single tree. For the leaves of a regression "
                "tree, use as_clusters (--as-clusters) first."
            )
        wanted = str(self.options.cluster)
        by_leaf = {n: str(value) for n, value in self._scorer.leaf_values(self._first).items()}
        if wanted not in by_leaf.values():
            raise AamrtError(f"No leaf predicts {wanted!r}. {suggestion(wanted, by_leaf.values())}")
        return [leaf for leaf, value in by_leaf.items() if value == wanted]

    def comment(self, leaves: Sequence[int]) -> str:
        return share_of_rows(self.trees[0], leaves)

    def _literal(self, value: Value, output: Output) -> str:
        if isinstance(value, float):
            return double_literal(value, self.dialect)
        return literal(value, output.type, self.dialect)

    def _expression(self, output: Output, writer: ConditionWriter) -> list[str]:
        if not self.trees[1:] or len(output.classes) == 1:
            comment = self.comment if self.options.comments else None
            return case_lines(self.trees[0], self._leaf_literals(output, 0), writer, comment)
        sums = [self._sum(Output(range(c, c + 1)), writer) for c in output.channels]
        if not output.classes:
            return sums[0]
        *classes, last = (self._literal(value, output) for value in output.classes)
        if len(sums) == 2:
            lines = ["CASE WHEN", *indented([*sums[0], ">=", *sums[1]]), f"THEN {classes[0]}"]
        else:
            before, between, after = self.dialect.greatest
            listed = [line for total in sums[:-1] for line in wrapped("", total, between)]
            lines = [f"CASE {before}", *indented([*listed, *sums[-1]]), after]
            for total, value in zip(sums, classes, strict=False):
                lines += indented(wrapped("WHEN ", total, f" THEN {value}"))
        return [*lines, f"ELSE {last} END"]

    def _sum(self, output: Output, writer: ConditionWriter) -> list[str]:
        def term(position: int) -> list[str]:
            lines = case_lines(self.trees[position], self._leaf_literals(output, position), writer)
            return wrapped("TRY(", lines, ")") if self.dialect.max_comparisons else lines

        def plus(first: list[str], second: list[str]) -> list[str]:
            return [*wrapped("(", first), *wrapped("+ ", second, ")")]

        return balanced_sum(term, range(len(self.trees)), plus)

    def _leaf_literals(self, output: Output, position: int) -> dict[int, str]:
        values = self._scorer.leaf_values(output, position)
        return {leaf: self._literal(value, output) for leaf, value in values.items()}
