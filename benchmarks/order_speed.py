"""A fit from an order log in Parquet, beside the engine's bare GROUP BY and a fit of its result.

    python benchmarks/order_speed.py FOLDER [--lines 20000000] [--engines duckdb] [--shares]

The logs are written to FOLDER. One customer in each has a twentieth of the lines. Every
measurement has a process of its own, which first warms up on a small log.

A customer has twenty lines on average. The GROUP BY makes five features, and `--shares` adds eight
categories to both sides. Those cost `from_events` more, since their sums are carried for every
order. Memory is the Python process's peak, which includes DuckDB but not Spark's JVM.
"""

import argparse
import json
import subprocess
import sys
import time
import warnings
from pathlib import Path

import duckdb
import mllib
import pyarrow as pa
from printing import header, line

from aamrt_spark import Segmenter, from_events

FILES, SMALL = 20, 200_000
ROLES = {"entity": "customer_id", "time": "ordered_at", "amount": "total", "order": "order_id"}
BARE = """SELECT customer_id, {last} AS recency_days, {first} AS tenure_days,
  COUNT(DISTINCT order_id) AS orders, SUM(total) AS spend,
  SUM(total) / COUNT(DISTINCT order_id) AS average_order{shares}
FROM {log} GROUP BY customer_id"""
SHARES = "".join(
    f", SUM(CASE WHEN department = 'd{i}' THEN total ELSE 0 END) / SUM(total) AS share_{i}"
    for i in range(8)
)
AGES = {
    "duckdb": "DATE '2025-12-31' - CAST({}(ordered_at) AS DATE)",
    "spark": "datediff(DATE '2025-12-31', {}(ordered_at))",
}


def written(folder, n_lines):
    """Three lines an order and twenty a customer, in the order of time."""
    path = folder / str(n_lines)
    if path.exists():
        return path
    path.mkdir(parents=True)
    for part in range(FILES):
        start, end = (n_lines * edge // FILES for edge in (part, part + 1))
        duckdb.sql(f"""COPY (
          SELECT CASE WHEN order_id % 20 = 0 THEN 0
                 ELSE CAST({n_lines // 20} * pow(hash(order_id) / 2 ** 64, 2) AS BIGINT) END
                 AS customer_id, order_id,
            TIMESTAMP '2024-01-01' + to_seconds(order_id * 3 * 730 * 86400 // {n_lines})
                 AS ordered_at,
            round(exp(5 * (hash(range, 1) / 2 ** 64)), 2) AS total,
            'd' || hash(range, 2) % 8 AS department
          FROM (SELECT range, range // 3 AS order_id FROM range({start}, {end}))
        ) TO '{path}/{part:02}.parquet'""")
    return path


def work_of(engine, way, has_shares):
    spark = mllib.session("local[*]", "6g") if engine == "spark" else None
    ages = {"last": AGES[engine].format("MAX"), "first": AGES[engine].format("MIN")}

    def from_the_log(path):
        log = spark.read.parquet(path) if spark else path
        Segmenter().fit(from_events(log, **ROLES, category="department" if has_shares else None))

    def by_hand(path):
        log = f"parquet.`{path}`" if spark else f"'{path}/*.parquet'"
        query = BARE.format(log=log, shares=SHARES * has_shares, **ages)
        rows = spark.sql(query).persist() if spark else duckdb.connect().sql(query)
        Segmenter(exclude=["customer_id"]).fit(rows if spark else pa.table(rows))
        if spark:
            rows.unpersist()

    return from_the_log if way == "ours" else by_hand


def measure(engine, way, shares, small, path):
    """Seconds, and the peak megabytes of this process."""
    warnings.simplefilter("ignore")
    work = work_of(engine, way, shares == "True")
    work(small)
    start = time.perf_counter()
    work(path)
    seconds = time.perf_counter() - start
    peak = int(Path("/proc/self/status").read_text().partition("VmHWM:")[2].split()[0]) >> 10
    print(json.dumps([seconds, peak]))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--lines", type=int, nargs="+", default=[20_000_000, 200_000_000])
    parser.add_argument("--engines", nargs="+", choices=list(AGES), default=list(AGES))
    parser.add_argument("--shares", action="store_true", help="of eight categories")
    given = parser.parse_args()
    small = written(given.folder, SMALL)
    header("Engine", "Lines", "By hand, s", "From the log, s", "Ratio", "By hand, MB", "Ours, MB")
    for engine in given.engines:
        for n_lines in given.lines:
            path, found = written(given.folder, n_lines), []
            for way in ("hand", "ours"):
                task = [engine, way, str(given.shares), small, path]
                command = [sys.executable, __file__, "--measure", *task]
                found.append(json.loads(subprocess.check_output(command).splitlines()[-1]))
            (hand, hand_mb), (ours, our_mb) = found
            ratio = f"{ours / hand:.2f}"
            line(engine, f"{n_lines:,}", f"{hand:.1f}", f"{ours:.1f}", ratio, hand_mb, our_mb)


if __name__ == "__main__":
    measure(*sys.argv[2:]) if sys.argv[1:2] == ["--measure"] else main()
