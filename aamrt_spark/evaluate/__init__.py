"""How good a clustering is, ours or anyone's. `docs/validation.md` defines each figure.

Executors import this package, so scikit-learn is imported only inside the functions that use it.
"""

from aamrt_spark.evaluate.comparison import compare_fit
from aamrt_spark.evaluate.evaluation import evaluate_fit, evaluate_labels

__all__ = ["compare_fit", "evaluate_fit", "evaluate_labels"]
