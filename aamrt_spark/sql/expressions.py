"""A tree as a SQL expression: the CASE that gives every row its output, or one output's filter."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial

from aamrt_spark.model.rules import Among, Condition, ordered_rules, side_condition, standalone_rule
from aamrt_spark.model.tree import ROOT, Tree
from aamrt_spark.sql.conditions import ConditionWriter
from aamrt_spark.sql.nesting import nested_lines

# Engines parse a chain of ORs as a nest, and SQLite and DuckDB stop at 1,000 levels.
_MAX_ALTERNATIVES = 100
_MOST_NESTED = 256  # leaves: SQL Server allows ten CASEs within each other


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
    """A CASE that gives each leaf's entry in `outputs`; a constant if they are all one.

    Lines are kept apart so that callers can indent them: a quoted name may hold a line break.
    """
    branches = _branches(tree, outputs)
    if len(branches) == 1:
        return [branches[0].output]
    # Flat rules would repeat a score's long sum.
    has_sums = bool(tree.scores) and len(tree.leaves) <= _MOST_NESTED
    if has_sums or _must_nest([branch.conditions for branch in branches], writer):

        def remark_on(leaf: int) -> str:
            return f"  -- {comment([leaf])}" if comment else ""

        test = partial(side_test, tree, writer)
        return nested_lines(tree.splits, test, outputs.__getitem__, writer.dialect, remark_on)
    limit = writer.dialect.max_comparisons
    pieces: list[list[str]] = [[]]
    size = 0
    for branch in branches:
        size += (cost := _comparisons(branch.conditions))
        if limit and size > limit and cost and pieces[-1]:
            pieces.append([])
            size = cost
        start = f"WHEN {writer.all_of(branch.conditions)} THEN" if branch.conditions else "ELSE"
        remark = f"  -- {comment(branch.leaves)}" if comment else ""
        pieces[-1].append(f"  {start} {branch.output}{remark}")
    if len(pieces) == 1:
        return ["CASE", *pieces[0], "END"]
    # Trino compiles each TRY as a method of its own. No comparison can raise what it catches.
    lines = [line for piece in pieces for line in ["TRY(CASE", *piece, "END),"]]
    return ["COALESCE(", *indented([*lines[:-1], "END)"]), ")"]


def filter_lines(tree: Tree, leaves: Sequence[int], writer: ConditionWriter) -> list[str]:
    """A condition that is true for exactly the rows in `leaves`, and safe to join with AND."""
    rules = [standalone_rule(tree, leaf).conditions for leaf in leaves]
    limit = writer.dialect.max_comparisons
    is_long = len(rules) > _MAX_ALTERNATIVES or (len(rules) > 1 and _must_nest(rules, writer))
    is_long |= bool(tree.scores and writer.dialect.splits_code)
    if is_long or (limit and sum(map(_comparisons, rules)) > limit):
        chosen = set(leaves)
        case = case_lines(tree, {leaf: str(int(leaf in chosen)) for leaf in tree.leaves}, writer)
        return wrapped("", case, " = 1")
    first, *others = map(writer.all_of, rules)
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


def side_test(tree: Tree, writer: ConditionWriter, node: int) -> str:
    """True for those of its parent's rows that reach `node`."""
    return writer.test(side_condition(tree.splits[node // 2], node % 2 == 0))


def _must_nest(rules: Sequence[Sequence[Condition]], writer: ConditionWriter) -> bool:
    limit = writer.dialect.max_flat_conditions
    return limit is not None and sum(map(len, rules)) > limit


def _comparisons(conditions: Iterable[Condition]) -> int:
    """An upper estimate of the comparisons. A list of eight values or more is one set look-up."""
    return sum(min(len(c.categories), 8) + 1 if isinstance(c, Among) else 2 for c in conditions)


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
