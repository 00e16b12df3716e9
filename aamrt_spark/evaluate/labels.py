"""Where labels come from: a tree or a column of any type. Runs on the driver and on executors."""

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass
from itertools import islice
from typing import Any

import numpy as np
import pyarrow as pa

from aamrt_spark.backends.base import add_into
from aamrt_spark.model.errors import AamrtError
from aamrt_spark.model.routing import label_rows
from aamrt_spark.model.tree import Tree

MAX_VALUES = 1000
NO_LABEL = -1


@dataclass(frozen=True, eq=False)
class Labels:
    """Some rows' labels: `codes` are positions in `values`, or NO_LABEL."""

    values: Sequence[Any]
    codes: np.ndarray

    def among(self, values: Sequence[Any]) -> np.ndarray:
        """Each row's position in another list of values, or NO_LABEL."""
        positions = {value: position for position, value in enumerate(values)}
        lookup = [positions.get(value, NO_LABEL) for value in self.values]
        return np.array([*lookup, NO_LABEL])[self.codes]


@dataclass(frozen=True)
class TreeLabels:
    tree: Tree

    @property
    def most(self) -> int:
        return self.tree.n_clusters

    def read(self, batch: pa.Table) -> Labels:
        return Labels(self.tree.cluster_ids, label_rows(self.tree, batch, self.tree.positions))

    def check_count(self, n_values: int) -> None:
        """A tree cannot give more labels than it has."""


@dataclass(frozen=True)
class ColumnLabels:
    """NULL, NaN and the `noise` value are no label. Values come sorted."""

    name: str
    noise: int | None = None
    most: int = MAX_VALUES

    def read(self, batch: pa.Table) -> Labels:
        encoded = _encoded(batch.column(self.name))
        self.check_count(len(encoded.dictionary) - 3)  # NaN, noise and -0.0 may yet drop out
        found = [_plain(value) for value in encoded.dictionary.to_pylist()]
        values = sorted({value for value in found if value == value and value != self.noise})
        self.check_count(len(values))
        codes = encoded.indices.fill_null(NO_LABEL).to_numpy()
        return Labels(values, Labels(found, codes).among(values))

    def check_count(self, n_values: int) -> None:
        if n_values > self.most:
            raise AamrtError(
                f"Column {self.name!r} has more than {self.most:,} different values, too many for "
                "clusters or classes. Name another column, or group its values first."
            )


Labeller = TreeLabels | ColumnLabels


@dataclass(frozen=True)
class Tally:
    """A total per label. It stops growing just past `most` labels, for the driver to refuse."""

    totals: Mapping[Hashable, Any]
    most: int

    def __add__(self, other: "Tally") -> "Tally":
        totals = dict(self.totals)
        add_into(totals, other.totals.items())
        return Tally(dict(islice(totals.items(), self.most + 1)), self.most)


def _encoded(column: pa.ChunkedArray) -> pa.DictionaryArray:
    array = column.combine_chunks()
    if pa.types.is_dictionary(array.type):
        array = array.dictionary_decode()  # its dictionary may list values that no row has
    try:
        if not pa.types.is_null(array.type):
            return array.dictionary_encode()
    except pa.ArrowNotImplementedError:
        pass  # lists, structs and the like are compared as text
    texts = [None if value is None else str(value) for value in array.to_pylist()]
    return pa.array(texts, pa.string()).dictionary_encode()


def _plain(value: Any) -> Any:
    """A gap turns a pandas column of integers into floats; its labels are still integers."""
    return int(value) if isinstance(value, float) and value.is_integer() else value
