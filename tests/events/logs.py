"""A messy log, and its features worked out a line at a time in exact decimals."""

from collections import defaultdict
from datetime import date, datetime, timedelta, timezone
from decimal import Decimal

import numpy as np
import pyarrow as pa

START, LAST = datetime(2023, 1, 1), date(2024, 6, 30)
ROLES = {"entity": "who", "time": "at", "amount": ["qty", "price"], "order": "ref"}
KINDS = ["Toys", "toys", "it's {{ x }}", "Home & garden"]


def messy_log(n_customers=120, seed=0):
    """With returns, cancelled orders, missing cells, and ids that differ only in case."""
    rng, lines = np.random.default_rng(seed), []
    n_seconds = (LAST - START.date()).days * 86_400
    for number in range(n_customers):
        who = f"{'cC'[number % 2]}{number // 2}"
        first, last = sorted(rng.integers(0, n_seconds, 2))
        for order in range(rng.geometric(0.25)):
            at = START + timedelta(seconds=int(rng.integers(first, last + 1)))
            ref = rng.choice([f"{who}-{order}", None, ""], p=[0.9, 0.05, 0.05])
            own = [
                [who, at, int(rng.integers(1, 4)), int(rng.integers(1, 60)) / 10, ref, kind]
                for kind in rng.choice([*KINDS, None], rng.integers(1, 4))
            ]
            later = min(at + timedelta(int(rng.integers(0, 40))), START + timedelta(0, n_seconds))
            sent_back = own[: rng.choice([0, 1, 3], p=[0.8, 0.1, 0.1])]
            lines += own + [[who, later, -line[2], *line[3:]] for line in sent_back]
    noon = datetime(2024, 6, 30, 12)
    lines += [
        ["only returns", START, -1, 9.5, "r1", "Toys"],
        [None, noon, 1, 5.0, "g1", "Toys"],
        ["", START, 1, 5.0, "g2", "Toys"],
        ["c0", None, 1, 5.0, "u1", "Toys"],
        ["c0", START, 1, None, "n1", "Toys"],
    ]
    rng.shuffle(lines)
    names = ["who", "at", "qty", "price", "ref", "kind"]
    columns = (
        [v and str(v) if isinstance(v, str) else v for v in c] for c in zip(*lines, strict=True)
    )
    return pa.table(dict(zip(names, columns, strict=True)))


def with_times(log, clock):
    """The same days, written another way."""
    times = log["at"].to_pylist()
    written = {
        "wall": lambda at: at,
        "date": datetime.date,
        "zoned": lambda at: at.replace(tzinfo=timezone.utc),
        "digits": lambda at: int(f"{at:%Y%m%d}"),
        "seconds": lambda at: int(at.replace(tzinfo=timezone.utc).timestamp()),
    }[clock]
    return log.set_column(1, "at", pa.array([at and written(at) for at in times]))


def expected(log, as_of=LAST, *, by_order=True, priced=True, window=None, horizon=0, kinds=()):
    """Each customer's columns, in order."""
    lines = defaultdict(list)
    for line in log.to_pylist():
        if line["who"] and line["at"]:
            day = line["at"].date()
            amount = line["qty"] * Decimal(str(line["price"] or 0)) if priced else Decimal(1)
            order = (by_order and line["ref"]) or day
            lines[line["who"]].append(((as_of - day).days, order, amount, line["kind"]))
    rows = {}
    for who, own in lines.items():
        past = [line for line in own if line[0] >= 0]
        future = [line for line in own if -horizon <= line[0] < 0]
        if not (ages := _orders(past).values()):
            continue
        recent = [line for line in past if line[0] < (window or 10**9)]
        n_orders = sum(age < (window or 10**9) for age in ages)
        row = [min(ages), max(ages), n_orders]
        if priced:
            spend = float(sum(line[2] for line in recent))
            row += [spend, spend / n_orders if n_orders else None]
        row.append(sum(age < 90 for age in ages))
        row += [float(sum(line[2] for line in past if line[0] < 90))] * priced
        bought = [line for line in recent if line[2] > 0]
        for kind in kinds:
            part, whole = (sum(b[2] for b in bought if k in (b[3], ...)) for k in (kind, ...))
            row.append(float(part / whole) if whole else None)
        if horizon:
            row.append(len(_orders(future).keys() - {line[1] for line in past}))
            row += [float(sum(line[2] for line in future))] * priced
        rows[who] = row
    return rows


def _orders(lines):
    """The age of each whose total is positive."""
    totals, ages = defaultdict(Decimal), defaultdict(list)
    for age, order, amount, _ in lines:
        totals[order] += amount
        ages[order].append(age)
    return {order: max(ages[order]) for order in totals if totals[order] > 0}


def by_key(rows):
    rows = list(rows)
    keyed = {key: [None if v != v else v for v in values] for key, *values in rows}
    assert len(keyed) == len(rows)
    return keyed


def rows_of(table):
    return [tuple(row.values()) for row in table.to_pylist()]
