"""How much of the next 90 days' spend the segments of an order log explain, beside the usual grid.

    python benchmarks/orders.py FOLDER [--tables aside|tuning|all]

FOLDER holds the public logs of docs/benchmarks.md. Rules are fitted on 60% of the customers, and
judged on the others. The grid has ten cells, of recency and frequency quintiles. scikit-learn's
tree gets the same features, and has no aim but that spend.
"""

import argparse
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
import public_tables
from printing import header, line
from sklearn.tree import DecisionTreeRegressor

from aamrt_spark import Segmenter, from_events, read_table
from aamrt_spark.datasets import synthetic_orders

# The entity, time, amount and order.
ROLES = {
    "cdnow": ("customer_id", "date", "dollar_value", None),
    "online_retail": ("CustomerID", "InvoiceDate", ["Quantity", "UnitPrice"], "InvoiceNo"),
    "retail_transactions": ("customer_id", "trans_date", "tran_amount", None),
    "superstore": ("Customer ID", "Order Date", "Sales", "Order ID"),
    "generated": ("customer_id", "ordered_at", ["quantity", "price"], "order_id"),
}
# The trade's ten cells, from hibernating to champions, by quintile of recency and of frequency.
CELLS = np.array(
    [[0, 0, 1, 1, 2], [0, 0, 1, 1, 2], [3, 3, 4, 5, 5], [6, 7, 7, 5, 5], [8, 7, 7, 9, 9]]
)
FITS = {
    "Unsteered": {},
    "Steered": {"outcome": "next_spend"},
    "Steered, eight": {"outcome": "next_spend", "n_clusters": 8},
}


def quintiles(values, rng):
    """Ties are broken at random, so that the five are of one size."""
    return pd.qcut(np.lexsort([rng.random(len(values)), values]).argsort(), 5, labels=False)


def explained(labels, spend, is_fitted):
    means = pd.Series(spend[is_fitted]).groupby(labels[is_fitted]).mean()
    usual, held_out = spend[is_fitted].mean(), spend[~is_fitted]
    predicted = pd.Series(labels[~is_fitted]).map(means).fillna(usual).to_numpy()
    return 1 - ((held_out - predicted) ** 2).sum() / ((held_out - usual) ** 2).sum()


def trial(log, roles, seed):
    rng = np.random.default_rng(seed)
    customers = from_events(log, **roles, horizon_days=90)
    rows, entity = customers.table, roles["entity"]
    spend = np.log1p(rows["next_spend"].clip(0).to_numpy())
    is_fitted = rng.random(len(rows)) < 0.6
    part = log[~log[entity].isin(rows[entity][~is_fitted])]
    fitted = from_events(part, **roles, horizon_days=90, as_of=customers.as_of)
    models = [Segmenter(**settings, seed=seed).fit(fitted) for settings in FITS.values()]
    features = rows[models[0].features]
    tree = DecisionTreeRegressor(max_leaf_nodes=8, random_state=seed)
    tree.fit(features[is_fitted], spend[is_fitted])
    grid = CELLS[quintiles(-rows["recency_days"], rng), quintiles(rows["orders"], rng)]
    labels = [grid, *(model.predict(rows) for model in models), tree.apply(features)]
    return [*(explained(own, spend, is_fitted) for own in labels), models[1].n_clusters]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--tables", choices=public_tables.PARTS, default="all")
    parser.add_argument("--seeds", type=int, nargs=2, default=(100, 105))
    given = parser.parse_args()
    warnings.simplefilter("ignore")
    paths = {public_tables.name_of(p): p for p in public_tables.paths(given.folder, given.tables)}
    logs = {name: read_table(path) for name, path in paths.items() if name in ROLES}
    header("Log", "Ten cells", *FITS, "scikit-learn's tree, eight", "Steered segments")
    for name, log in (logs | {"generated": synthetic_orders(seed=given.seeds[0])}).items():
        roles = dict(zip(("entity", "time", "amount", "order"), ROLES[name], strict=True))
        grid, *others, size = np.mean([trial(log, roles, s) for s in range(*given.seeds)], axis=0)
        shown = (f"{v:.3f}" + f" ({v / grid:.2f})" * int(grid > 0.1) for v in others)
        line(name, f"{grid:.3f}", *shown, f"{size:.1f}")


if __name__ == "__main__":
    main()
