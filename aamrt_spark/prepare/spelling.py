"""Settings with their columns and scores spelled as the table and the declarations spell them."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import Any

from aamrt_spark.model.errors import AamrtError
from aamrt_spark.model.features import find_columns
from aamrt_spark.model.scores import SCORE_SUFFIX
from aamrt_spark.settings import Settings
from aamrt_spark.settings.checks import BY_COLUMN, NAME_LISTS, NAMES


def resolve_column_names(settings: Settings, available: Sequence[str]) -> Settings:
    def spelled(name: str) -> str:
        return settings.score_named(name) or find_columns([name], available)[0]

    changes: dict[str, Any] = {"scores": _checked_scores(settings, available) or settings.scores}
    for name in (*NAME_LISTS, *NAMES, *BY_COLUMN):
        value = getattr(settings, name)
        if value and name == "split_on":
            changes[name] = list(map(spelled, value))
        elif value and name == "first_split":
            changes[name] = spelled(value)
        elif name == "display_names" and value and settings.scores:  # which may be a score's
            changes[name] = dict(
                zip(_columns_or_scores(value, available, settings), value.values(), strict=True)
            )
        elif isinstance(value, dict):
            changes[name] = dict(zip(find_columns(value, available), value.values(), strict=True))
        elif isinstance(value, tuple):
            changes[name] = find_columns(value, available)
        elif value and name in NAMES:
            changes[name] = find_columns([value], available)[0]
    settings = replace(settings, **changes)
    if both := [name for name in settings.nominal if name in (settings.ordinal or ())]:
        raise AamrtError(f"Column {both[0]!r} is both nominal and ordinal. Choose one.")
    for name in ("weights", "scale") if settings.predicts else ():
        given = getattr(settings, name)
        if isinstance(given, dict) and (extra := [c for c in given if c not in settings.predicted]):
            raise AamrtError(f"{name} has {extra[0]!r}, but applies to targets alone. Take it out.")
    return settings


def _columns_or_scores(
    names: Iterable[str], available: Sequence[str], settings: Settings
) -> list[str]:
    """A found score's name is not known until the fit has found it."""
    return [
        settings.score_named(name)
        or (name if _is_a_found_score(name, available) else find_columns([name], available)[0])
        for name in names
    ]


def _is_a_found_score(name: str, available: Sequence[str]) -> bool:
    return name.endswith(SCORE_SUFFIX) and name.casefold() not in map(str.casefold, available)


def _checked_scores(settings: Settings, available: Sequence[str]) -> dict[str, list[str]]:
    """The declared ones, with their columns as the table spells them."""
    scores = {}
    for score, columns in settings.declared_scores.items():
        if score.casefold() in map(str.casefold, available):
            raise AamrtError(f"The table has a column {score!r}. Give the score another name.")
        scores[score] = find_columns(columns, available)
        unfitted = find_columns([*settings.unfitted, *settings.set_aside], available)
        if both := [name for name in scores[score] if name in unfitted]:
            raise AamrtError(
                f"The score {score!r} has the column {both[0]!r}, which is excluded or has another "
                "role. Take it out of one."
            )
    return scores
