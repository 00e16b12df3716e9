"""How far to trust a clustering, in one line, and what is left for its owner to decide."""

import json
import math
from typing import Literal, NamedTuple

from aamrt_spark.model.errors import listing
from aamrt_spark.model.features import TIME_TYPES
from aamrt_spark.model.findings import SAME_ROWS
from aamrt_spark.model.fit import Fit
from aamrt_spark.report.words import NO_CLUSTERS, row_noun

Level = Literal["high", "fair", "low", "not tested"]

_UNTESTED = "`evaluate` measures how stable these are."
_LEVELS: tuple[tuple[float, Level], ...] = ((SAME_ROWS, "high"), (0.75, "fair"), (0.0, "low"))


class Trust(NamedTuple):
    level: Level
    reason: str

    @property
    def line(self) -> str:
        return f"Trust: {self.level}. {self.reason}"


def grade(stability: float) -> tuple[Level, str]:
    """With the share as text, rounded down so that it never reads better than its level."""
    share = math.floor(100 * stability + 1e-9) / 100
    return next(level for least, level in _LEVELS if share >= least), f"{share:.0%}"


def trust_of(fit: Fit) -> Trust:
    choice, noun = fit.size_choice, row_noun(fit)
    if choice is None or choice.n_clusters != fit.tree.n_clusters:
        return Trust("not tested", _UNTESTED)
    is_natural = choice.has_structure and choice.criterion != "stability"
    kind = " They are natural groups." if is_natural else " Not natural groups."
    kind *= choice.has_structure is not None
    if choice.stability is None:
        return Trust("not tested", _UNTESTED + kind)
    level, share = grade(choice.stability)
    own = "segment"
    if fit.guidance and (fit.guidance.agreement or 1) < SAME_ROWS:  # it is the groups' stability
        level, own = "fair" if level == "high" else level, "group"
        kind = " The rules follow them loosely."
    only = "Only " if level == "low" else ""
    return Trust(
        level, f"{only}{share} of {noun}s keep their {own} in refits on half the data.{kind}"
    )


def to_decide(fit: Fit) -> list[str]:
    """The fit's warnings, less what the line on trust says, and rules that will age."""
    is_said = fit.settings.get("sizing") == "useful"  # whoever asks for natural ones must know
    notes = (note for note in fit.notes if not (is_said and note.startswith(NO_CLUSTERS)))
    return [*notes, *stale_dates(fit)]


def stale_dates(fit: Fit) -> list[str]:
    dated = {
        split.feature.name: None
        for split in fit.tree.splits.values()
        if split.feature.type in TIME_TYPES and getattr(split, "threshold", None)
    }
    if not (dated and fit.settings.get("prepare")):
        return []
    return [
        f"The rules on {listing(dated)} use fixed dates, which go stale. Give the fit an age in "
        f"days instead, or use exclude={json.dumps(list(dated), ensure_ascii=False)}."
    ]
