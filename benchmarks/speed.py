"""Speed and memory beside MLlib and scikit-learn, as ratios within one run.

    python benchmarks/speed.py SCRATCH_FOLDER

Needs a quiet machine, 16 GB of memory and 30 GB in the folder. Times are medians of the repeats.

Every fit on Spark starts from Parquet files, with k = 8. MLlib's time covers imputing, encoding,
assembling, scaling and fitting. Its assembled rows are cached, which was the fastest of the set-ups
tried. Passes are MLlib's iterations and our scans. SSE is our error for either's labels, with the
first seed. Labelling is timed on a first run, compiling included. Reads are bytes, over those of a
plain sum on Spark, and loading code counts too. Memory is the peak resident size.
"""

import argparse
import io
import json
import subprocess
import sys
import tempfile
import warnings
from contextlib import redirect_stdout
from functools import partial
from pathlib import Path

import mllib
import numpy as np
import psutil
import tables
from printing import geometric_means, header, line
from pyspark.ml.clustering import KMeans
from pyspark.ml.evaluation import RegressionEvaluator
from sklearn import preprocessing, tree
from timing import timed

from aamrt_spark import AAMRT, CART, AamrtWarning, Segmenter, evaluate_labels
from aamrt_spark.cli import main as aamrt

K = tables.N_GROUPS
FITS = {
    "`AAMRT(8)`": partial(AAMRT, K),
    "`Segmenter()`": Segmenter,
}


class Benchmark:
    def __init__(self, folder, rows, repeats, peer_repeats, shapes):
        self.peer_repeats = peer_repeats
        self.folder, self.rows, self.repeats, self.shapes = folder, rows, repeats, shapes

    def timed(self, work, repeats=None):
        median, shown, results = timed(lambda _: work(), repeats or self.repeats)
        return median, shown, results[-1]

    def read(self, shape, n_rows, n_columns=20, seed=0):
        path = tables.parquet(self.folder, shape, n_rows, n_columns, seed=seed)
        return mllib.session().read.parquet(path)

    def against_mllib(self, tables_by_shape, fits):
        header("Data", "Fit", "Seconds", "Times faster", "Passes", "SSE")
        ratios = [[*self.one_against_mllib(*each, fits)] for each in tables_by_shape.items()]
        geometric_means(dict(zip(fits, zip(*ratios, strict=True), strict=True)))

    def one_against_mllib(self, shape, table, fits):
        """Yields how many times faster each fit is."""
        base, shown, fitted = timed(
            lambda seed: mllib.fit(table, KMeans(k=K, seed=seed), shape == "mixed"),
            self.peer_repeats,
        )
        labelled = fitted[0][0].transform(mllib.filled_flags(table))
        error = sse(labelled.select(*table.columns, "prediction"))
        passes = listed(model.summary.numIter for _, model in fitted)
        line(shape, "MLlib KMeans", shown, "", passes, error)
        for name in fits:
            seconds, shown, models = timed(partial(fit_seed, table, name), self.repeats)
            model, passes = models[0], listed(model.scans for model in models)
            title = name if model.n_clusters == K else f"{name}, k = {model.n_clusters}"
            error = "" if FITS[name] is Segmenter else f"{model.error:,.0f}"  # in another space
            line("", title, shown, f"**{base / seconds:.1f}**", passes, error)
            yield base / seconds

    def warm_up(self, n_rows=240_000, n_columns=20, shape="mixed"):
        """So that no fit pays for starting the workers or for compiling Spark's own code."""
        small = self.read(shape, n_rows, n_columns)
        mllib.fit(small, KMeans(k=K), has_gaps=shape == "mixed")
        AAMRT(K, sample_size=n_rows // 10).fit(small)

    def kmeans(self):
        self.against_mllib({shape: self.read(shape, self.rows) for shape in self.shapes}, FITS)

    def limit(self):
        """No fit that counts all rows can be quicker than a plain sum of every column."""
        header("Data", "A plain sum, seconds", "`Segmenter()`, seconds", "Times as long")
        ratios = []
        for shape in self.shapes:
            table = self.read(shape, 10 * self.rows)
            base, base_shown, _ = self.timed(partial(plain_sum, table), 1)
            seconds, shown, _ = self.timed(partial(Segmenter().fit, table), 1)
            ratios.append(seconds / base)
            line(shape, base_shown, shown, f"**{ratios[-1]:.1f}**")
        geometric_means({"`Segmenter()`": ratios})

    def reads(self):
        """The bytes that `aamrt segment` reads, report included, over those of a plain sum."""
        header("Data", "On Spark", "In process")
        for shape in self.shapes:
            path = tables.parquet(self.folder, shape, self.rows)
            once = bytes_read(partial(plain_sum, self.read(shape, self.rows)))
            found = (bytes_read(partial(segment, path, engine)) for engine in ("spark", "local"))
            line(shape, *(f"{n_bytes / once:.2f}" for n_bytes in found))

    def transform(self):
        header("Data", "Labels alone, times faster", "Labels with all columns")
        for shape in self.shapes:
            table = self.read(shape, self.rows)
            pipeline = mllib.fit(table, KMeans(k=K), shape == "mixed")[0]
            model, ratios = AAMRT(K).fit(table), []
            labelled = (
                pipeline.transform(mllib.filled_flags(table)),
                model.transform(table, "prediction"),
            )
            for kept in ([], table.columns):
                peer, own = (
                    self.timed(partial(discard, t.select(*kept, "prediction")))[0] for t in labelled
                )
                ratios.append(f"{peer / own:.1f}")
            line(shape, *ratios)

    def labels(self):
        """Each size's first run, compiling included, over that of the smallest tree."""
        table, sizes = self.read("skewed", self.rows), (8, 48, 128, 512)
        model = AAMRT(max(sizes), search="greedy").fit(tables.chunk("skewed", 20_000, 20, 0))
        header("Leaves", "`transform`, seconds", "The SQL, seconds", "A flat CASE, seconds")
        for size in sizes:
            pruned = model.prune(size)
            flat = pruned.to_sql("duckdb")  # whose tests of these columns Spark reads too
            labelled = (
                pruned.transform(table),
                table.selectExpr(pruned.to_sql("spark"), "*"),
                *[table.selectExpr("*", flat)] * (size <= 48),
            )
            shown = [self.timed(partial(discard, each), 1)[1] for each in labelled]
            line(size, *shown, *[""] * (size > 48))

    def wide(self):
        self.warm_up(20_000, 500, "blobs")  # Spark reads wide rows with other code
        wide = {shape: self.read(shape, self.rows // 20, 500) for shape in self.shapes}
        self.against_mllib(wide, ["`AAMRT(8)`"])

    def cart(self):
        """The target depends on five columns, and errors are those of rows not fitted."""
        target = "sin(x0) + x1 * x2 / 10 + abs(x3) + if(x4 > 1, 1, 0) + hash(x19) / 2147483648"
        table, new = (
            rows.selectExpr("*", f"{target} AS y")
            for rows in (
                self.read("skewed", self.rows),
                self.read("skewed", self.rows // 8, seed=100),
            )
        )
        header("Depth", "Bins", "MLlib, seconds", "CART, seconds", "Times faster", "RMSE ratio")
        for depth, bins in ((5, 32), (8, 256)):
            base, base_shown, peer = self.timed(partial(mllib.fit_tree, table, depth, bins))
            ours = CART("y", max_depth=depth, max_bins=bins, alpha=0)
            seconds, shown, model = self.timed(partial(ours.fit, table))
            own, theirs = (
                RegressionEvaluator(labelCol="y").evaluate(m.transform(new)) for m in (model, peer)
            )
            line(depth, bins, base_shown, shown, f"**{base / seconds:.1f}**", f"{own / theirs:.3f}")

    def memory(self):
        mllib.session().stop()
        header("Table", "Partitions", "Seconds", "Python driver, MB", "Python workers")
        for n_rows in (self.rows, 10 * self.rows):
            path = tables.parquet(self.folder, "blobs", n_rows)
            command = [sys.executable, Path(__file__).with_name("memory.py"), path]
            found = json.loads(subprocess.check_output(command).splitlines()[-1])
            line(f"{n_rows:,} x 20", *found)

    def in_process(self):
        header("Data", "Exact tree, seconds", "Greedy, times faster", "`predict_one`, microseconds")
        for shape in self.shapes:
            table = tables.chunk(shape, self.rows // 4, 20, 0).to_pandas()
            exact, points = tree.DecisionTreeRegressor(max_leaf_nodes=K), as_points(table)
            tree_seconds = self.timed(partial(exact.fit, points, points), 1)[0]
            greedy, _, model = self.timed(partial(AAMRT(K, search="greedy").fit, table))
            rows = table.head(20_000).to_dict("records")
            one = self.timed(lambda: [model.predict_one(row) for row in rows])[0] / len(rows)  # noqa: B023
            line(
                shape, f"{tree_seconds:.1f}", f"**{tree_seconds / greedy:.0f}**", f"{1e6 * one:.1f}"
            )


def sse(labelled):
    """Our error for the column `prediction`, worked out in process."""
    found = evaluate_labels(labelled.toArrow(), "prediction", resamples=0)
    return f"{found['sse']:,.0f}"


def plain_sum(table):
    """Text and flags are hashed, so that they too are read."""
    others = ("string", "boolean")
    sums = (f"sum(hash({n}))" if kind in others else f"sum({n})" for n, kind in table.dtypes)
    return table.selectExpr(*sums).collect()


def segment(path, engine):
    with tempfile.TemporaryDirectory() as out, redirect_stdout(io.StringIO()):
        aamrt(["segment", path, "--engine", engine, "--out", out, "--quiet"])


def bytes_read(work):
    """By this process and the JVM, as Linux counts them."""
    processes = [psutil.Process(), *psutil.Process().children()]
    before = sum(each.io_counters().read_chars for each in processes)
    work()
    return sum(each.io_counters().read_chars for each in processes) - before


def fit_seed(table, name, seed=0):
    return FITS[name](seed=seed).fit(table)


def listed(counts):
    return ", ".join(map(str, counts))


def as_points(table):
    numbers = table.select_dtypes("number")
    others = table.drop(columns=numbers.columns).astype(str)
    parts = [np.nan_to_num(preprocessing.scale(numbers))]
    if others.size:
        parts.append(preprocessing.OneHotEncoder(sparse_output=False).fit_transform(others))
    return np.hstack(parts)


def discard(table):
    table.write.format("noop").mode("overwrite").save()


def main():
    parts = (
        "kmeans",
        "limit",
        "reads",
        "wide",
        "transform",
        "labels",
        "cart",
        "memory",
        "in_process",
    )
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder")
    parser.add_argument("--rows", type=int, default=4_000_000)
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--peer-repeats", type=int, default=3)
    parser.add_argument("--parts", nargs="+", choices=parts, default=parts)
    parser.add_argument("--shapes", nargs="+", choices=tables.SHAPES, default=tables.SHAPES)
    arguments = parser.parse_args()
    warnings.simplefilter("ignore", AamrtWarning)
    benchmark = Benchmark(
        arguments.folder,
        arguments.rows,
        arguments.repeats,
        arguments.peer_repeats,
        arguments.shapes,
    )
    if set(arguments.parts) - {"memory", "in_process"}:
        benchmark.warm_up()
    for part in sorted(arguments.parts, key=parts.index):  # `memory` stops the session
        print(f"\n## {part}")
        getattr(benchmark, part)()


if __name__ == "__main__":
    main()
