"""A rule's conditions as SQL tests, each true for exactly the rows that the model would pass."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from datetime import datetime, timedelta
from typing import Any

from aamrt_spark.model.errors import AamrtError
from aamrt_spark.model.features import Feature, Value
from aamrt_spark.model.rules import Among, Between, Condition, IsMissing
from aamrt_spark.sql.dialect import Dialect
from aamrt_spark.sql.literals import literal
from aamrt_spark.sql.scores import total_sql

ALWAYS = "1 = 1"  # not every engine has TRUE
NEVER = "1 = 0"
_END_MARK = "|"  # appended to both sides, it makes trailing spaces count


class ConditionWriter:
    """`columns` holds the SQL for each feature's column, by the feature's name."""

    def __init__(self, dialect: Dialect, columns: Mapping[str, str], exact_text: bool) -> None:
        self.dialect, self.columns, self.exact_text = dialect, columns, exact_text

    def all_of(self, conditions: Sequence[Condition]) -> str:
        return " AND ".join(map(self.test, conditions)) or ALWAYS

    def test(self, condition: Condition) -> str:
        return self._on_score(condition) if condition.feature.terms else self._on_column(condition)

    def total(self, score: Feature) -> str:
        return total_sql(score, self._on_column, self.dialect)

    def _on_score(self, condition: Condition) -> str:
        """With its long sum written once."""
        if not isinstance(condition, Between):
            return NEVER
        total, above, at_most = self.total(condition.feature), condition.above, condition.at_most
        if above is None:
            return ALWAYS if at_most is None else f"{total} <= {at_most}"
        if at_most is None:
            return f"{total} > {above}"
        return f"{total} BETWEEN {int(above) + 1} AND {at_most}"  # type: ignore[arg-type]

    def _on_column(self, condition: Condition) -> str:
        if isinstance(condition, IsMissing):
            feature = condition.feature
            placeholders = self._compared(feature, "=", feature.placeholders)
            return _any_of([*self._missing(feature, nan=True), *placeholders])
        if isinstance(condition, Among):
            return self._among(condition)
        return self._between(condition)

    def _between(self, condition: Between) -> str:
        feature, dialect = condition.feature, self.dialect
        column = self.columns[feature.name]
        bounds = [
            f"{self._operand(feature)} {operator} {literal(bound, feature.type, dialect)}"
            for operator, bound in [(">", condition.above), ("<=", condition.at_most)]
            if bound is not None
        ]
        nan_passes = condition.at_most is None and (dialect.nan_is_largest or not bounds)
        if condition.or_missing:
            within = " AND ".join(bounds) or ALWAYS
            within = f"({within})" if len(bounds) > 1 else within
            placeholders = self._compared(feature, "=", condition.exceptions)
            return _any_of([within, *self._missing(feature, nan=not nan_passes), *placeholders])
        tests = bounds or [f"{column} IS NOT NULL"]
        tests += self._compared(feature, "<>", condition.exceptions)
        if nan_passes and feature.type in dialect.nan_types:
            tests.append(dialect.is_not_nan.format(column))
        return " AND ".join(tests)

    def _compared(self, feature: Feature, operator: str, values: Sequence[Value]) -> list[str]:
        operand, dialect = self._operand(feature), self.dialect
        if feature.type == "timestamp" and dialect.text_times:
            return [self._compared_as_text(feature, operator, value) for value in values]
        return [f"{operand} {operator} {self._literal(feature, v)}" for v in values]

    def _compared_as_text(self, feature: Feature, operator: str, moment: Any) -> str:
        """Stored text may end in a zone, so it sorts beside the literal but never equals it."""
        is_first = moment.replace(tzinfo=None) == datetime.min
        before = None if is_first else moment - timedelta(microseconds=1)
        within = self._between(Between(replace(feature, placeholders=()), before, moment, False))
        return f"{'NOT ' * (operator == '<>')}({within})"

    def _among(self, condition: Among) -> str:
        feature = condition.feature
        if not condition.categories:
            return ALWAYS if condition.negated else NEVER
        operand, values = self._operand(feature), self._category_literals(condition)
        equals, is_in = ("<>", "NOT IN") if condition.negated else ("=", "IN")
        size = self.dialect.max_list or len(values)
        lists = [values[start : start + size] for start in range(0, len(values), size)]
        tests = [
            f"{operand} {is_in} ({', '.join(part)})"
            if part[1:]
            else f"{operand} {equals} {part[0]}"
            for part in lists
        ]
        if condition.negated:
            return _any_of([" AND ".join(tests), *self._missing(feature, nan=False)])
        return _any_of(tests)

    def _category_literals(self, condition: Among) -> list[str]:
        feature, categories = condition.feature, condition.categories
        if self.dialect.empty_is_null and "" in categories:
            raise AamrtError(
                f"The model tells '' from NULL in column {feature.name!r}, and "
                f"{self.dialect.name} cannot. Replace '' with NULL in that column and fit again."
            )
        return [self._literal(feature, category) for category in categories]

    def _literal(self, feature: Feature, value: Value) -> str:
        """What `_operand` gives for a row that holds `value`."""
        if self._trims(feature):
            value = str(value).rstrip(" ")
        elif self._marks_end(feature):
            value = f"{value}{_END_MARK}"
        return literal(value, feature.type, self.dialect)

    def _missing(self, feature: Feature, nan: bool) -> list[str]:
        column = self.columns[feature.name]
        if nan and feature.type in self.dialect.nan_types:
            return [f"{column} IS NULL", self.dialect.is_nan.format(column)]
        return [f"{column} IS NULL"]

    def _operand(self, feature: Feature) -> str:
        dialect, column = self.dialect, self.columns[feature.name]
        if feature.type != "string" or not self.exact_text:
            return dialect.text_times.get(feature.type, "{}").format(column)
        exact = dialect.exact_text.format(column)
        if self._trims(feature):
            return f"RTRIM({exact})"
        if self._marks_end(feature):
            return f"{exact} {dialect.concatenate} {dialect.string.format(_END_MARK)}"
        return exact

    def _marks_end(self, feature: Feature) -> bool:
        return feature.type == "string" and self.exact_text and self.dialect.pads_text

    def _trims(self, feature: Feature) -> bool:
        return self.exact_text and loses_padding(feature, self.dialect)


def loses_padding(feature: Feature, dialect: Dialect) -> bool:
    """Whether the categories look like a CHAR(n)'s, and the engine would drop their spaces.

    They are all of one length, so no two become equal.
    """
    if not dialect.drops_padding or feature.type != "string":
        return False
    texts = list(map(str, feature.categories))
    return len(set(map(len, texts))) == 1 and any(text.endswith(" ") for text in texts)


def _any_of(tests: Sequence[str]) -> str:
    return f"({' OR '.join(tests)})" if len(tests) > 1 else tests[0]
