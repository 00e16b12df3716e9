"""What each segment of an event log did in the days after the fit's date."""

from collections.abc import Iterable
from dataclasses import dataclass

from aamrt_spark.model.disclosure import are_few
from aamrt_spark.model.events import NEXT_SPEND, Sequel, Snapshot
from aamrt_spark.model.fit import Fit
from aamrt_spark.model.tree import ROOT
from aamrt_spark.report.traits import HIDDEN, percent
from aamrt_spark.report.words import counted, rounded, row_noun

_AGAIN, _SPENT = "ordered again", "spent each"


@dataclass(frozen=True)
class Sequels:
    fit: Fit
    snapshot: Snapshot

    @property
    def titles(self) -> list[str]:
        """If the next spend is the outcome, the gains table alone gives its average."""
        events, outcome = self.fit.events, self.fit.outcome
        is_shown = outcome and outcome.nodes and outcome.column.casefold() == NEXT_SPEND
        return [_AGAIN, _SPENT] if events and events.amount and not is_shown else [_AGAIN]

    @property
    def period(self) -> str:
        return f"the {counted(self.snapshot.days_after, 'day')} after {self.snapshot.as_of}"

    @property
    def summary(self) -> str:
        cells, noun = self.cells([ROOT]), row_noun(self.fit)
        said = f"In {self.period}, {cells[_AGAIN]} of all {noun}s ordered again."
        if _SPENT in cells:
            said += f" Counting those who did not, they spent {cells[_SPENT]} each on average."
        return said

    def cells(self, nodes: Iterable[int]) -> dict[str, str]:
        """Of some nodes together, by title."""
        own = Sequel.of_all(self.snapshot.sequels[node] for node in nodes)
        if not own.n_rows or are_few(own.n_rows, self.snapshot.sequels[ROOT].n_rows):
            return dict.fromkeys(self.titles, HIDDEN)
        cells = {
            _AGAIN: percent(own.n_ordering / own.n_rows),
            _SPENT: rounded(own.spend / own.n_rows, 3),
        }
        return {title: cells[title] for title in self.titles}

    def of_cluster(self, cluster: int) -> dict[str, str]:
        return self.cells(self.fit.tree.members[cluster])

    def by_node(self) -> dict[str, dict[int, str]]:
        cells = {node: self.cells([node]) for node in self.fit.tree.nodes}
        return {title: {node: own[title] for node, own in cells.items()} for title in self.titles}


def sequels_of(fit: Fit) -> Sequels | None:
    return Sequels(fit, fit.snapshot) if fit.snapshot and fit.snapshot.sequels else None
