"""Whether a table has clusters, and how many. Runs on the driver, on a sample.

"Choosing k" in `docs/method.md` explains the method.
"""

from aamrt_spark.choose_k.named_rules import RULES, choose_by_rule, gap_statistic
from aamrt_spark.choose_k.points import Points
from aamrt_spark.choose_k.screening import relevant_columns
from aamrt_spark.choose_k.verdict import Structure, find_structure

__all__ = [
    "RULES",
    "Points",
    "Structure",
    "choose_by_rule",
    "find_structure",
    "gap_statistic",
    "relevant_columns",
]
