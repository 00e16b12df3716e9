"""A timeline in words and figures: who moved, and where the change in spend came from."""

from dataclasses import dataclass

from aamrt_spark.model.disclosure import are_few
from aamrt_spark.model.events import Move, Timeline
from aamrt_spark.model.fit import Fit
from aamrt_spark.report.traits import HIDDEN, percent
from aamrt_spark.report.words import counted, in_prose, rounded, row_noun

NEW, GONE = "joined since", "gone"
_MOVED, _STAYED = "moved to another segment", "stayed in their segment"
_PARTS = (_MOVED, _STAYED, "joined", "left")


@dataclass(frozen=True)
class Change:
    """Between the last two periods. `lines` are a table's, and the last is the total."""

    measure: str
    summary: str
    lines: list[list[str]]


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
