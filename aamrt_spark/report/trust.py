"""How far to trust a clustering, in one line, and what is left for its owner to decide."""

import json
import math
from typing import Literal, NamedTuple

from aamrt_spark.model.errors import listing
from aamrt_spark.model.features import TIME_TYPES
from aamrt_spark.model.findings import SAME_ROWS
from aamrt_spark.model.fit import Fit, SizeChoice
from aamrt_spark.report.words import A_DIVISION, row_noun

Level = Literal["high", "fair", "low", "not tested"]

_HOW = "in refits on half the data."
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
    choice, rows, stability = _choice(fit), f"{row_noun(fit)}s", stability_of(fit)
    kind = ""
    if choice and choice.has_structure is not None:
        is_natural = choice.has_structure and choice.criterion != "stability"
        kind = " They are natural groups." if is_natural else " Not natural groups."
    if choice and choice.stability is not None and stability is None:
        level, share = grade(choice.stability)
        said = f"{share} of {rows} keep their group {_HOW} The rules follow them loosely."
        return Trust("fair" if level == "high" else level, said)
    if stability is None:
        return Trust("not tested", f"`evaluate` measures how stable these are.{kind}")
    level, share = grade(stability)
    if not choice:
        return Trust(level, f"When fitted, {share} of {rows} kept their segment {_HOW}")
    only = "Only " if level == "low" else ""
    return Trust(level, f"{only}{share} of {rows} keep their segment {_HOW}{kind}")


def stability_of(fit: Fit) -> float | None:
    """Of the segments. That of a guide's groups counts only if the rules follow them closely."""
    if not (choice := _choice(fit)):
        return fit.lineage.stability if fit.lineage else None
    is_loose = fit.guidance and (fit.guidance.agreement or 1) < SAME_ROWS
    return None if is_loose else choice.stability


def _choice(fit: Fit) -> SizeChoice | None:
    """After pruning, it speaks of other clusters."""
    choice = fit.size_choice
    return choice if choice and choice.n_clusters == fit.tree.n_clusters else None


def to_decide(fit: Fit) -> list[str]:
    """The fit's warnings, less what the line on trust says, and rules that will age."""
    is_said = fit.settings.get("sizing") == "useful"  # whoever asks for natural ones must know
    notes = (note for note in fit.notes if not (is_said and A_DIVISION in note))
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
