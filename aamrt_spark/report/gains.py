"""A clustering's outcome in words: whom to target, how sure that is, and the gains table.

Sentences quote the column and its class as they are, since a guess at their meaning may be wrong.
"""

import math
import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from aamrt_spark.model.classes import YES, class_keys
from aamrt_spark.model.features import Value
from aamrt_spark.model.fit import Fit
from aamrt_spark.model.lift import Lift, LiftRow, lift_of
from aamrt_spark.model.outcome import Outcome
from aamrt_spark.model.tree import ROOT, is_below
from aamrt_spark.report.display import display_name
from aamrt_spark.report.sequels import Sequels, sequels_of
from aamrt_spark.report.traits import HIDDEN, percent
from aamrt_spark.report.words import counted, in_prose, plain, rounded, row_noun

UNKNOWN = "unknown"
_MOST_LISTED = 5
_LONGEST_TITLE = 12
_UNQUOTED = re.compile(r"true|false|-?[\d.]+", re.IGNORECASE)


@dataclass(frozen=True)
class Gains:
    """`fit` has the figures. If they are those of a given table, `fitted` has the model's own."""

    fit: Fit
    outcome: Outcome
    lift: Lift
    noun: str
    fitted: Fit | None

    @property
    def column(self) -> str:
        return plain(display_name(self.fit, self.lift.column))

    @property
    def row(self) -> str:
        return row_noun(self.fit)

    @property
    def sequels(self) -> Sequels | None:
        """They are of the fitted rows, so a given table has none."""
        return None if self.fitted else sequels_of(self.fit)

    @property
    def statistic(self) -> str:
        return "average" if self.lift.of is None else "rate"

    @property
    def title(self) -> str:
        """For a narrow column of rates. A column's name alone stands only for its yes."""
        is_plain = self.lift.of is None or class_keys([self.lift.of]) == [YES]
        return self.column if is_plain and len(self.column) <= _LONGEST_TITLE else self.statistic

    @property
    def measure(self) -> str:
        if self.lift.of is None:
            return f"average {self.column}"
        return f"how often {self.column} is {self._class}"

    @property
    def caption(self) -> str:
        """What comes before a cluster's figure."""
        if self.lift.of is None:
            return f"Average {self.column} is"
        return f"{self.column} is {self._class} for"

    @property
    def population(self) -> str:
        rows = f"the {self.row}s"
        return f"{rows} where {self.column} is known" if self._has_gaps else rows

    @property
    def whole(self) -> str:
        """What a cluster holds a share of."""
        if self.lift.of is None:
            return self.column
        return f"those where {'it' if self._has_gaps else self.column} is {self._class}"

    @property
    def is_held_out(self) -> bool:
        return self.lift.n_judged < self.lift.n_rows

    @property
    def has_curve(self) -> bool:
        """Shares of an amount mean nothing if some cluster's is negative."""
        return self.lift.differ and not math.isnan(self.lift.rows[0].held)

    @property
    def rows(self) -> list[LiftRow]:
        """Ranked only if the clusters differ."""
        rows = list(self.lift.rows)
        return rows if self.lift.differ else sorted(rows, key=lambda row: row.cluster)

    @cached_property
    def shares(self) -> dict[int, float]:
        """Each cluster's, of the rows that have the outcome: only those can add to its gains."""
        nodes = self.outcome.nodes
        return {
            cluster: sum(nodes[leaf].weight for leaf in leaves) / (nodes[ROOT].weight or 1)
            for cluster, leaves in self.fit.tree.members.items()
        }

    @cached_property
    def targets(self) -> list[LiftRow]:
        """Of the clusters that are surely above the overall rate, those up to the curve's knee.

        That is where dividing the rows in two explains most of the outcome's variance.
        """
        above = [row for row in self.lift.rows if self.lift.differ and row.low > self.lift.rate]

        def explained(rows: Sequence[LiftRow]) -> float:
            share, rate = self._together(rows)
            return abs(rate - self.lift.rate) * math.sqrt(share / max(1 - share, 1e-12))

        return max((above[: n + 1] for n in range(len(above))), key=explained, default=[])

    @property
    def headline(self) -> str:
        """With no full stop."""
        if math.isnan(self.lift.rate) or len(self.lift.rows) == 1:
            return f"There are no {self.noun}s to compare in {self.measure}"
        if not self.lift.differ:
            return f"The {self.noun}s do not differ beyond chance in {self.measure}"
        if not self.targets:
            doubt = f"none is surely above the overall {self.statistic}"
            return f"The {self.noun}s differ in {self.measure}, but {doubt}"
        ids, share = [row.cluster for row in self.targets], self._together(self.targets)[0]
        if len(ids) > _MOST_LISTED:
            who = counted(len(ids), self.noun)
        else:
            who = f"{self.noun}{'s' if ids[1:] else ''} {in_prose(ids)}"
        who = f"By weight, {who}" if self.fit.settings.get("row_weights") else who.capitalize()
        held = sum(row.held for row in self.targets)
        return f"{who} {'hold' if ids[1:] else 'holds'} {percent(share)} of {self.population}" + (
            f" and {'an estimated ' if self.is_held_out else ''}{percent(held)} of {self.whole}"
            if self.has_curve
            else f", with above-average {self.column}"
        )

    @property
    def comparison(self) -> str:
        overall = self.text(self.lift.rate)
        if not self.targets:
            return f"The overall {self.statistic} is {overall}."
        own = self.text(self._together(self.targets)[1])
        whose = "Their" if self.targets[1:] else "Its"
        return f"{whose} {self.statistic} is {own}, against {overall} overall."

    @property
    def basis(self) -> str:
        """What the figures rest on, and whether the outcome had a part in the rules."""
        rows = f"all {counted(self.lift.n_rows, self.row)}" + (
            " that have it" if self._has_gaps else ""
        )
        if self.fitted:
            rows += " in this table"
        elif self.is_held_out:
            rows = counted(self.lift.n_judged, f"held-out {self.row}")
        rests = f"{self.statistic}s are from {rows}"
        if not self.outcome.weight:
            return f"The outcome is only reported, and {rests}."
        said = (
            f"The outcome steered the rules, with a weight of {self.outcome.weight:.2g}; {rests}."
        )
        if self.fitted and _sizes(self.fitted) == _sizes(self.fit):
            return f"{said} If it is the fitted one, that flatters them."
        if self.outcome.may_be_seen and not self.fitted:
            return f"{said} Any {self.row}s that also helped to choose the rules flatter them."
        return said

    @property
    def summary(self) -> list[str]:
        others = [repr(name) for name in self.outcome.classes if name != self.lift.of]
        more = f" Lift can also be of {in_prose(others, 'or')}." if others[1:] else ""
        return [f"{self.headline}.", f"{self.comparison} {self.basis}{more}"]

    def text(self, number: float) -> str:
        if not math.isfinite(number):
            return UNKNOWN
        return rounded(number, 3) if self.lift.of is None else rate_text(number)

    @cached_property
    def table(self) -> dict[int, dict[str, str]]:
        """The cells of each cluster in the order of `rows`, by their titles."""
        table, reached, captured, sequels = {}, 0.0, 0.0, self.sequels
        for row in self.rows:
            share, is_shown = self.shares[row.cluster], not math.isnan(row.rate)
            n_known = sum(self.outcome.nodes[n].n_rows for n in self.fit.tree.members[row.cluster])
            reached, captured = reached + share, captured + row.held
            cells = {f"{self.row}s": f"{row.n_rows:,}"}
            if self._has_gaps:
                cells["known"] = f"{n_known:,}"
            cells["share"] = rate_text(share)
            cells[self.statistic] = HIDDEN if n_known and not is_shown else self.text(row.rate)
            is_bounded = math.isfinite(row.high - row.low)
            interval = f"{self.text(row.low)} to {self.text(row.high)}"
            cells["95% interval"] = interval if is_bounded else ""
            if self.has_curve:
                cells["lift"] = f"{row.lift:.2f}" if is_shown else ""
                cells["reached"], cells["captured"] = rate_text(reached), rate_text(captured)
            table[row.cluster] = cells | (sequels.of_cluster(row.cluster) if sequels else {})
        return table

    @property
    def titles(self) -> list[str]:
        return list(next(iter(self.table.values())))

    @property
    def key(self) -> str:
        """How to read the table."""
        said = [f"Shares are of {self.population}."] if self._has_gaps else []
        if self.has_curve:
            said += [
                f"Lift is the {self.statistic} over the overall one. Reached and captured add up "
                f"from the top: the share of the {self.row}s, and of {self.whole}."
            ]
        return " ".join([*said, self.sequels.summary] if self.sequels else said)

    def by_node(self) -> dict[int, str]:
        """A node's rate is that of its leaves, each counted in full."""
        nodes, tree, texts = self.outcome.nodes, self.fit.tree, {}
        at = 0 if self.lift.of is None else self.outcome.classes.index(self.lift.of)
        judged = {leaf: nodes[leaf] for leaf in tree.leaves if nodes[leaf].judged.weight}
        for node in tree.nodes:
            below = [each for leaf, each in judged.items() if is_below(leaf, node)]
            if not below:
                texts[node] = HIDDEN if nodes[node].n_rows else UNKNOWN
                continue
            rates, weights = zip(*((n.judged.means[at], n.weight) for n in below), strict=True)
            rate = self.lift.rate if node == ROOT else float(np.average(rates, weights=weights))
            texts[node] = self.text(rate)
        return texts

    @property
    def _class(self) -> str:
        spelled = str(self.lift.of)
        return spelled.lower().removesuffix(".0") if _UNQUOTED.fullmatch(spelled) else repr(spelled)

    @property
    def _has_gaps(self) -> bool:
        return self.lift.n_rows < self.fit.tree.nodes[ROOT].n_rows

    def _together(self, rows: Sequence[LiftRow]) -> tuple[float, float]:
        """Their share and their rate."""
        shares = [self.shares[row.cluster] for row in rows]
        return sum(shares), float(np.average([row.rate for row in rows], weights=shares))


def gains_of(
    fit: Fit, judged: Fit | None = None, *, noun: str = "segment", of: Value | None = None
) -> Gains | None:
    """None with no figures for an outcome. `judged` is the fit with those of a given table."""
    shown = judged or fit
    if not (shown.outcome and (lift := lift_of(shown, of))):
        return None
    return Gains(shown, shown.outcome, lift, noun, fit if judged else None)


def without_figures(fit: Fit, is_of_table: bool = False) -> list[str]:
    """The sentence for a model that has an outcome, but no `Gains`."""
    if not fit.outcome:
        return []
    name = plain(display_name(fit, fit.outcome.column))
    lacks = "this table lacks" if is_of_table else "the last table lacked"
    return [f"There are no figures for the outcome {name}, which {lacks}."]


def rate_text(rate: float) -> str:
    """To a tenth of a percent, or as finely as it takes to show a rare outcome."""
    if 0.9995 <= rate < 1 - 1e-9:
        return ">99.9%"
    decimals = 1 - math.floor(math.log10(100 * rate)) if 1e-9 < rate < 0.01 else 1
    return f"{abs(rate):.{decimals}%}"


def _sizes(fit: Fit) -> list[int]:
    tree = fit.tree
    return [sum(tree.nodes[leaf].n_rows for leaf in leaves) for leaves in tree.members.values()]
