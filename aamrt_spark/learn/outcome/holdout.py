"""Which rows' outcome the rules may be chosen by. The other rows then judge them fairly."""

import zlib

import numpy as np

from aamrt_spark.model.columns import Column
from aamrt_spark.numeric.block import Block, mix_bits
from aamrt_spark.prepare.selection import Selection

_SEEN = 2 / 3  # of a table's rows, at most
_STRATA = 20


def seen_weights(block: Block, selection: Selection) -> np.ndarray:
    """For each sampled row, how much of its weight may be seen: all or none, or some of its copies.

    The lot is drawn from a row's features alone, so an edit, or a refit with more rows, holds out
    nearly the same ones. It is drawn within strata of the outcome, to share a rare one evenly.
    """
    assert selection.outcome
    values = selection.outcome.values(block.column(selection.outcome.feature))
    has_value = ~np.isnan(values)
    share = _SEEN * selection.roles.weight / block.weight
    if share >= 1:  # the rows outside the sample are enough
        return block.row_weights * has_value
    strata = np.nan_to_num(values, nan=-1.0)
    if selection.outcome.record.is_amount:
        strata = np.floor(_STRATA * np.searchsorted(np.sort(strata), strata) / len(strata))
    strata[~has_value] = -1
    digests, lots = _digests(block, selection, values), np.empty(len(block))
    for stratum in np.unique(strata):
        own = digests[strata == stratum]
        lots[strata == stratum] = (own.argsort().argsort() + (own % 2**20 + 0.5) / 2**20) / len(own)
    if block.weights is None or not block.encoding.counts_rows:
        return block.row_weights * (lots > 1 - share) * has_value
    from scipy.stats import binom  # which is slow to import

    return binom.ppf(lots, block.weights, share) * has_value


def checksum(block: Block, selection: Selection, seen: np.ndarray) -> int:
    """Of the rows that are seen. It is small enough for any JSON reader."""
    return int(_content(block, selection)[seen > 0].sum() % 2**48)


def _digests(block: Block, selection: Selection, values: np.ndarray) -> np.ndarray:
    """One for each row. Rows with the same features are told apart by counting them off."""
    digests = _content(block, selection)
    order = np.lexsort([block.row_weights, values, digests])
    firsts = np.searchsorted(digests[order], digests[order])
    digests[order] += (np.arange(len(block)) - firsts).astype(np.uint64)
    return mix_bits(mix_bits(digests))


def _content(block: Block, selection: Selection) -> np.ndarray:
    digests = np.zeros(len(block), dtype=np.uint64)
    for feature in selection.compared:
        digests += mix_bits(_bits(block.column(feature)))
    return digests


def _bits(column: Column) -> np.ndarray:
    """The same whatever type an engine gives a column's numbers."""
    if column.feature.type in ("string", "boolean"):
        categories = column.feature.categories
        codes = [*(zlib.crc32(str(category).encode()) for category in categories), 0]
        return np.array(codes, dtype=np.uint64)[column.codes(categories)]
    return (np.where(column.missing, np.inf, column.numbers) + 0.0).view(np.uint64)
