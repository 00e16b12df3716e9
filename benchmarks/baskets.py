"""Sparse spend with planted kinds of customer, each of whom buys in a few of its kind's aisles."""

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
