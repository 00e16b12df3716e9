"""Reading a sampled column as an outcome: an amount, or classes in any spelling."""

from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from aamrt_spark.model.classes import YES, class_keys, class_of_interest
from aamrt_spark.model.columns import Column
from aamrt_spark.model.disclosure import fewest_rows
from aamrt_spark.model.errors import AamrtError, listing
from aamrt_spark.model.features import TIME_TYPES, Feature, Value
from aamrt_spark.model.outcome import Outcome
from aamrt_spark.prepare.easing import choose_easing
from aamrt_spark.prepare.infinities import has_infinity
from aamrt_spark.prepare.kinds import values_of, words_among_numbers
from aamrt_spark.report.columns import numbers_clause
from aamrt_spark.settings import MAX_CATEGORIES

_MOST_CLASSES = 20


@dataclass(frozen=True)
class OutcomeColumn:
    """The `feature` lists the spellings of the `record`'s classes, and `class_of` their positions.

    Any other value is of none of the classes, but for its placeholders, which are no answer.
    """

    record: Outcome
    feature: Feature
    class_of: tuple[int, ...] = ()

    def values(self, column: Column) -> np.ndarray:
        """Each row's amount or class, with one more class for other values, and NaN for none."""
        if self.record.is_amount:
            return np.where(column.missing, np.nan, column.numbers)
        positions = np.array([*self.class_of, len(self.record.classes)], dtype=float)
        return np.where(column.missing, np.nan, positions[column.codes(self.feature.categories)])


def eased(amounts: np.ndarray) -> np.ndarray:
    """So that a few large ones do not hide what the rest do. Centred, and at most 1 in size."""
    if not len(amounts):
        return amounts
    values = easing.apply(amounts) if (easing := choose_easing(amounts)) else amounts
    return (values - values.mean()) / (np.ptp(values) or 1)


def read_outcome(column: Column, is_nominal: bool, weights: np.ndarray | None) -> OutcomeColumn:
    """Numbers are an amount unless they are declared nominal, or are two codes such as 0 and 1."""
    name = column.feature.name
    if column.feature.type in TIME_TYPES:
        raise AamrtError(
            f"The outcome {name!r} is a {column.feature.type}. Give a column that says whether it "
            "happened, or a number of days."
        )
    if not (is_nominal or _has_classes(column)):
        outcome = _amount(column, Outcome(name))
        if len(np.unique(column.numbers[~column.missing])) < 2:
            raise _all_alike(name)
        return outcome
    spellings, counts = _spellings(column)
    keys = np.array(class_keys(spellings), dtype=object)
    commonest_first = dict.fromkeys(keys[i] for i in np.argsort(-counts, kind="stable"))
    sizes = {key: counts[keys == key].sum() for key in commonest_first if key}
    if len(sizes) > _MOST_CLASSES:
        raise _too_many(column)
    labels = [
        str(spellings[int(np.argmax(counts * (keys == key)))])
        for key in sorted(sizes)
        if key == YES or sizes[key] >= fewest_rows(len(column.array))
    ]
    if len(labels) < 2:
        raise _all_alike(name)
    outcome = as_recorded(column, Outcome(name, tuple(labels)))
    values = outcome.values(Column(outcome.feature, column.array))
    shares = [float(np.average(values == i, weights=weights)) for i in range(len(labels))]
    focus = class_of_interest(name, labels, shares)
    return replace(outcome, record=replace(outcome.record, focus=focus))


def as_recorded(column: Column, record: Outcome) -> OutcomeColumn:
    """A later table's column, with the classes that a model has."""
    record, name = replace(record, nodes={}), column.feature.name
    if record.is_amount:
        if column.feature.type in ("string", *TIME_TYPES, "boolean"):
            raise AamrtError(
                f"The outcome {name!r} was an amount, and here it is {column.feature.type}. "
                "Convert it to numbers."
            )
        return _amount(column, record)
    spellings, n_classes = _spellings(column)[0], len(record.classes)
    keys = class_keys([*record.classes, *spellings])
    known, own = keys[:n_classes], dict(zip(spellings, keys[n_classes:], strict=True))
    listed = {value: known.index(key) for value, key in own.items() if key in known}
    others = [value for value, key in own.items() if key and value not in listed]
    if others and record.focus not in listed.values():
        raise AamrtError(
            f"The outcome {name!r} has {listing(others, most=3)} here, and its classes were "
            f"{listing(record.classes)}. Spell them as in the fitted table."
        )
    unanswered = tuple(value for value, key in own.items() if key is None)
    feature = Feature(name, column.feature.type, "nominal", tuple(listed), unanswered)
    return OutcomeColumn(record, feature, tuple(listed.values()))


def _has_classes(column: Column) -> bool:
    if column.feature.type in ("string", "boolean"):
        return True
    values = np.unique(column.numbers[~column.missing])
    return len(values) == 2 and bool(np.all(values % 1 == 0)) and np.ptp(values) <= 2


def _amount(column: Column, record: Outcome) -> OutcomeColumn:
    if has_infinity(column):
        raise infinite_outcome(column.feature.name)
    return OutcomeColumn(record, Feature(column.feature.name, column.feature.type))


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
        "differ in it. If an empty cell means no, fill it in. Otherwise choose another column."
    )


def _too_many(column: Column) -> AamrtError:
    return AamrtError(
        f"The outcome {column.feature.name!r} has more than {_MOST_CLASSES} classes"
        f"{numbers_clause(words_among_numbers(column))}. Group its values, or choose another."
    )
