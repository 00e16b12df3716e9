"""The class whose rate says more than an accuracy does: 95% right is nothing if 5% leave."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike

from aamrt_spark.model.classes import class_keys
from aamrt_spark.model.disclosure import are_few
from aamrt_spark.model.features import Value
from aamrt_spark.model.fit import Fit
from aamrt_spark.model.tree import ROOT

_MOST_CLASSES = 10  # of more, the rarest is of no special interest


def rarer_class(classes: Sequence[Value], totals: ArrayLike, n_rows: int) -> list[Value]:
    """Its spellings among `classes`, whose weights in `n_rows` rows are `totals`.

    There are none for a single class, or for many. "Unknown" is never the one, and a stray value
    of a few rows is only if there is no other.
    """
    keys, weights = class_keys(classes), np.asarray(totals, dtype=float)
    counts: dict[str, float] = {}
    for key, weight in zip(keys, weights, strict=True):
        if key is not None and weight > 0:
            counts[key] = counts.get(key, 0.0) + n_rows * weight / weights.sum()
    usual = [key for key, count in counts.items() if not are_few(round(count, 6), n_rows)]
    candidates = usual if len(usual) > 1 else list(counts)
    if not 1 < len(candidates) <= _MOST_CLASSES:
        return []
    rarest = min(reversed(candidates), key=counts.__getitem__)  # in a tie, yes and not no
    return [value for value, key in zip(classes, keys, strict=True) if key == rarest]


def rarer_class_of(fit: Fit) -> list[Value]:
    """That of the one column that a tree predicts. An explanation's classes are only clusters."""
    (target, *others), root = fit.targets, fit.tree.nodes[ROOT]
    if others or not target.is_nominal or fit.settings.get("explain"):
        return []
    classes = target.feature.categories
    return rarer_class(classes, root.mean[: len(classes)], root.n_rows)
