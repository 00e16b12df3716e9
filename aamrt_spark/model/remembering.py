"""Putting a `Reading` into a fit."""

from collections.abc import Callable
from dataclasses import replace

from aamrt_spark.model.features import Feature, Value
from aamrt_spark.model.fit import Fit
from aamrt_spark.model.reading import Reading, values_of_words
from aamrt_spark.model.tree import Tree


def with_reading(fit: Fit, reading: Reading) -> Fit:
    """Its missing words become placeholders, which the SQL and `predict` honour too.

    A category needs none: it was not seen, so it goes where missing values do.
    """

    def placed(feature: Feature) -> Feature:
        if feature.terms:
            terms = (replace(term, feature=placed(term.feature)) for term in feature.terms)
            return replace(feature, terms=tuple(terms))
        if feature.kind != "quantitative":
            return feature
        before, now = (_meant(each, feature) for each in (fit.reading, reading))
        others = (value for value in feature.placeholders if value not in before)
        return replace(feature, placeholders=tuple(dict.fromkeys([*others, *now])))

    shown = (*fit.settings.get("describe", ()), *fit.settings.get("values", ()))
    aside = (fit.settings.get(name) or "" for name in ("row_weights", "outcome"))
    logged = fit.events.columns if fit.events else ()
    named = (*(f.name for f in (*fit.columns, *logged)), *shown, *aside)
    known = set(map(str.casefold, named))
    columns = {name: each for name, each in reading.columns.items() if name.casefold() in known}
    return replace(
        _with_features(fit, placed),
        reading=replace(reading, columns=columns),
        adopted=fit.adopted and with_reading(fit.adopted, reading),
    )


def _meant(reading: Reading, feature: Feature) -> tuple[Value, ...]:
    convention = reading.spelled(feature.name).convention
    return values_of_words(reading.options.missing, feature.type, convention)


def _with_features(fit: Fit, change: Callable[[Feature], Feature]) -> Fit:
    changed = {
        feature: change(feature) for feature in (*fit.features, *(t.feature for t in fit.targets))
    }
    if all(old == new for old, new in changed.items()):
        return fit

    def rewritten(tree: Tree) -> Tree:
        splits = {n: replace(s, feature=change(s.feature)) for n, s in tree.splits.items()}
        return Tree({n: replace(node, split=splits.get(n)) for n, node in tree.nodes.items()})

    ensemble = fit.ensemble
    return replace(
        fit,
        features=tuple(changed[feature] for feature in fit.features),
        targets=tuple(replace(t, feature=changed[t.feature]) for t in fit.targets),
        scores=tuple(map(change, fit.scores)),
        tree=rewritten(fit.tree),
        larger_tree=fit.larger_tree and rewritten(fit.larger_tree),
        ensemble=ensemble and replace(ensemble, trees=tuple(map(rewritten, ensemble.trees))),
    )
