"""Which bins hold rows at a cut, from each cell's counts and extremes."""

from collections.abc import Callable

import numpy as np

from aamrt_spark.backends.sql.fetching import as_stored, fetched
from aamrt_spark.backends.sql.moments import Moments
from aamrt_spark.binning.bins import ThresholdBins
from aamrt_spark.binning.cuts import Cut
from aamrt_spark.model.columns import Column
from aamrt_spark.numeric.binner import write_bins


def bins_met(moments: Moments, cut: Cut, known: np.ndarray) -> Callable[[np.ndarray], np.ndarray]:
    """The reader takes a mask of cells. Nothing is asked that `known` has settled."""
    bins, cells, n_bins = moments.encoding.bins[cut.feature], moments.cells, len(known)
    feature, stored, ends = bins.feature, moments.conditions.stored(bins.feature), []
    if isinstance(bins, ThresholdBins):
        counts = {} if known[-1] or feature.terms else {-1: moments.missing(feature)}
        n_left = int(cut.left[:-1].sum())
        if not (0 < n_left < bins.n_bins and known[n_left - 1] and known[n_left]):
            name = cells.name(_present(moments, bins))
            ends = [cells.ask(f"{end}({name})") for end in ("MIN", "MAX")]
    else:
        code = moments.code(feature)
        unknown = np.flatnonzero(~known[: bins.n_bins]).tolist()
        counts = {position: moments.count_where(f"{code} = {position}") for position in unknown}
        counts |= {} if known[-1] else {-1: moments.count_where(f"{code} >= {bins.n_bins}")}

    def read(chosen: np.ndarray) -> np.ndarray:
        met, binned = np.zeros(n_bins, dtype=bool), np.empty(len(cells), np.uint16)
        for end in ends:
            column = Column(feature, as_stored(stored, cells.values(end)))
            write_bins(bins, column, binned, n_bins - 1)
            met[binned[chosen & ~column.missing]] = True
        for position, count in counts.items():
            met[position] = count()[chosen].any()
        return met

    return read


def _present(moments: Moments, bins: ThresholdBins) -> str:
    """The value, or NULL if it is missing."""
    conditions, feature = moments.conditions, bins.feature
    stored, without_nan = conditions.stored(feature), conditions.functions.without_nan
    value = fetched(stored, conditions)
    may_be_nan = stored.kind in conditions.dialect.nan_types and not moments.is_unguarded(feature)
    if not (feature.placeholders or may_be_nan):
        return value
    if not feature.placeholders and without_nan:
        return without_nan.format(value)
    return f"CASE WHEN NOT ({conditions.is_missing(feature)}) THEN {value} END"
