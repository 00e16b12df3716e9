"""Display names: a model and its traits as readers see them. Rules in SQL keep the real names."""

import warnings
from collections.abc import Iterable, Mapping
from dataclasses import replace
from difflib import get_close_matches
from itertools import chain
from typing import Any

from aamrt_spark.model.errors import AamrtError, AamrtWarning
from aamrt_spark.model.features import Feature
from aamrt_spark.model.fit import Fit
from aamrt_spark.model.tree import Node, Tree
from aamrt_spark.report.words import value_text

_A_TYPO = 0.8  # how alike two names must be


def display_name(fit: Fit, name: str) -> str:
    shown = _display_names(fit).items()
    return next((text for own, text in shown if own.casefold() == name.casefold()), name)


def share_names(fit: Fit) -> dict[str, str]:
    """The name of a share's column keeps only the letters and digits of its category."""
    shares = fit.events.shares if fit.events else {}
    return {
        name: f"share of {value if isinstance(value, str) else value_text(value)}"
        for name, value in shares.items()
    }


def _display_names(fit: Fit) -> dict[str, str]:
    return share_names(fit) | (fit.settings.get("display_names") or {})


def as_displayed(fit: Fit, holder: Any) -> Any:
    """Anything that has a `feature`, with that feature renamed."""
    return replace(holder, feature=_renamed(fit, holder.feature))


def displayed(fit: Fit) -> Fit:
    """A copy to describe and draw. It cannot label rows."""
    if not _display_names(fit):
        return fit

    def node(old: Node) -> Node:
        return replace(old, split=old.split and as_displayed(fit, old.split))

    def tree(old: Tree) -> Tree:
        return Tree({number: node(each) for number, each in old.nodes.items()})

    first, allowed = fit.settings.get("first_split"), fit.settings.get("split_on") or ()
    settings = {
        "display_names": None,
        "first_split": first and display_name(fit, first),
        "split_on": [display_name(fit, name) for name in allowed] or None,
    }
    return replace(
        fit,
        features=tuple(_renamed(fit, feature) for feature in fit.features),
        scores=tuple(_renamed(fit, score) for score in fit.scores),
        targets=tuple(as_displayed(fit, target) for target in fit.targets),
        tree=tree(fit.tree),
        larger_tree=fit.larger_tree and tree(fit.larger_tree),
        settings={**fit.settings, **settings},
    )


def with_display_names(fit: Fit, names: Mapping[str, str]) -> Fit:
    """The fit with these beside any that it has."""
    columns = [feature.name for feature in (*fit.columns, *fit.scores)]
    listed = (fit.settings.get(name, ()) for name in ("exclude", "describe", "values"))
    known = [*chain(*listed), *columns, *([fit.outcome.column] if fit.outcome else [])]
    for name in names:  # any column of a table may have one, so this cannot be an error
        close = get_close_matches(name, known, 1, _A_TYPO)
        if close and name.casefold() not in map(str.casefold, known):
            said = f"The model has no column {name!r}. Did you mean {close[0]!r}?"
            warnings.warn(said, AamrtWarning, stacklevel=3)
    spelled = {name.casefold(): name for name in [*names, *known]}
    every = {**(fit.settings.get("display_names") or {}), **names}
    shown = {spelled.get(name.casefold(), name): text for name, text in every.items()}
    check_display_names(shown, columns)
    return replace(fit, settings={**fit.settings, "display_names": shown})


def check_display_names(shown: Mapping[str, str], columns: Iterable[str]) -> None:
    """`shown` spells columns as `columns` does."""
    owners: dict[str, str] = {}
    for column in dict.fromkeys([*columns, *shown]):
        text = shown.get(column, column)
        other = owners.setdefault(text.casefold(), column)
        if other != column and (other in shown or column in shown):
            raise AamrtError(
                f"The columns {other!r} and {column!r} would both be shown as {text!r}. Give "
                "one another display name."
            )


def _renamed(fit: Fit, feature: Feature) -> Feature:
    terms = tuple(as_displayed(fit, term) for term in feature.terms)
    return replace(feature, name=display_name(fit, feature.name), terms=terms)
