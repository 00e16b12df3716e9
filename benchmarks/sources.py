"""Speed and memory on local files and in PostgreSQL, beside scikit-learn and faiss.

    python benchmarks/sources.py SCRATCH_FOLDER --postgres postgresql://localhost/scratch

Needs a quiet machine, faiss-cpu, psycopg, and 5 GB in the folder. In the database it creates, and
drops, the table aamrt_benchmark. Times are medians of the repeats.

The peers' times include reading and scaling. scikit-learn makes one start, and faiss trains on a
sample and then assigns all rows. The export is psql's COPY as CSV, read by pyarrow, from a server
on the same machine with its default settings. Each command has a process of its own.
"""

import argparse
import io
import subprocess
import sys
import tempfile
import warnings
from functools import partial
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv
import pyarrow.parquet as pq
import tables
from printing import geometric_means, header, line
from sklearn.cluster import KMeans
from timing import timed

from aamrt_spark import AAMRT, AamrtWarning, Segmenter, database_table, evaluate_labels

K = tables.N_GROUPS
TABLE = "aamrt_benchmark"
# A child's peak starts from its parent's size, so a small process stands between.
_METER = """import resource, subprocess, sys
subprocess.run(sys.argv[1:], check=True, capture_output=True)
usage = resource.getrusage(resource.RUSAGE_CHILDREN)
print(usage.ru_utime + usage.ru_stime, usage.ru_maxrss)"""


def as_points(table, dtype):
    """Standardised numbers with gaps filled, and an indicator for each category."""
    columns = []
    for column in table.columns:
        if pa.types.is_string(column.type) or pa.types.is_boolean(column.type):
            values = column.unique().drop_null()
            columns += [pc.equal(column, v).fill_null(False).to_numpy() for v in values]
        else:
            numbers = column.cast(pa.float64()).fill_null(pc.mean(column)).to_numpy()
            columns.append((numbers - numbers.mean()) / numbers.std())
    return np.array(columns, dtype).T.copy()


def scikit_learn(table, seed):
    points = as_points(table, np.float64)
    return KMeans(K, n_init=1, random_state=seed, copy_x=False).fit(points).labels_


def with_faiss(table, seed):
    """It trains on a sample, and then assigns all rows."""
    import faiss

    points = as_points(table, np.float32)
    k_means = faiss.Kmeans(points.shape[1], K, seed=seed)
    k_means.train(points)
    return k_means.assign(points)[1]


def error_of(table, labels):
    return evaluate_labels(table.append_column("label", [labels]), "label", resamples=0)["sse"]


def files(arguments):
    header("Data", "Fit", "Seconds", "Times faster", "SSE")
    ratios = {"`AAMRT(8)`": [], "`Segmenter()`": []}
    for shape in arguments.shapes:
        path = tables.parquet(arguments.folder, shape, arguments.rows)
        base = None
        for name, peer in (("scikit-learn KMeans", scikit_learn), ("faiss", with_faiss)):
            seconds, shown, labels = timed(
                lambda seed, peer=peer, path=path: peer(pq.read_table(path), seed),
                arguments.repeats,
            )
            error = error_of(pq.read_table(path), labels[0])
            ratio = f"{base / seconds:.1f}" if base else ""
            line("" if base else shape, name, shown, ratio, f"{error:,.0f}")
            base = base or seconds
        for name, own in ratios.items():
            own.append(ours(name, partial(str, path), base, arguments.repeats))
    geometric_means(ratios)


def ours(name, open_table, base, repeats):
    make = Segmenter if "Segmenter" in name else partial(AAMRT, K)
    seconds, shown, models = timed(lambda seed: make(seed=seed).fit(open_table()), repeats)
    error = "" if make is Segmenter else f"{models[0].error:,.0f}"  # it has a space of its own
    line("", name, shown, f"**{base / seconds:.1f}**", error)
    return base / seconds


def postgres(arguments):
    import psycopg

    header("Data", "Fit", "Seconds", "Times faster", "SSE")
    for shape in arguments.shapes:
        table = pq.read_table(tables.parquet(arguments.folder, shape, arguments.rows))
        with psycopg.connect(arguments.postgres, autocommit=True) as connection:
            load(connection, table)
            try:
                export = partial(exported, arguments.postgres, table.schema)
                base, shown, labels = timed(lambda s, read=export: scikit_learn(read(), s), 1)
                line(shape, "Export, then KMeans", shown, "", f"{error_of(table, labels[0]):,.0f}")
                stored = partial(database_table, arguments.postgres, TABLE)
                ours("`AAMRT(8)`", stored, base, arguments.repeats)
            finally:
                connection.execute(f"DROP TABLE {TABLE}")


def load(connection, table):
    types = {"double": "float8", "int64": "bigint", "string": "text", "bool": "boolean"}
    columns = ", ".join(f"{field.name} {types[str(field.type)]}" for field in table.schema)
    connection.execute(f"CREATE UNLOGGED TABLE {TABLE} ({columns})")
    with connection.cursor().copy(f"COPY {TABLE} FROM STDIN (FORMAT csv)") as copy:
        for batch in table.to_batches(50_000):
            text = io.BytesIO()
            pa.csv.write_csv(batch, text, pa.csv.WriteOptions(include_header=False))
            copy.write(text.getvalue())
    connection.execute(f"VACUUM ANALYZE {TABLE}")


def exported(url, schema):
    """With psql's own COPY, which is quicker than any loop over the rows in Python."""
    query = f"SET synchronize_seqscans = off; COPY {TABLE} TO STDOUT (FORMAT csv, HEADER)"
    command = ["psql", "-qX", url, "-c", query]
    options = pa.csv.ConvertOptions(
        column_types=schema, true_values=["t"], false_values=["f"], strings_can_be_null=True
    )
    with subprocess.Popen(command, stdout=subprocess.PIPE) as psql:
        return pa.csv.read_csv(psql.stdout, convert_options=options)


def cost_of(*command):
    """The CPU seconds and peak megabytes of a command, in a process of its own."""
    command = [sys.executable, "-m", "aamrt_spark", *map(str, command), "--quiet"]
    seconds, kilobytes = subprocess.check_output([sys.executable, "-c", _METER, *command]).split()
    return f"{float(seconds):.1f}", int(kilobytes) >> 10


def commands(arguments):
    header("Input", "`fit`, CPU seconds", "Peak MB", "`label`, CPU seconds", "Peak MB")
    small = Path(arguments.folder, "small.csv")
    pa.csv.write_csv(tables.chunk("mixed", 2000, 20, 0), small)
    inputs = {"2,000 rows of CSV": small}
    for n_rows in (arguments.rows // 2, 5 * arguments.rows):
        path = tables.parquet(arguments.folder, "blobs", n_rows, n_files=n_rows // 500_000 or 1)
        inputs[f"{n_rows:,} rows of Parquet"] = path
    for name, path in inputs.items():
        with tempfile.TemporaryDirectory(dir=arguments.folder) as out:
            fit = cost_of("fit", path, "--clusters", K, "--out", out)
            line(name, *fit, *cost_of("label", out, path, "--out", f"{out}/labelled.parquet"))


def main():
    parts = {part.__name__: part for part in (commands, files, postgres)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder")
    parser.add_argument("--postgres", metavar="URL")
    parser.add_argument("--rows", type=int, default=4_000_000)
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--parts", nargs="+", choices=parts, default=parts)
    parser.add_argument("--shapes", nargs="+", choices=tables.SHAPES, default=tables.SHAPES)
    arguments = parser.parse_args()
    warnings.simplefilter("ignore", AamrtWarning)
    for name, part in parts.items():
        if name in arguments.parts and (arguments.postgres or part is not postgres):
            print(f"\n## {name}")
            part(arguments)


if __name__ == "__main__":
    main()
