"""The one grower. Runs on the driver, and sees rows only as sums.

The tree is best-first: the leaf whose split gains most is split next. Each scan gathers histograms
for every leaf that could still be split, which settles a level. With a sample, the subtree below
each such leaf is drafted first. Histograms at the draft's leaves add up to exact ones for all its
nodes, so one scan checks every level, and only what lies below a failed split is grown again.
"""

import heapq
import math
from dataclasses import dataclass, field, replace

import numpy as np

from aamrt_spark.learn.bins import ThresholdBins
from aamrt_spark.learn.blocks import Block, Cut, Cuts, Resample
from aamrt_spark.learn.criterion import SquaredError
from aamrt_spark.learn.grown import Grown
from aamrt_spark.learn.splitting import TIE, Candidate, Splitter
from aamrt_spark.learn.statistics import (
    HistogramRequest,
    Measurement,
    MeasureRequest,
    Moments,
    Request,
    Route,
)
from aamrt_spark.learn.steps import Rows, RowsInMemory, Steps, run
from aamrt_spark.model.tree import ROOT, depth_of, leaves_of, walk

_NOISE = 1e-12  # a gain below this share of its node's error is rounding
_DRIVER_CELLS = 32_000_000  # of the histograms that one round asks for


@dataclass(frozen=True)
class Limits:
    """`min_leaf` is a share of all rows; `min_gain` and `alpha` are shares of their error."""

    max_leaves: int
    max_depth: int
    min_leaf: float = 0.0
    min_gain: float = 0.0
    alpha: float = 0.0

    def applied_to(self, grown: Grown, criterion: SquaredError) -> Grown:
        """The tree without the splits that leave too small a side or gain too little."""
        moments, root = grown.moments, grown.moments[ROOT]
        least_weight = max(self.min_leaf * root.weight * (1 - TIE), _NOISE)
        least_gain = self.min_gain * criterion.error(root) * (1 - TIE)

        def allowed(node: int) -> bool:
            sides = moments[2 * node], moments[2 * node + 1]
            return min(side.weight for side in sides) >= least_weight and (
                not least_gain
                or criterion.error(moments[node]) - sum(map(criterion.error, sides)) >= least_gain
            )

        return grown.keeping({node for node in grown.cuts if allowed(node)})


@dataclass(frozen=True)
class Drafting:
    """A drafted split stands if its gain is within `tolerance`, a share, of the best one's."""

    sample: Block
    tolerance: float
    with_examples: bool = False


@dataclass
class Grower:
    """`settled` maps each examined node to its split, or to None if it has none worth making.

    Settled gains are shares of the root's error, so that they carry over to a draft on the sample.
    """

    rows: Rows
    limits: Limits
    drafting: Drafting | None = None
    resample: Resample | None = None
    settled: dict[int, Candidate | None] = field(default_factory=dict)

    def __post_init__(self) -> None:
        self._moments: dict[int, Moments] = {}
        self._occupied: dict[int, np.ndarray] = {}
        self._histograms: dict[int, np.ndarray] = {}  # kept for sibling subtraction
        self._shortfalls: dict[int, float] = {}
        self._root_error = self._root_weight = math.nan

    def grow(self) -> Steps[Grown]:
        while True:
            chosen = self._best_first()
            cuts = {node: candidate.cut for node, candidate in chosen.items()}
            leaves = leaves_of(cuts)
            open_leaves = [leaf for leaf in leaves if self._may_be_split(leaf, chosen)]
            open_leaves = open_leaves[: self._most_histograms]
            unmeasured = [leaf for leaf in leaves if leaf not in self._moments]
            if not open_leaves and not unmeasured:
                break
            yield from self._scan(cuts, open_leaves, unmeasured)
        found = Measurement({leaf: self._moments[leaf] for leaf in leaves}, self._occupied)
        shortfall = max((self._shortfalls.get(node, 0.0) for node in cuts), default=0.0)
        return replace(Grown.measured(cuts, found, None), shortfall=shortfall)

    @property
    def _most_histograms(self) -> int:
        """Fixed, so that the tree does not depend on the executors' memory budget."""
        return max(2, _DRIVER_CELLS // math.prod(self.rows.criterion.encoding.histogram_shape))

    def _best_first(self) -> dict[int, Candidate]:
        """The splits that the tree has, going by what is known, in the order they are made."""
        chosen: dict[int, Candidate] = {}
        queue: list[tuple[float, int]] = []
        arrivals = [ROOT]
        while len(chosen) + 1 < self.limits.max_leaves:
            for node in arrivals:
                if candidate := self.settled.get(node):
                    heapq.heappush(queue, (-float(f"{candidate.gain:.8e}"), node))
            if not queue:
                break
            node = heapq.heappop(queue)[1]
            chosen[node] = self.settled[node]  # type: ignore[assignment]
            arrivals = [2 * node, 2 * node + 1]
        return chosen

    def _may_be_split(self, leaf: int, chosen: dict[int, Candidate]) -> bool:
        """Whether a leaf is unexamined and could yet make the final tree."""
        if leaf in self.settled or depth_of(leaf) >= self.limits.max_depth:
            return False
        if leaf == ROOT:
            return self.limits.max_leaves > 1
        to_beat = max(self.limits.min_gain, self.limits.alpha)
        if len(chosen) + 1 == self.limits.max_leaves:
            # The tree is full, so the leaf must displace a split made after its parent's.
            later = list(chosen.values())[list(chosen).index(leaf // 2) + 1 :]
            to_beat = max(to_beat, min((candidate.gain for candidate in later), default=math.inf))
        # No split gains more than its node's error.
        parent = self._moments.get(leaf // 2)
        if parent is None:
            return to_beat < math.inf
        error = self.rows.criterion.error(parent) / self._root_error - chosen[leaf // 2].gain
        return error > to_beat * (1 - TIE) and error > 0

    def _scan(self, cuts: Cuts, open_leaves: list[int], unmeasured: list[int]) -> Steps[None]:
        draft, sizes = self._draft(open_leaves)
        tops = sorted({*open_leaves, *unmeasured})
        if ROOT not in self._moments:  # the root's figures are the sum of all leaves
            tops = leaves_of(cuts)
        above = {top >> up for top in tops for up in range(1, top.bit_length())}
        route = Route({**{node: cuts[node] for node in above}, **draft}, self.resample)
        tips = [tip for top in tops for tip in leaves_of(draft, top)]
        wanted = [tip for top in open_leaves for tip in leaves_of(draft, top)]
        derived = self._derivable(open_leaves, draft, sizes)
        gathered = [tip for tip in wanted if tip not in derived]
        with_examples = bool(self.drafting and self.drafting.with_examples)
        requests: list[Request] = [MeasureRequest(route, tips, with_examples)]
        measurement, *results = yield requests + [HistogramRequest(route, tip) for tip in gathered]

        empty = np.zeros(self.rows.criterion.encoding.histogram_shape)
        histograms = {
            tip: result.pop(tip, empty) for tip, result in zip(gathered, results, strict=True)
        }
        for tip, parent in derived.items():
            others = (other for other in leaves_of(route.cuts, parent) if other != tip)
            histograms[tip] = self._histograms[parent] - sum(histograms[other] for other in others)
        self._histograms = {}
        moments = dict(measurement[None].moments)
        for node in sorted(draft, reverse=True):
            moments[node] = moments[2 * node] + moments[2 * node + 1]
            histograms[node] = histograms[2 * node] + histograms[2 * node + 1]
        self._occupied.update(measurement[None].occupied)
        self._moments.update({top: moments[top] for top in tops})
        if math.isnan(self._root_error):
            self._moments[ROOT] = root = sum((moments[top] for top in tops[1:]), moments[tops[0]])
            self._root_error, self._root_weight = self.rows.criterion.error(root), root.weight
        stack = list(open_leaves)
        while stack:
            node = stack.pop()
            self._moments[node] = moments[node]
            if self._settle(node, histograms[node], draft.get(node)):
                stack += [2 * node, 2 * node + 1]
            elif self.settled[node]:
                self._histograms[node] = histograms[node]

    def _derivable(
        self, open_leaves: list[int], draft: Cuts, sizes: dict[int, int]
    ) -> dict[int, int]:
        """Under each parent with a known histogram, the largest tip: it is what the rest leave."""
        derived = {}
        for parent, histogram in self._histograms.items():
            candidate = self.settled[parent]
            if candidate and 2 * parent in open_leaves and 2 * parent + 1 in open_leaves:
                weights = histogram[candidate.cut.feature, :, 0]
                larger = 2 * parent + (2 * weights[candidate.cut.left].sum() < weights.sum())
                tips = leaves_of(draft, int(larger))
                derived[max(tips, key=lambda tip: sizes.get(tip, 0))] = parent
        return derived

    def _settle(self, node: int, histogram: np.ndarray, drafted: Cut | None) -> bool:
        """Decide a node's split. True if it is the drafted one, so the children are measured."""
        limits, criterion = self.limits, self.rows.criterion
        error = criterion.error(self._moments[node])
        self.settled[node] = None
        if error <= limits.alpha * self._root_error or depth_of(node) >= limits.max_depth:
            return False
        splitter = Splitter(histogram, criterion, limits.min_leaf * self._root_weight)
        best = splitter.best()
        least_gain = max(limits.min_gain * self._root_error * (1 - TIE), _NOISE * error)
        if best is None or best.gain < least_gain:
            return False
        bins, stands = criterion.encoding.bins[best.cut.feature], False
        if isinstance(bins, ThresholdBins):
            left = bins.centred(best.cut.left, splitter.occupied(best.cut.feature))
            best = Candidate(Cut(best.cut.feature, left), best.gain)
        if drafted is not None and self.drafting:
            gain = splitter.gain_of(drafted)
            if splitter.same_rows(drafted, best.cut):
                best, stands = Candidate(drafted, best.gain), True
            elif self.drafting.tolerance and gain >= max(
                least_gain, best.gain * (1 - self.drafting.tolerance)
            ):
                self._shortfalls[node] = max(0.0, 1 - gain / best.gain)
                best, stands = Candidate(drafted, gain), True
        self.settled[node] = Candidate(best.cut, best.gain / self._root_error)
        return stands

    def _draft(self, open_leaves: list[int]) -> tuple[Cuts, dict[int, int]]:
        """Cuts below the open leaves, grown on the sample, and the sample's rows at each node."""
        if self.drafting is None or not open_leaves:
            return {}, {}
        # Spare leaves cover the case where all rows rank two near-equal splits the other way.
        spare = 2 + self.limits.max_leaves // 4 if self.limits.max_leaves > 2 else 0
        n_known = sum(candidate is not None for candidate in self.settled.values())
        limits = replace(
            self.limits,
            max_leaves=min(self.limits.max_leaves + spare, n_known + self._most_histograms),
            min_gain=self.limits.min_gain / 2,
            alpha=self.limits.alpha / 2,
        )
        sample = RowsInMemory(self.drafting.sample.resampled(self.resample), self.rows.criterion)
        grown = run(Grower(sample, limits, settled=dict(self.settled)).grow(), sample)
        below = (node for top in open_leaves for node in walk(grown.cuts, top))
        sizes = {node: moments.n_rows for node, moments in grown.moments.items()}
        return {node: grown.cuts[node] for node in below if node in grown.cuts}, sizes


def grow_below(cuts: Cuts, rows: RowsInMemory, limits: Limits) -> Grown:
    """Keep `cuts`, and split their leaves best-first."""
    settled: dict[int, Candidate | None] = {node: Candidate(cut, 1.0) for node, cut in cuts.items()}
    return run(Grower(rows, limits, settled=settled).grow(), rows)
