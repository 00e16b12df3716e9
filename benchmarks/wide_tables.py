"""Tables in which no single column says much: baskets, boxes to tick, and questionnaires."""

import numpy as np
import pandas as pd


def sparse_spend(seed, n_rows=4000, n_kinds=4, n_aisles=100, strays=0.0, is_even=True):
    """The table and each row's kind. Everyone also buys in `strays` other aisles, on average."""
    rng = np.random.default_rng(seed)
    shares = np.ones(n_kinds) if is_even else rng.uniform(1, 3, n_kinds)
    kinds = rng.choice(n_kinds, n_rows, p=shares / shares.sum())
    owners = rng.permutation(n_aisles) % n_kinds
    appeal = np.ones(n_aisles) if is_even else rng.lognormal(0, 0.5, n_aisles)
    waits = rng.exponential(1 / appeal, (n_rows, n_aisles))
    waits[owners != kinds[:, None]] = np.inf
    buys = waits.argsort().argsort() < rng.integers(3, 6, (n_rows, 1))
    buys |= rng.random(buys.shape) < strays / n_aisles
    spend = (buys * rng.lognormal(3, 0.8, buys.shape)).round(2)
    return pd.DataFrame(spend, columns=[f"aisle_{i}" for i in range(n_aisles)]), kinds


def ticked_boxes(seed, n_rows=3000, n_kinds=4, n_boxes=24, eagerness=1.0):
    """Each kind favours its own boxes, and some respondents tick more of all. With their kinds."""
    rng = np.random.default_rng(seed)
    kinds = rng.integers(n_kinds, size=n_rows)
    logits = 2.5 * (np.arange(n_boxes) % n_kinds == kinds[:, None]) - 1.5
    logits += rng.normal(0, eagerness, (n_rows, 1))
    ticks = (rng.logistic(size=logits.shape) < logits).astype(int)
    return pd.DataFrame(ticks, columns=[f"box_{i}" for i in range(n_boxes)]), kinds


def questionnaire(seed, n_rows=1500, traits=("calm", "social"), n_items=5):
    """Answers from 1 to 5, of which 2% are missing. A trait's last item is worded the other way."""
    rng, table = np.random.default_rng(seed), {}
    for trait in traits:
        level = rng.normal(size=n_rows)
        for item in range(1, n_items + 1):
            answers = 3 + (-0.8 if item == n_items else 0.8) * level + rng.normal(size=n_rows)
            is_given = rng.random(n_rows) > 0.02
            table[f"{trait}_{item}"] = np.where(is_given, answers.round().clip(1, 5), np.nan)
    return pd.DataFrame(table)
