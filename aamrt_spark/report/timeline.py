"""A timeline in words and figures: who moved, and where the change in spend came from."""

from collections import Counter
from dataclasses import dataclass
from itertools import accumulate

from aamrt_spark.model.disclosure import are_few
from aamrt_spark.model.events import Move, Timeline
from aamrt_spark.model.fit import Fit
from aamrt_spark.report.traits import HIDDEN, percent
from aamrt_spark.report.words import counted, in_prose, rounded, row_noun

_MOVED, _STAYED = "moved to another segment", "stayed in their segment"
_PARTS = (_MOVED, _STAYED, "joined", "left")
_LEAST_SLOT, _GAP = 0.12, 0.03  # of the height of all rows, so that a name has room


@dataclass(frozen=True)
class Change:
    """Between the last two periods. `lines` are a table's, and the last is the total."""

    measure: str
    summary: str
    lines: list[list[str]]


@dataclass(frozen=True)
class Flows:
    """A Sankey diagram, in units of all rows. None stands for those who joined, or are gone.

    A cluster has one of the `slots` on both sides, so those who stay run level. `sides` count its
    rows before and after. Each of the `bands` is a move, its top on each side, and its height.
    """

    slots: dict[int | None, float]
    sides: tuple[Counter[int | None], Counter[int | None]]
    bands: list[tuple[Move, float, float, float]]


def flows_of(timeline: Timeline, fit: Fit) -> Flows:
    order = [*fit.named, None]
    moves = sorted(timeline.moves, key=lambda m: (order.index(m.before), order.index(m.after)))
    whole = sum(move.n_rows for move in moves) or 1
    sides = Counter[int | None](), Counter[int | None]()
    for move in moves:
        sides[0][move.before] += move.n_rows
        sides[1][move.after] += move.n_rows
    slots = {
        cluster: max(_LEAST_SLOT, *(side[cluster] / whole for side in sides)) + _GAP
        for cluster in order
        if cluster is not None or any(None in side for side in sides)
    }
    ends = dict(zip(slots, accumulate(slots.values()), strict=True))
    left, right = ({c: ends[c] - (slots[c] + s[c] / whole) / 2 for c in slots} for s in sides)
    bands = []
    for move in moves:
        bands.append((move, left[move.before], right[move.after], height := move.n_rows / whole))
        left[move.before] += height
        right[move.after] += height
    return Flows(slots, sides, bands)


def largest_move(timeline: Timeline) -> Move | None:
    return max(_parts(timeline)[_MOVED], key=lambda move: move.n_rows, default=None)


def movement(timeline: Timeline, fit: Fit) -> str:
    (before, after), noun = timeline.dates[-2:], row_noun(fit)
    moved, stayed, joined, left = (sum(m.n_rows for m in own) for own in _parts(timeline).values())
    earlier = moved + stayed + left
    said = (
        f"Of {counted(earlier, noun)} on {before}, {moved:,} ({percent(moved / (earlier or 1))}) "
        f"had moved to another segment by {after}."
    )
    others = [f"{count:,} {verb}" for count, verb in ((joined, "joined"), (left, "left")) if count]
    return f"{said} Meanwhile {in_prose(others)}." if others else said


def change_of(timeline: Timeline, fit: Fit) -> Change:
    """In amounts and not shares, since the parts may have opposite signs or add up to nothing."""
    events, noun = fit.events, row_noun(fit)
    measure, decimals = (
        ("spend", min(events.decimals, 2)) if events and events.amount else ("orders", 0)
    )
    # Each part is rounded first, so that the figures shown add up.
    figures = {
        part: (
            sum(move.n_rows for move in moves),
            round(sum(move.value_before for move in moves), decimals),
            round(sum(move.value_after for move in moves), decimals),
        )
        for part, moves in _parts(timeline).items()
        if moves
    }
    n_rows, before, after = (sum(own[i] for own in figures.values()) for i in range(3))
    hidden = [part for part, own in figures.items() if are_few(own[0], int(n_rows))]

    def amount(number: float, sign: str = "") -> str:
        number = round(number, decimals) + 0.0
        return f"{number:{sign if number else ''},.{decimals}f}"

    def cells(before: float, after: float) -> list[str]:
        return [amount(before), amount(after), amount(after - before, "+")]

    lines = {
        part: [f"{count:,}", *([HIDDEN] * 3 if part in hidden else cells(*values))]
        for part, (count, *values) in figures.items()
    }
    total = cells(before, after)
    if hidden:  # which subtracting the others would give
        total = [f"about {rounded(float(f'{n:.2g}'))}" for n in (before, after, after - before)]
    parts = [f"{own[-1]} from those who {p}" for p, own in lines.items() if p not in hidden]
    if hidden:
        parts.append(
            f"{'the rest' if parts else 'all of it'} from the few who {in_prose(hidden, 'or')}"
        )
    summary = (
        f"These {noun}s' {measure} came to {total[0]} in the {timeline.step_days} days up to "
        f"{timeline.dates[-2]}, and to {total[1]} in the next {timeline.step_days}. The change is "
        f"{total[2]}: {in_prose(parts)}."
    )
    table = [[part.capitalize(), *own] for part, own in lines.items()]
    return Change(measure, summary, [*table, [f"All {noun}s", f"{n_rows:,}", *total]])


def _parts(timeline: Timeline) -> dict[str, list[Move]]:
    moved, stayed, joined, left = parts = [list[Move]() for _ in _PARTS]
    for move in timeline.moves:
        both = stayed if move.before == move.after else moved
        (joined if move.before is None else left if move.after is None else both).append(move)
    return dict(zip(_PARTS, parts, strict=True))
