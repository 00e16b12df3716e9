"""Reading a sampled column as an outcome: an amount, or classes in any spelling."""

from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from aamrt_spark.model.classes import NO, YES, class_keys, class_of_interest, class_positions
from aamrt_spark.model.columns import Column
from aamrt_spark.model.disclosure import fewest_rows
from aamrt_spark.model.errors import AamrtError, listing
from aamrt_spark.model.features import NUMBER_TYPES, TIME_TYPES, Feature, Value
from aamrt_spark.model.outcome import Outcome
from aamrt_spark.prepare.easing import choose_easing
from aamrt_spark.prepare.infinities import has_infinity
from aamrt_spark.prepare.kinds import values_of, words_among_numbers
from aamrt_spark.prepare.known import held
from aamrt_spark.report.columns import numbers_clause
from aamrt_spark.settings import MAX_CATEGORIES

_MOST_CLASSES = 20


@dataclass(frozen=True)
class OutcomeColumn:
    """The `feature` lists the spellings of the `record`'s classes, and `class_of` their positions.

    Its placeholders are no answer. Beside two classes that includes any other value, which
    `has_strays` tells of. Beside more, such a value is of none of the classes.
    """

    record: Outcome
    feature: Feature
    class_of: tuple[int, ...] = ()
    has_strays: bool = False

    def values(self, column: Column) -> np.ndarray:
        """Each row's amount or class, with one more class for other values, and NaN for none."""
        if self.record.is_amount:
            return np.where(column.missing, np.nan, column.numbers)
        positions = np.array([*self.class_of, len(self.record.classes)], dtype=float)
        return np.where(column.missing, np.nan, positions[column.codes(self.feature.categories)])


def eased(amounts: np.ndarray) -> np.ndarray:
    """From 0 to 1, and so that a few large ones do not hide what the rest do."""
    if not len(amounts):
        return amounts
    values = easing.apply(amounts) if (easing := choose_easing(amounts)) else amounts
    return (values - values.min()) / (np.ptp(values) or 1)


def read_outcome(column: Column, is_nominal: bool, weights: np.ndarray | None) -> OutcomeColumn:
    """Numbers are an amount unless they are declared nominal, or are two codes such as 0 and 1."""
    name, feature = column.feature.name, column.feature
    if feature.type in TIME_TYPES:
        raise AamrtError(
            f"The outcome {name!r} is a {feature.type}. Give a column that says whether it "
            "happened, or a number of days."
        )
    placeholders = (v if isinstance(v, str) else float(v) for v in feature.placeholders)  # type: ignore[arg-type]
    record = Outcome(name, placeholders=tuple(placeholders))
    if not (is_nominal or _has_classes(column)):
        if len(np.unique(column.numbers[~column.missing])) < 2:
            raise _all_alike(name)
        return as_recorded(column, record)
    spellings, counts = _spellings(column)
    keys = np.array(class_keys(spellings, counts.tolist()), dtype=object)
    sizes = {key: counts[keys == key].sum() for key in sorted(set(filter(None, keys)))}
    if len(sizes) > _MOST_CLASSES:
        raise _too_many(column)
    labels = [
        str(spellings[int(np.argmax(counts * (keys == key)))])
        for key, size in sizes.items()
        if key in (YES, NO) or size >= fewest_rows(len(column.array))
    ]
    if len(labels) < 2:
        raise _all_alike(name)
    outcome = as_recorded(column, replace(record, classes=tuple(labels)))
    values = outcome.values(Column(outcome.feature, column.array))
    shares = [float(np.average(values == i, weights=weights)) for i in range(len(labels))]
    focus = class_of_interest(name, labels, shares)
    return replace(outcome, record=replace(outcome.record, focus=focus))


def as_recorded(column: Column, record: Outcome) -> OutcomeColumn:
    """A column read as a model's outcome, in whatever spelling this table has."""
    record, name, kind = replace(record, nodes={}), column.feature.name, column.feature.type
    is_text = kind == "string"
    fitting = [
        v for v in record.placeholders if isinstance(v, str) == is_text and kind != "boolean"
    ]
    column = Column(Feature(name, kind, placeholders=held(column, fitting)), column.array)
    if record.is_amount:
        if kind not in NUMBER_TYPES and not column.missing.all():
            raise AamrtError(
                f"The outcome {name!r} was an amount, and here it is {kind}. Convert it to numbers."
            )
        if has_infinity(column):
            raise infinite_outcome(name)
        own = column.feature if kind in NUMBER_TYPES else Feature(name, "float64")
        return OutcomeColumn(record, own)
    spellings, counts = _spellings(column)
    positions = class_positions(record.classes, spellings)
    listed = {v: at for v, at in zip(spellings, positions, strict=True) if at is not None}
    others = [value for value in spellings if value not in listed and class_keys([value])[0]]
    n_others = sum(count for value, count in zip(spellings, counts, strict=True) if value in others)
    if record.focus not in positions and n_others >= fewest_rows(len(column.array)):
        raise AamrtError(
            f"The outcome {name!r} has {listing(others, most=3)} here, and its classes were "
            f"{listing(record.classes)}. Spell them as in the fitted table."
        )
    of_no_class = () if record.is_binary else others
    unanswered = (value for value in spellings if value not in (*listed, *of_no_class))
    placeholders = (*column.feature.placeholders, *unanswered)
    feature = Feature(name, kind, "nominal", tuple(listed), placeholders)
    return OutcomeColumn(record, feature, tuple(listed.values()), record.is_binary and bool(others))


def _has_classes(column: Column) -> bool:
    if column.feature.type in ("string", "boolean"):
        return True
    values = np.unique(column.numbers[~column.missing])
    return len(values) == 2 and bool(np.all(values % 1 == 0)) and np.ptp(values) <= 2


def _spellings(column: Column) -> tuple[list[Value], np.ndarray]:
    """The distinct values, sorted, and their rows."""
    counted = pc.value_counts(column.array.filter(pa.array(~column.missing)))
    if len(counted) > MAX_CATEGORIES:
        raise _too_many(column)
    counted = counted.take(pc.sort_indices(counted.field("values")))
    values = values_of(Column(column.feature, counted.field("values")))
    return values, counted.field("counts").to_numpy()


def infinite_outcome(name: str) -> AamrtError:
    return AamrtError(
        f"The outcome {name!r} holds a value that is infinite or too large, which leaves it no "
        "mean. Replace that with NULL or a smaller number."
    )


def _all_alike(name: str) -> AamrtError:
    return AamrtError(
        f"The outcome {name!r} is empty or the same in all but a few sampled rows, so nothing can "
        "differ in it. If an empty cell means no, fill it in. If it is that rare in a large table, "
        "raise sample_size."
    )


def _too_many(column: Column) -> AamrtError:
    return AamrtError(
        f"The outcome {column.feature.name!r} has more than {_MOST_CLASSES} classes"
        f"{numbers_clause(words_among_numbers(column))}. Group its values, or choose another."
    )
