"""Of near-equal splits, the one that is plainest to read."""

from collections.abc import Container, Sequence

import numpy as np

from aamrt_spark.binning.bins import Bins
from aamrt_spark.binning.cuts import Cut
from aamrt_spark.model.features import TIME_TYPES
from aamrt_spark.tree.splitter import TIE, Candidate, Splitter

NEAR_EQUAL = 0.02  # of the gain, for each further thing to read
TIES_ONLY = 100 * TIE
_MOST_THINGS = 5  # so that a long list that is clearly best still wins
_THRESHOLD_LETTERS = 12


def plainest(
    splitter: Splitter, best: Candidate, bins: Sequence[Bins], tested: Container[int], price: float
) -> Candidate:
    """The cut with the highest gain after `price` is paid for each further thing to read.

    Those are a column that the rule has not `tested`, and each listed category after the first.
    A date counts as two more, since it goes stale. The shorter words break a tie, as 'No' does
    against 'No internet service'.
    """
    if price <= TIES_ONLY and bins[best.cut.feature].feature.kind != "nominal":
        return best

    def listed(cut: Cut) -> np.ndarray:
        """The bins of the side with fewer categories."""
        occupied = splitter.occupied(cut.feature)[:-1]
        sides = (np.flatnonzero(occupied & side[:-1]) for side in (cut.left, ~cut.left))
        return min(sides, key=len) if bins[cut.feature].feature.kind == "nominal" else np.zeros(0)

    def score(cut: Cut) -> float:
        things = (cut.feature not in tested) + max(0, len(listed(cut)) - 1)
        things += 2 * (bins[cut.feature].feature.type in TIME_TYPES)
        return splitter.gain_of(cut) * (1 - price * min(things, _MOST_THINGS))

    def shortened(cut: Cut) -> Cut:
        """The cut, or a better one without the rarest of the categories that it lists."""
        cuts, weights = [cut], splitter.weights(cut.feature)
        for rare in sorted(listed(cut), key=weights.__getitem__)[:-1]:
            cuts.append(Cut(cut.feature, cuts[-1].left ^ (np.arange(len(cut.left)) == rare)))
        return max(cuts, key=score)

    def letters(cut: Cut) -> int:
        categories = bins[cut.feature].feature.categories
        return sum(len(str(categories[i])) for i in listed(cut)) or _THRESHOLD_LETTERS

    rivals = np.flatnonzero(best.gain_by_feature >= 1 - price * _MOST_THINGS)
    cuts = [shortened(splitter.best_cut_on(feature)) for feature in rivals.tolist()]
    scores = list(map(score, cuts))
    tied = (cut for cut, own in zip(cuts, scores, strict=True) if own >= max(scores) * (1 - TIE))
    cut = min(tied, key=letters)
    gain = splitter.gain_of(cut)
    return Candidate(cut, gain, best.gain_by_feature * best.gain / gain) if gain > 0 else best
