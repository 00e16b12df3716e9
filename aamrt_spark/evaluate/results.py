"""What an evaluation and a comparison return, and how they print."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import pandas as pd

from aamrt_spark.model.errors import suggestion

_BETTER = {"sse": "lower", "davies_bouldin": "lower"}
_HAVE_BASELINE = ("purity", "accuracy")
_MAX_LINES = 40
_MAX_CLASSES = 12
_HEADINGS = {
    "calinski_harabasz": "CH",
    "davies_bouldin": "DB",
    "hubert_gamma": "gamma",
    "i_index": "I",
    "adjusted_rand": "ARI",
}


@dataclass(frozen=True, eq=False, repr=False)
class Evaluation:
    """`evaluation["silhouette"]` is one index; NaN where it is not defined.

    `indices` has each one's value, the rows behind it and whether they are a sample. `clusters`
    has a line per cluster. `cross_table` counts clusters against the truth, if one was given.
    `baseline` is then the share of its commonest class, which purity or accuracy must beat.
    For a classification tree, `clusters` has the leaves and `cross_table` counts predictions.
    """

    n_rows: int
    n_unassigned: int
    indices: pd.DataFrame
    clusters: pd.DataFrame
    cross_table: pd.DataFrame | None
    notes: tuple[str, ...]
    baseline: float = math.nan
    noun: str = "row"

    @classmethod
    def of(cls, indices: Mapping[str, tuple[Any, ...]], **fields: Any) -> "Evaluation":
        table = pd.DataFrame.from_dict(dict(indices), "index", columns=["value", "rows", "sampled"])
        return cls(indices=table.rename_axis("index"), **fields)

    def __getitem__(self, name: str) -> float:
        if name == "baseline":
            return self.baseline
        if name not in self.indices.index:
            raise KeyError(f"There is no index {name!r}. {suggestion(name, self.indices.index)}")
        return float(self.indices.at[name, "value"])

    def __repr__(self) -> str:
        shown, names = self.indices[["value"]].copy(), self.indices.index
        if self.cross_table is not None:
            shown["baseline"] = [self.baseline if n in _HAVE_BASELINE else "" for n in names]
        shown["better"] = [_BETTER.get(name, "higher") for name in names]
        shown["from"] = [
            rows_text(n, is_sampled, self.noun)
            for n, is_sampled in self.indices[["rows", "sampled"]].itertuples(index=False)
        ]
        tables = [
            shown,
            self.clusters.rename(columns={"rows": f"{self.noun}s"}),
            *([] if self.cross_table is None else [self.cross_table]),
        ]
        one = self.clusters.index.name
        several = "leaves" if one == "leaf" else "clusters"
        title = f"{len(self.clusters):,} {one if len(self.clusters) == 1 else several}"
        title += f" in {self.n_rows:,} {self.noun}s"
        parts = [title, *(_text(table, _MAX_CLASSES) for table in tables), "\n".join(self.notes)]
        return "\n\n".join(filter(None, parts))


@dataclass(frozen=True, eq=False, repr=False)
class Comparison:
    """`methods` has a line for the tree and for each other family, all on the same `n_rows` rows.

    `cost` is the share by which the tree's squared error exceeds that of k-means. With a truth,
    `baseline` is the purity of one cluster.
    """

    n_rows: int
    sampled: bool
    cost: float
    methods: pd.DataFrame
    guide: str = "kmeans"
    baseline: float = math.nan

    def __repr__(self) -> str:
        shown = self.methods.dropna(subset=["clusters"]).drop(columns=["sse", "separation", "note"])
        notes = [f"{method}: {note}" for method, note in self.methods["note"].items() if note]
        if not math.isnan(self.baseline):
            notes.insert(0, f"The baseline is the purity of one cluster, {self.baseline:.3f}.")
        parts = [
            f"The tree beside other methods, on {rows_text(self.n_rows, self.sampled)}",
            _text(shown.rename(columns=_HEADINGS)),
            "\n".join([self._verdict(), *notes]),
        ]
        return "\n\n".join(parts)

    def _verdict(self) -> str:
        if math.isinf(self.cost):
            return "k-means fits these rows exactly, and the tree does not."
        cause = "Being explainable"
        if self.guide != "kmeans":  # which does not seek the least error
            cause = f"Following the {self.guide} guide with rules"
        return f"{cause} costs {self.cost:.1%} more squared error than k-means."


def rows_text(n_rows: int, sampled: bool, noun: str = "row") -> str:
    return f"{'a sample of' if sampled else 'all'} {n_rows:,} {noun}s"


def _text(table: pd.DataFrame, most_columns: int | None = None) -> str:
    # pandas would give the name of the index a line of its own.
    heading = " / ".join(str(name) for name in (table.index.name, table.columns.name) if name)
    cells = {column: list(map(_cell, values)) for column, values in table.items()}
    shown = pd.DataFrame(cells, table.index).rename_axis(index=None, columns=heading)
    return shown.to_string(max_rows=_MAX_LINES, max_cols=most_columns)


def _cell(value: object) -> str:
    if pd.isna(value):
        return "-"
    if not isinstance(value, float):
        return f"{value:,}" if pd.api.types.is_integer(value) else str(value)
    if abs(value) >= 1e12 or 0 < abs(value) < 1e-3:
        return f"{value:.2e}"
    return f"{value:,.0f}" if abs(value) >= 1000 else f"{value:.3f}"
