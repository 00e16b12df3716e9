"""A tree as nested CASEs, in which a row meets only the tests on its own path.

It serves trees that test scores, so that each split writes its sum once, and engines that cannot
compile a long flat CASE.
"""

from collections.abc import Callable, Container
from functools import cache

from aamrt_spark.model.tree import ROOT, walk
from aamrt_spark.sql.dialect import Dialect

LEAVES_IN_ONE_METHOD = 40  # the JVM only interprets a method of over 8,000 bytes


def nested_lines(
    internal: Container[int],
    test: Callable[[int], str],
    output: Callable[[int], str],
    dialect: Dialect,
    remark: Callable[[int], str] = lambda leaf: "",
    beside: int = 0,
) -> list[str]:
    """`test` gives the condition that sends a parent's rows to a node, and `output` a leaf's value.

    Only the smaller side of a split nests, so 4,096 leaves nest at most 12 deep. An engine
    compiles the tree together with so many other branches `beside` it.
    """

    @cache
    def size(node: int) -> int:
        return size(2 * node) + size(2 * node + 1) if node in internal else 1

    test = cache(test)
    # Each WHEN in a score's sum is as much code as a leaf.
    in_scores = sum(test(2 * n).count("WHEN ") for n in walk(internal) if n in internal)
    length = size(ROOT) + in_scores + beside

    def case(node: int, indent: str) -> list[str]:
        lines = ["CASE"]
        while node in internal:
            sides = [(size(side), len(sql := test(side)), side, sql) for side in children(node)]
            *_, smaller, sql = min(sides)
            is_last = not indent and size(node) == 2  # so few rows get here
            if is_last and dialect.splits_code and length > LEAVES_IN_ONE_METHOD:
                sql += f" AND {dialect.splits_code}"
            if smaller not in internal:
                lines.append(f"{indent}  WHEN {sql} THEN {output(smaller)}{remark(smaller)}")
            else:
                first, *rest = case(smaller, f"{indent}  ")
                if dialect.max_comparisons and 2 * size(smaller) > LEAVES_IN_ONE_METHOD:
                    first, rest[-1] = f"TRY({first}", f"{rest[-1]})"
                lines += [f"{indent}  WHEN {sql} THEN {first}", *rest]
            node = smaller ^ 1
        return [*lines, f"{indent}  ELSE {output(node)}{remark(node)}", f"{indent}END"]

    return case(ROOT, "") if ROOT in internal else [output(ROOT)]


def children(node: int) -> tuple[int, int]:
    return 2 * node, 2 * node + 1
