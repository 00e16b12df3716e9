"""Estimators' keywords: checked as `Settings`, documented from them, and open to scikit-learn."""

import textwrap
from collections.abc import Callable, Iterator, Mapping, MappingView
from copy import copy
from dataclasses import fields
from functools import wraps
from inspect import cleandoc, signature
from types import MappingProxyType
from typing import Any, TypeVar

from aamrt_spark.model.errors import AamrtError, suggestion
from aamrt_spark.settings import KIND_SETTINGS, Settings

Init = TypeVar("Init", bound=Callable[..., None])
Self = TypeVar("Self", bound="Parameters")
_HELP = {setting.name: setting.metadata["help"] for setting in fields(Settings)}


def parameters(init: Init) -> Init:
    """Makes an `__init__` of a signature alone: each argument is checked, and kept.

    An unknown keyword gets an `AamrtError` with advice, where Python would give a `TypeError`.
    """
    declared = signature(init)

    @wraps(init)
    def keep(self: "Parameters", *args: Any, **keywords: Any) -> None:
        others = {
            name: keywords.pop(name) for name in [*keywords] if name not in declared.parameters
        }
        bound = declared.bind(self, *args, **keywords)
        bound.apply_defaults()
        self._assign(dict([*bound.arguments.items()][1:]), others)

    vars(keep)["keeps_parameters"] = True
    return keep  # type: ignore[return-value]


class Parameters:
    """`_validate` runs whenever a parameter is set, so a wrong one fails before any row is read."""

    _params: Mapping[str, Any] = MappingProxyType({})
    _validated: Settings

    def __init_subclass__(cls) -> None:
        """The docstring gains a Parameters section, so that each setting's help stands once."""
        super().__init_subclass__()
        if cls.__doc__ and _declares_parameters(cls):
            lines = [cleandoc(cls.__doc__), "", "Parameters", "----------"]
            for name, parameter in [*signature(cls.__init__).parameters.items()][1:]:
                help = _HELP.get(name, "The tree to grow many of, with its own parameters.")
                is_required = parameter.default is parameter.empty
                lines.append(name if is_required else f"{name} : default {parameter.default!r}")
                lines.append(textwrap.indent(textwrap.fill(help, 84), "    "))
            cls.__doc__ = "\n".join(lines)

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        """The parameters as given; with `deep`, an inner estimator's too, as `estimator__x`."""
        params = dict(self._params)
        for name, inner in [*params.items()]:
            if deep and isinstance(inner, Parameters):
                params |= {f"{name}__{key}": value for key, value in inner.get_params().items()}
        return params

    def set_params(self: Self, **params: Any) -> Self:
        """Change some parameters in place, or on an error none. Returns the estimator."""
        own = self.get_params(deep=False)
        own |= {name: params.pop(name) for name in self._params if name in params}
        nested = {
            name.removeprefix("estimator__"): params.pop(name)
            for name in [*params]
            if name.startswith("estimator__")
        }
        if nested:
            inner = own.get("estimator")
            if not isinstance(inner, Parameters):
                raise AamrtError(
                    f"{type(self).__name__} has no inner estimator to set {nested} on."
                )
            trial = copy(inner).set_params(**nested)
            self._validate(own | {"estimator": trial}, params)
            inner.set_params(**nested)
        self._assign(own, params)
        return self

    def __getattr__(self, name: str) -> Any:
        if name not in self._params:
            raise AttributeError(f"{type(self).__name__!r} object has no attribute {name!r}")
        return self._params[name]

    def __setattr__(self, name: str, value: Any) -> None:
        if name in self._params and _declares_parameters(type(self)):  # a subclass's are its own
            self.set_params(**{name: value})
        else:
            super().__setattr__(name, value)

    def _assign(self, own: dict[str, Any], others: Mapping[str, Any]) -> None:
        settings = self._validated = self._validate(own, others)
        self._params = {n: v if _can_be_kept(v) else getattr(settings, n) for n, v in own.items()}

    def _validate(self, own: Mapping[str, Any], others: Mapping[str, Any]) -> Settings:
        """`others` are keywords that the signature lacks."""
        raise NotImplementedError


def _declares_parameters(kind: type) -> bool:
    return getattr(vars(kind).get("__init__"), "keeps_parameters", False)


def _can_be_kept(value: Any) -> bool:
    """scikit-learn wants the very object back, but an iterator is spent and a view has no copy."""
    if isinstance(value, Mapping):
        return isinstance(value, dict) and all(map(_can_be_kept, value.values()))
    return not isinstance(value, Iterator | MappingView)


def settings_of_kind(kind: Mapping[str, Any], given: Mapping[str, Any]) -> Settings:
    """`kind` has the setting that the class or function stands for, such as CART's `target`."""
    for name in KIND_SETTINGS:
        if name in given:
            raise AamrtError(f"{name} is not a keyword here. Use {KIND_SETTINGS[name]}.")
    if kind and not Settings(**kind).predicts:
        raise AamrtError("There is nothing to predict. Name a column.")
    return Settings.from_mapping({**kind, **given})


def refuse_keywords(owner: Parameters, known: Mapping[str, Any], others: Mapping[str, Any]) -> None:
    for name in others:
        advice = "Give it to the estimator inside." if name in _HELP else suggestion(name, known)
        raise AamrtError(f"{type(owner).__name__} has no parameter {name!r}. {advice}")
