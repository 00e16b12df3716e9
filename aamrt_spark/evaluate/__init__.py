"""Cluster validity indices, for a model or any labels. `docs/validation.md` defines each.

Loading a model imports this package, so scikit-learn is imported only where it is used.
"""

from aamrt_spark.evaluate.comparison import compare_fit
from aamrt_spark.evaluate.evaluation import evaluate_fit, evaluate_labels

__all__ = ["compare_fit", "evaluate_fit", "evaluate_labels"]
