"""The functions that the Spark backend runs on executors.

Totals travel as pickles cut into small pieces. Spark 3.5 hands Python 10,000 rows at a time
whatever their size, so small rows are what bounds a worker's memory.
"""

import pickle
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import wraps
from itertools import groupby
from tempfile import SpooledTemporaryFile
from typing import Any

import numpy as np
import pyarrow as pa

from aamrt_spark.model.errors import AamrtError
from aamrt_spark.numeric.scan import Gather, Pack, add_into

PIECES = "key string, source int, position int, piece binary"
_PIECE_BYTES = 8192
_TRANSPOSED_CELLS = 32_768
_HELD_IN_MEMORY = 64 * 2**20  # bytes; more go to a temporary file
_REFUSAL = "refusal"

BatchFunction = Callable[..., Iterator[pa.RecordBatch]]


def _buffer_output(task: BatchFunction) -> BatchFunction:
    """Hold a task's output back until it has read all its input.

    With tens of megabytes going both ways at once, Linux can stall the socket to the JVM for good.
    """

    @wraps(task)
    def buffered(batches: Iterable[pa.RecordBatch], **options: Any) -> Iterator[pa.RecordBatch]:
        with SpooledTemporaryFile(_HELD_IN_MEMORY) as held:
            for batch in task(batches, **options):
                pickle.dump(batch, held, protocol=5)
            end = held.tell()
            held.seek(0)
            while held.tell() < end:
                yield pickle.load(held)

    return buffered


def append_computed(
    batches: Iterable[pa.RecordBatch],
    names: list[str],
    added: list[str],
    compute: Callable[[pa.Table], list[pa.Array]],
) -> Iterator[pa.RecordBatch]:
    for batch in batches:
        arrays = compute(pa.Table.from_batches([batch]).rename_columns(names))
        yield pa.RecordBatch.from_arrays([*batch.columns, *arrays], [*batch.schema.names, *added])


@_buffer_output
def pack_batches(
    batches: Iterable[pa.RecordBatch], packs: list[list[str]], pack: Pack, rows: int
) -> Iterator[pa.RecordBatch]:
    for table in _rebatch((_unpack(batch, packs) for batch in batches), rows):
        yield pa.RecordBatch.from_arrays([pack(table)], ["cells"])


def add_batches(
    batches: Iterable[pa.RecordBatch], packs: list[list[str]], gather: Gather, rows: int
) -> Iterator[pa.RecordBatch]:
    """One partition's totals, whose `source` the caller fills in.

    Bad data comes back as a result, not as a JVM stack trace.
    """
    totals: dict[Any, Any] = {}
    try:
        for table in _rebatch((_unpack(batch, packs) for batch in batches), rows):
            add_into(totals, gather(table))
    except AamrtError as error:
        totals = {_REFUSAL: _Refusal(str(error))}
    while totals:
        yield _to_pieces(*totals.popitem(), source=0)


@_buffer_output
def add_totals(batches: Iterable[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
    """Add the totals of each key and merge group. The pieces arrive sorted."""
    names = ("key", "merge", "source", "piece")
    rows = (
        row
        for batch in batches
        for row in zip(*(batch.column(name).to_pylist() for name in names), strict=True)
    )
    for (_, merge), group in groupby(rows, lambda row: row[:2]):
        totals: dict[Any, Any] = {}
        add_into(totals, (_from_pieces(pieces) for _, pieces in groupby(group, lambda row: row[2])))
        yield _to_pieces(*totals.popitem(), source=merge)


def read_totals(rows: Sequence[Sequence[Any]]) -> dict[Any, Any]:
    """On the driver: the totals in the collected pieces."""
    ordered = sorted(rows, key=lambda row: tuple(row[:3]))
    totals = dict(_from_pieces(pieces) for _, pieces in groupby(ordered, lambda row: row[0]))
    if _REFUSAL in totals:
        raise AamrtError(totals[_REFUSAL].message)
    return totals


class _Refusal:
    def __init__(self, message: str) -> None:
        self.message = message

    def __add__(self, other: "_Refusal") -> "_Refusal":
        return self


def _unpack(batch: pa.RecordBatch, packs: list[list[str]]) -> pa.Table:
    """`packs` names what each column holds; one that holds several is an array per row."""
    columns = {}
    for names, column in zip(packs, batch.columns, strict=True):
        if len(names) == 1:
            columns[names[0]] = column
            continue
        flat = column.flatten()
        # The bits are moved as they are, so that whole numbers with NULLs stay whole.
        bits = np.frombuffer(flat.buffers()[1] or b"", flat.type.to_pandas_dtype())
        values = _transpose(bits[flat.offset :][: len(flat)], len(names))
        nulls = flat.null_count and _transpose(flat.is_null().to_numpy(False), len(names))
        for i, name in enumerate(names):
            columns[name] = pa.array(values[i], mask=nulls[i] if flat.null_count else None)
    return pa.table(columns)


def _transpose(flat: np.ndarray, width: int) -> np.ndarray:
    """A few rows at a time, which stay in the processor's cache."""
    rows = flat.reshape(-1, width)
    columns, step = np.empty(rows.shape[::-1], flat.dtype), max(64, _TRANSPOSED_CELLS // width)
    for start in range(0, len(rows), step):
        columns[:, start : start + step] = rows[start : start + step].T
    return columns


def _rebatch(tables: Iterable[pa.Table], rows: int) -> Iterator[pa.Table]:
    waiting: pa.Table | None = None
    for table in tables:
        waiting = table if waiting is None else pa.concat_tables([waiting, table])
        while waiting.num_rows >= rows:
            yield waiting.slice(0, rows)
            waiting = waiting.slice(rows)
    if waiting is not None and waiting.num_rows:
        yield waiting


def _to_pieces(key: Any, value: Any, source: int) -> pa.RecordBatch:
    data = pickle.dumps((key, value), protocol=5)
    pieces = [data[start : start + _PIECE_BYTES] for start in range(0, len(data), _PIECE_BYTES)]
    return pa.RecordBatch.from_pydict(
        {
            "key": pa.array([repr(key)] * len(pieces), pa.string()),
            "source": pa.array([source] * len(pieces), pa.int32()),
            "position": pa.array(range(len(pieces)), pa.int32()),
            "piece": pa.array(pieces, pa.binary()),
        }
    )


def _from_pieces(rows: Iterable[Sequence[Any]]) -> tuple[Any, Any]:
    return pickle.loads(b"".join(row[-1] for row in rows))
