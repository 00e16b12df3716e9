"""Seeded tables of four plain groups, and the kinds of mess that hide them."""

import numpy as np
import pandas as pd


def planted(seed, n_rows=4000):
    """The table and each row's group. Any two groups lie 6 deviations apart in two columns."""
    rng = np.random.default_rng(seed)
    groups = rng.choice(4, n_rows, p=rng.dirichlet([25] * 4))
    corners = np.array([[0, 0, 0], [1, 1, 0], [1, 0, 1], [0, 1, 1]])
    centres = 6 * np.hstack([corners, rng.random((4, 2))]) + rng.uniform(4, 8, 5)
    values = centres[groups] + rng.normal(size=(n_rows, 5))
    return pd.DataFrame(values).add_prefix("x"), groups


def far_values(table, rng):
    return table.mask(rng.random(table.shape) < 0.003, 200 * table)


def exponentiated(table, rng):
    return np.exp(table * rng.uniform(0.3, 1, table.shape[1]))


def placeholders(table, rng):
    return table.mask(rng.random(table.shape) < 0.1, -999)


def copies(table, rng):
    noise = rng.normal(size=len(table))
    return table.assign(
        **{f"copy{i}": (i + 1) * (noise + 0.05 * rng.normal(size=len(table))) for i in range(6)}
    )


def codes_and_ids(table, rng):
    size = len(table)
    return table.assign(
        customer=rng.permutation(size) + 1,
        postcode=rng.choice(rng.integers(10_000, 99_999, 40), size),
        store_number=rng.choice([*range(101, 110), *range(701, 712)], size),
        depot=rng.choice(rng.integers(1000, 9999, 12), size),
        reference=rng.integers(10**8, 10**9, size),
    )


def rare_flags(table, rng):
    shares = rng.uniform(0.005, 0.05, 6)
    return table.assign(
        **{f"flag{i}": (rng.random(len(table)) < p).astype(int) for i, p in enumerate(shares)}
    )


MESSES = {
    "none": lambda table, rng: table,
    "a few values 200 times too large": far_values,
    "exponentiated columns": exponentiated,
    "10% placeholders": placeholders,
    "six copies of an irrelevant column": copies,
    "code and id columns": codes_and_ids,
    "several rare flags": rare_flags,
}


def messy(mess, seed, n_rows=4000):
    table, groups = planted(seed, n_rows)
    return MESSES[mess](table, np.random.default_rng([seed, 1])), groups
