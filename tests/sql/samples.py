"""Tables of hard values, and trees that split exactly on them."""

import math
import random
from dataclasses import dataclass, replace
from datetime import date, datetime, timedelta, timezone
from decimal import Context, Decimal
from functools import cache

import numpy as np
import pyarrow as pa

from aamrt_spark import Model
from aamrt_spark.model.features import Feature, column_type
from aamrt_spark.model.fit import Fit
from aamrt_spark.model.routing import label_rows
from aamrt_spark.model.tree import CategorySplit, Node, ThresholdSplit, Tree, leaves_of

AWKWARD_TEXT = [
    "O'Brien", "OBrien", "a\\b", "ab", "a\\", "\\n", "${x}", "$x", "{{ x }}", "{% x %}", "{# x",
    "{{{", "{}", "é", "e", "e\u0301", "É", "gold", "Gold", "GOLD", "gold ", " gold", "gold|", "",
    " ", "two\nlines", "two\r\nlines", "tab\t", "a.b", "select", "NULL", '"', "`", "%s", "100%",
    "a_b", "?", ":x", "a;b", "-- x", "/* x", "a&b", "日本", "🙂", "🙃", "ß", "ss", "1", "01",
]  # fmt: skip
AWKWARD_NAMES = [
    "order", "user", "current_date", "true", "Mixed", "two words", "a.b", "it's", 'say "x"',
    "back`tick", "a]b", "a\\b", "${x}", "{{ x }}", "{% x", "two\nlines", "prénom", "1st", "a-b",
    "100%", "expected", "cell0",
]  # fmt: skip


@dataclass(frozen=True)
class Sample:
    """A column: `cuts` are its thresholds or categories, and `values` fill its rows."""

    feature: Feature
    arrow: pa.DataType
    cuts: list
    values: list


def ordered(name, arrow, cuts):
    values = [value for cut in cuts for value in around(cut, arrow)]
    values += [math.nan, math.inf, -math.inf, -0.0] if pa.types.is_floating(arrow) else []
    return Sample(Feature(name, column_type(arrow)), arrow, sorted(set(cuts)), [*values, None])


def nominal(name, arrow, categories, unseen=()):
    feature = Feature(name, column_type(arrow), "nominal", tuple(categories))
    return Sample(feature, arrow, categories, [*categories, *unseen, None])


def around(cut, arrow):
    """The values of a type that lie at `cut` and next to it."""
    if pa.types.is_floating(arrow):
        kind = arrow.to_pandas_dtype()
        near = [np.nextafter(kind(cut), kind(way)) for way in (-math.inf, math.inf)] if cut else []
        return [float(value) for value in [kind(cut), *near]]
    if pa.types.is_decimal(arrow):
        exact, step = Context(prec=50), Decimal(1).scaleb(-arrow.scale)
        return [exact.fma(step, n, exact.quantize(Decimal(str(cut)), step)) for n in (-1, 0, 1)]
    if pa.types.is_integer(arrow):
        return [math.floor(cut) + n for n in (-1, 0, 1)]
    step = timedelta(days=1) if pa.types.is_date(arrow) else timedelta(microseconds=1)
    return [cut - step, cut, cut + step]


def random_floats(count, most_digits, most_exponent, seed=0):
    rng = random.Random(seed)
    texts = (
        f"{rng.uniform(-9, 9):.{rng.randrange(most_digits)}f}e{rng.randint(-n, n)}"
        for n in rng.choices([1, 6, most_exponent], k=count)
    )
    return [float(text) for text in texts]


def decimals(*texts):
    return [Decimal(text) for text in texts]


_MOMENTS = [
    datetime(1999, 12, 31, 23, 59, 59, 999999),
    datetime(2024, 1, 1),
    datetime(2024, 3, 10, 2, 30),  # New York's clocks skip this time
    datetime(2024, 6, 1, 12, 0, 1, 500000),
    datetime(2024, 11, 3, 5, 30),  # and, read as UTC, this is in the hour that they repeat
    datetime(2024, 11, 3, 6, 15),
]
_INSTANTS = [moment.replace(tzinfo=timezone.utc) for moment in _MOMENTS]
_FLOATS = [-2.45, 0.0, 1e-7, 0.1, 0.3, 0.1 + 0.2, 2.35, 2.45, 3.0, 16777219.0, 1e15, 1e22, 1e23]
_DAYS = [date(1950, 6, 1), date(1969, 12, 31), date(2024, 2, 29), date(2200, 1, 1)]
SAMPLES = {
    sample.feature.name: sample
    for sample in [
        ordered("whole", pa.int64(), [-(2**63) + 1, -5, 0, 41, 2**31, 2**53, 2**53 + 1, 2**63 - 2]),
        ordered("single", pa.float32(), _FLOATS + random_floats(40, 10, 30)),
        ordered("precise", pa.float64(), [*_FLOATS, 1.65e308, *random_floats(60, 17, 250)]),
        ordered("price", pa.decimal128(12, 2), decimals("-0.01", "0", "0.1", "19.99", "1E+3")),
        ordered(
            "wide",
            pa.decimal128(38, 18),
            decimals("-1E+19", "1E-18", "0.1", "7", "12345678901234567890.123456789012345678"),
        ),
        ordered("born", pa.date32(), _DAYS),
        ordered("seen", pa.timestamp("us", "UTC"), _INSTANTS),
        ordered("clock", pa.timestamp("us"), _MOMENTS),
        nominal("flag", pa.bool_(), [False, True]),
        nominal("word", pa.string(), AWKWARD_TEXT, unseen=["new", "gOLD", "gold  "]),
        nominal("code", pa.int64(), [-1, 0, 7, 2**53 + 1], unseen=[2**53]),
        nominal("rate", pa.float32(), [float(np.float32(0.1)), 2.0, 2.5], unseen=[0.2, math.nan]),
        nominal("fee", pa.decimal128(12, 2), decimals("0.1", "2", "2.55"), unseen=decimals("2.5")),
        nominal("batch", pa.date32(), _DAYS[1:], unseen=_DAYS[:1]),
        nominal("run", pa.timestamp("us"), _MOMENTS[:4], unseen=_MOMENTS[4:]),
    ]
}  # fmt: skip


def samples_for(engine):
    return [s for name, s in SAMPLES.items() if name != "wide" or engine.holds_wide_decimals]


def pick(*names):
    return [SAMPLES[name] for name in names]


def renamed(sample, name):
    return replace(sample, feature=replace(sample.feature, name=name))


def table_of(samples, n_rows=400, seed=0):
    """Every value of every sample, shuffled, with a `row_id`."""
    rng = random.Random(seed)
    n_rows = max(n_rows, *(len(sample.values) for sample in samples))
    columns = {"row_id": pa.array(range(n_rows))}
    for sample in samples:
        # Missing values are frequent, so that some reach the deepest nodes.
        extra = rng.choices(sample.values + [None] * (len(sample.values) // 8), k=n_rows)
        values = (sample.values + extra)[:n_rows]
        rng.shuffle(values)
        columns[sample.feature.name] = pa.array(values, sample.arrow)
    return pa.table(columns)


def tree_of(splits, sizes=None):
    """A tree with one cluster per leaf."""
    sizes = sizes or {}
    nodes = {node: Node(sizes.get(node, 1), 0.0, split=split) for node, split in splits.items()}
    for cluster, leaf in enumerate(leaves_of(splits)):
        nodes[leaf] = Node(sizes.get(leaf, 1), 0.0, cluster=cluster)
    return Tree(nodes)


def model_of(tree, names=None):
    return Model(Fit(tree.features, (), tree, names=names and tuple(names), scores=tree.scores))


def random_tree(samples, table, n_leaves, seed, n_clusters=None):
    """Grown on `table`, so that no leaf is empty, as in a fitted tree."""
    rng = random.Random(seed)
    splits, rows = {}, {1: np.arange(table.num_rows)}
    while len(leaves := leaves_of(splits)) < n_leaves:
        (node,) = rng.choices(leaves, [len(rows[leaf]) - 1 for leaf in leaves])
        split = _random_split(rng.choice(samples), rng)
        part = table.select([split.feature.name]).take(rows[node])
        left = label_rows(tree_of({1: split}), part, {2: 1, 3: 0}) == 1
        if left.any() and not left.all():
            splits[node] = split
            rows[2 * node], rows[2 * node + 1] = rows[node][left], rows[node][~left]
    tree = tree_of(splits, {node: len(reaching) for node, reaching in rows.items()})
    if n_clusters:
        return tree.regrouped({leaf: rng.randrange(n_clusters) for leaf in tree.leaves})
    return tree


def _random_split(sample, rng):
    if sample.feature.kind == "nominal":
        listed = rng.sample(sample.cuts, rng.randint(1, min(len(sample.cuts), 12)))
        return CategorySplit(sample.feature, tuple(listed), rng.random() < 0.5)
    if rng.random() < 0.1:
        return ThresholdSplit(sample.feature, None, False)
    return ThresholdSplit(sample.feature, rng.choice(sample.cuts), rng.random() < 0.5)


def ladder(sample, missing_goes_left):
    """A balanced tree that tells every cut of one column from every other."""
    splits = {}

    def grow(node, cuts):
        if not cuts:
            return
        half = len(cuts) // 2
        if sample.feature.kind == "quantitative":
            splits[node] = ThresholdSplit(sample.feature, cuts[half], missing_goes_left)
            grow(2 * node, cuts[:half])
            grow(2 * node + 1, cuts[half + 1 :])
        else:
            splits[node] = CategorySplit(sample.feature, tuple(cuts[half:]), missing_goes_left)
            grow(2 * node + missing_goes_left, cuts[half + 1 :])
            grow(2 * node + (not missing_goes_left), cuts[:half])

    grow(1, sample.cuts)
    return tree_of(splits)


def chain(samples, most_cuts):
    """A small tree with one split on each column. Missing values go left and right by turns."""
    splits, node = {}, 1
    for depth, sample in enumerate(samples):
        missing_goes_left = depth % 2 == 1
        few = replace(sample, cuts=sample.cuts[:most_cuts])
        splits[node] = ladder(few, missing_goes_left).splits[1]
        node = 2 * node + (not missing_goes_left)
    return tree_of(splits)


def random_trees(samples, table):
    # With few columns, tests on one column pile up and are merged.
    choices = [samples, samples, *(samples[i : i + 2] for i in range(0, len(samples) - 1, 2))]
    return [
        random_tree(chosen, table, 10, seed, n_clusters=seed % 2 * 4)
        for seed, chosen in enumerate(choices)
    ]


@cache
def large_tree(n_leaves, n_clusters=None):
    """With its table. Built once for all engines."""
    samples = pick("whole", "precise", "price", "flag", "code")
    table = table_of(samples, 1500)
    return random_tree(samples, table, n_leaves, 0, n_clusters), table
