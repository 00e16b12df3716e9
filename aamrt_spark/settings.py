"""Every setting of a fit, with its default, its help and its check.

The estimators, the command line and the YAML file all take theirs from here.
"""

import json
import math
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, field, fields
from numbers import Integral, Real
from typing import Any, get_args

from aamrt_spark.model.errors import AamrtError, suggestion
from aamrt_spark.model.features import Value
from aamrt_spark.model.targets import Scale
from aamrt_spark.model.tree import MAX_DEPTH, MAX_LEAVES

SIZE_RULES = ("auto", "cv", "gap", "elbow", "calinski_harabasz", "silhouette")
SCALES: tuple[Scale, ...] = get_args(Scale)
DEFAULT_SCALE: Scale = "standard"


def _setting(default: Any, help: str, **allowed: Any) -> Any:
    """`allowed` may hold `words`, and `whole` or `real`: the least and greatest number."""
    return field(default=default, metadata={"help": help, **allowed})


@dataclass(frozen=True, kw_only=True)
class Settings:
    n_clusters: int | str = _setting(
        "auto", "A number, or the rule that chooses it.", words=SIZE_RULES, whole=(1, MAX_LEAVES)
    )
    features: Sequence[str] | None = _setting(None, "Columns to use; by default every usable one.")
    exclude: Sequence[str] = _setting((), "Columns to leave out.")
    nominal: Sequence[str] = _setting((), "Columns whose values are categories, even if numbers.")
    ordinal: Mapping[str, Sequence[Value]] | None = _setting(
        None, "For each ordered column, its levels from lowest to highest."
    )
    weights: Mapping[str, float] | None = _setting(
        None, "Relative weight of each column in the error; 1 where not given."
    )
    scale: Scale | Mapping[str, Scale] = _setting(  # noqa: RUF009
        DEFAULT_SCALE, f"How columns are scaled, for all or per column: {', '.join(SCALES)}."
    )
    search: str = _setting(
        "refined", "The classic algorithm, or a search for a tighter tree.",
        words=("greedy", "refined"),
    )  # fmt: skip
    max_leaves: int | None = _setting(
        None, "Above the number of clusters, lets a cluster be several rules.",
        whole=(1, MAX_LEAVES),
    )  # fmt: skip
    max_clusters: int = _setting(20, "The largest number that a rule may choose.", whole=(2, 256))
    max_depth: int = _setting(30, "The most tests in one rule.", whole=(0, MAX_DEPTH))
    min_leaf_size: float = _setting(
        1, "The fewest rows in a leaf, or a share of all rows when below 1.", real=(0, math.inf)
    )
    min_gain: float = _setting(
        0.0, "The least share of the total error that a split removes.", real=(0, 1)
    )
    alpha: float | None = _setting(
        None, "Prune with this cost per leaf, as a share of the total error.", real=(0, 1)
    )
    cv_folds: int = _setting(10, "Folds for cross-validation.", whole=(2, 100))
    cv_rule: str = _setting(
        "1se", "Take the least cross-validated error, or the smallest tree within one standard "
        "error of it.", words=("min", "1se"),
    )  # fmt: skip
    max_bins: int = _setting(256, "The most bins per column.", whole=(2, 4096))
    max_categories: int = _setting(
        64, "Categories kept per column; rarer ones pool.", whole=(2, 1024)
    )
    sample_size: int = _setting(
        100_000, "The most rows that come to the driver.", whole=(10, 5_000_000)
    )
    tolerance: float = _setting(
        0.01, "The share of the best gain that a drafted split may fall short by.", real=(0, 1)
    )
    memory_mb: float = _setting(256, "Megabytes of statistics per task.", real=(0.001, math.inf))
    cache: bool = _setting(
        False, "Cache the Spark table during the fit; pays if it is slow to compute."
    )
    seed: int = _setting(0, "Seed of every random choice.", whole=(0, 2**31 - 1))

    def __post_init__(self) -> None:
        for setting in fields(self):
            value = getattr(self, setting.name)
            if value is not None or setting.default is not None:
                check = _STRUCTURED.get(setting.name)
                checked = check(setting.name, value) if check else _scalar(setting, value)
                object.__setattr__(self, setting.name, checked)
        if isinstance(self.n_clusters, int) and (self.max_leaves or math.inf) < self.n_clusters:
            raise AamrtError(
                f"max_leaves={self.max_leaves} is too few for n_clusters={self.n_clusters}: "
                "each cluster needs a leaf. Raise max_leaves or leave it out."
            )

    @classmethod
    def from_mapping(cls, values: Mapping[str, Any]) -> "Settings":
        """Like the constructor, but an unknown name gets a suggestion."""
        known = [setting.name for setting in fields(cls)]
        for name in values:
            if name not in known:
                raise AamrtError(f"There is no setting {name!r}. {suggestion(name, known)}")
        return cls(**values)

    def recorded(self) -> dict[str, Any]:
        """As JSON values, less those that cannot change the model."""
        kept = {k: v for k, v in asdict(self).items() if k not in ("cache", "memory_mb")}
        return json.loads(json.dumps(kept, default=str))

    def scale_of(self, column: str) -> Scale:
        return self.scale if isinstance(self.scale, str) else self.scale.get(column, DEFAULT_SCALE)


def _refuse(name: str, value: Any, wanted: str) -> AamrtError:
    return AamrtError(f"{name}={value!r} is not allowed: it must be {wanted}.")


def _scalar(setting: Any, value: Any) -> Any:
    allowed = setting.metadata
    if isinstance(setting.default, bool):
        if isinstance(value, bool):
            return value
        raise _refuse(setting.name, value, "true or false")
    if isinstance(value, str) and "words" in allowed:
        return _word(setting.name, value, allowed["words"])
    wanted = [f"one of {', '.join(allowed['words'])}"] if "words" in allowed else []
    for key, kind, convert, noun in (("whole", Integral, int, "whole "), ("real", Real, float, "")):
        if key in allowed:
            low, high = allowed[key]
            is_number = isinstance(value, kind) and not isinstance(value, bool)
            if is_number and low <= value <= high and value != math.inf:
                return convert(value)
            wanted.append(f"a {noun}number from {low}" + (f" to {high}" if high < math.inf else ""))
    raise _refuse(setting.name, value, " or ".join(wanted))


def _word(name: str, value: Any, words: Sequence[str]) -> str:
    if value not in words:
        raise AamrtError(f"{name}={value!r} is not known. {suggestion(value, words)}")
    return value


def _as_tuple(value: Any) -> tuple[Any, ...] | None:
    """Any list-like, such as a pandas Index, with NumPy scalars made plain."""
    if isinstance(value, str | Mapping) or not hasattr(value, "__iter__"):
        return None
    return tuple(item.item() if hasattr(item, "item") else item for item in value)


def _names(name: str, value: Any) -> tuple[str, ...]:
    names = (value,) if isinstance(value, str) else _as_tuple(value)
    if names is None or not all(isinstance(item, str | int) for item in names):
        raise _refuse(name, value, "a list of column names")
    return tuple(dict.fromkeys(str(item) for item in names))


def _per_column(name: str, value: Any) -> dict[str, Any]:
    if not isinstance(value, Mapping):
        raise _refuse(name, value, "a mapping from column names")
    return {str(column): item for column, item in value.items()}


def _levels(name: str, value: Any) -> dict[str, tuple[Value, ...]]:
    checked = {}
    for column, given in _per_column(name, value).items():
        levels = _as_tuple(given) or ()
        if len(levels) < 2 or not all(isinstance(level, Value) for level in levels):
            raise _refuse(f"{name}[{column!r}]", given, "a list of two or more levels")
        if len(set(levels)) < len(levels):
            raise _refuse(f"{name}[{column!r}]", given, "a list with no level twice")
        checked[column] = levels
    return checked


def _weights(name: str, value: Any) -> dict[str, float]:
    weights = _per_column(name, value)
    for column, weight in weights.items():
        if not isinstance(weight, Real) or not 0 <= float(weight) < math.inf:
            raise _refuse(f"{name}[{column!r}]", weight, "a number from 0")
    return {column: float(weight) for column, weight in weights.items()}


def _scales(name: str, value: Any) -> str | dict[str, str]:
    if isinstance(value, str):
        return _word(name, value, SCALES)
    return {c: _word(f"{name}[{c!r}]", s, SCALES) for c, s in _per_column(name, value).items()}


_STRUCTURED = {
    "features": _names,
    "exclude": _names,
    "nominal": _names,
    "ordinal": _levels,
    "weights": _weights,
    "scale": _scales,
}
