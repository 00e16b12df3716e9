"""What each node's entities did in the days after a fit's date."""

from collections.abc import Sequence
from typing import Any

import pyarrow as pa

from aamrt_spark.backends.derived import column_sql, totals
from aamrt_spark.events.engines import in_sql
from aamrt_spark.model.events import NEXT_ORDERS, NEXT_SPEND, Sequel
from aamrt_spark.model.fit import Fit
from aamrt_spark.model.tree import is_below
from aamrt_spark.sql.expressions import case_lines
from aamrt_spark.sql.steps import Step


def sequels_of(table: Any, fit: Fit, outcomes: Sequence[str]) -> dict[int, Sequel]:
    """For every node of the largest tree."""
    tree = fit.larger_tree or fit.tree
    rows = in_sql(table, [*(feature.name for feature in tree.features), *outcomes])
    leaves = {leaf: str(position) for position, leaf in enumerate(tree.leaves)}
    outputs = {
        "k_leaf": "\n".join(case_lines(tree, leaves, rows._conditions)),
        "k_orders": f"CASE WHEN {column_sql(rows, NEXT_ORDERS)} > 0 THEN 1 ELSE 0 END",
        "k_spend": column_sql(rows, NEXT_SPEND) if NEXT_SPEND in outcomes else "0",
    }
    found = totals(rows, [Step("keys", outputs)], {"k_leaf": pa.int64()}, ["k_orders", "k_spend"])
    own = {tree.leaves[leaf]: Sequel(n, int(again), spend) for leaf, n, again, spend in found}
    return {
        node: Sequel.of_all([Sequel(), *(own[leaf] for leaf in own if is_below(leaf, node))])
        for node in tree.nodes
    }
