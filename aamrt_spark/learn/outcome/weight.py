"""Choosing an outcome's share of the error."""

from dataclasses import replace

from aamrt_spark.learn.outcome.steering import Steering
from aamrt_spark.prepare.selection import Selection
from aamrt_spark.stats.steps import Progress
from aamrt_spark.tree.training import TrainingData


def with_steering(
    data: TrainingData, selection: Selection, progress: Progress
) -> tuple[Selection, TrainingData | None]:
    """With the outcome's weight settled, and unless that is 0 the rows to grow the rules on."""
    outcome, weight = selection.outcome, selection.settings.outcome_weight
    if outcome is None or weight == 0:
        return selection, None
    steering = Steering(data.sample, selection)
    if weight is None:
        progress("weighing the outcome")
        weight = choose_weight(steering, selection)
    outcome = replace(outcome, record=replace(outcome.record, weight=weight))
    steered = TrainingData(steering.rows(weight), is_sample=not data.is_in_memory)
    return replace(selection, outcome=outcome), steered if weight else None


def choose_weight(steering: Steering, selection: Selection) -> float:
    return float(f"{1 / (1 + steering.ease):.3f}")
