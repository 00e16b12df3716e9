"""Reading a column of labels, of any type."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa

from aamrt_spark.model.routing import label_rows
from aamrt_spark.stats.expressions import Cluster, Label, check_label_count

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


def read_labels(key: Cluster | Label, table: pa.Table) -> Labels:
    """The values come sorted."""
    if isinstance(key, Cluster):
        return Labels(key.tree.cluster_ids, label_rows(key.tree, table, key.tree.positions))
    encoded = _dictionary_encode(table.column(key.name))
    check_label_count(key, len(encoded.dictionary) - 3)  # NaN, noise and -0.0 may yet drop out
    found = [_plain(value) for value in encoded.dictionary.to_pylist()]
    values = key.values or sorted({v for v in found if v == v and v != key.noise})
    check_label_count(key, len(values))
    codes = encoded.indices.fill_null(NO_LABEL).to_numpy()
    return Labels(values, Labels(found, codes).among(values))


def _dictionary_encode(column: pa.ChunkedArray) -> pa.DictionaryArray:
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
    """A missing value turns a pandas column of integers into floats; its labels stay integers."""
    return int(value) if isinstance(value, float) and value.is_integer() else value
