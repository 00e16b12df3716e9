"""A tree as a SQL expression: the CASE that gives every row its output, or one output's filter."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

from aamrt_spark.model.rules import Condition, ordered_rules, standalone_rule
from aamrt_spark.model.tree import ROOT, Tree
from aamrt_spark.sql.conditions import ConditionWriter

# Engines parse a chain of ORs as a nest, and SQLite and DuckDB stop at 1,000 levels.
_MAX_ALTERNATIVES = 100


@dataclass(frozen=True)
class _Branch:
    conditions: tuple[Condition, ...]
    output: str
    leaves: tuple[int, ...]


def case_lines(
    tree: Tree,
    outputs: Mapping[int, str],
    writer: ConditionWriter,
    comment: Callable[[Sequence[int]], str] | None = None,
) -> list[str]:
    """A flat CASE that gives each leaf's entry in `outputs`; a constant if they are all one.

    Lines are kept apart so that callers can indent them: a quoted name may hold a line break.
    """
    branches = _branches(tree, outputs)
    if len(branches) == 1:
        return [branches[0].output]
    lines = []
    for branch in branches:
        start = f"WHEN {writer.all_of(branch.conditions)} THEN" if branch.conditions else "ELSE"
        remark = f"  -- {comment(branch.leaves)}" if comment else ""
        lines.append(f"  {start} {branch.output}{remark}")
    return ["CASE", *lines, "END"]


def filter_lines(tree: Tree, leaves: Sequence[int], writer: ConditionWriter) -> list[str]:
    """A condition that is true for exactly the rows in `leaves`, and safe to join with AND."""
    if len(leaves) > _MAX_ALTERNATIVES:
        chosen = set(leaves)
        case = case_lines(tree, {leaf: str(int(leaf in chosen)) for leaf in tree.leaves}, writer)
        return wrapped("", case, " = 1")
    first, *others = (writer.all_of(standalone_rule(tree, leaf).conditions) for leaf in leaves)
    if not others:
        return [first]
    return ["(", f"  ({first})", *(f"  OR ({other})" for other in others), ")"]


def share_of_rows(tree: Tree, leaves: Sequence[int]) -> str:
    share = sum(tree.nodes[leaf].n_rows for leaf in leaves) / max(tree.nodes[ROOT].n_rows, 1)
    return "under 0.1% of rows" if share < 0.001 else f"{share:.1%} of rows"


def wrapped(before: str, lines: Sequence[str], after: str = "") -> list[str]:
    result = list(lines)
    result[0] = before + result[0]
    result[-1] += after
    return result


def indented(lines: Sequence[str]) -> list[str]:
    return [f"  {line}" for line in lines]


def _branches(tree: Tree, outputs: Mapping[int, str]) -> list[_Branch]:
    """The ordered rules, less any whose rows the next would take and give the same output."""
    branches: list[_Branch] = []
    for rule in ordered_rules(tree):
        output, leaves = outputs[rule.leaf], [rule.leaf]
        while (
            branches
            and branches[-1].output == output
            and all(condition in branches[-1].conditions for condition in rule.conditions)
        ):
            leaves += branches.pop().leaves
        branches.append(_Branch(rule.conditions, output, tuple(leaves)))
    return branches
