"""How two clusters differ, column by column: for pandas, for a reader and as CSV."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date
from textwrap import fill
from typing import Any

import pandas as pd

from aamrt_spark.model.features import Value
from aamrt_spark.model.fit import Fit
from aamrt_spark.report.sheets import csv_text, inert
from aamrt_spark.report.text import cluster_noun
from aamrt_spark.report.traits import Trait, without_noise
from aamrt_spark.report.words import counted, in_prose, plain, row_noun, text_table, value_text

# Cohen's 0.8, 0.5 and 0.2, which measure by the deviation within a group, and not of both together.
_SIZES = {"large": 0.74, "medium": 0.49, "small": 0.2, "hardly any": 0.0}
_NOTES = {
    "mean": "Plain numbers are averages.",
    "sampled median": "Medians are from a sample.",
    "typical": "A typical value is a sample's average, with far values held in.",
}
_MOST_LINES, _MOST_LISTED, _LONGEST_HEADING, _WIDTH = 12, 8, 24, 100


@dataclass(frozen=True)
class Difference:
    """The figure of a column in which two clusters differ most.

    `standardised` is the first less the second, in standard deviations of both together, with each
    counting equally. So it lies between -2 and 2. An ordinal's share may run on to a `last` level.
    """

    trait: Trait
    standardised: float
    last: Value | None = None

    @property
    def size(self) -> str:
        return next(word for word, least in _SIZES.items() if abs(self.standardised) >= least)

    @property
    def statistic(self) -> str:
        """As a profile calls it."""
        if self.trait.category is None:
            return self.trait.statistic
        return f"share of {self.trait.category}{'' if self.last is None else f' to {self.last}'}"

    @property
    def label(self) -> str:
        trait, name = self.trait, plain(self.trait.feature.name)
        if trait.category is not None and self.last is not None:
            return f"{name} is {value_text(trait.category)} to {value_text(self.last)}"
        own = {"other": f"{name} is a rare value", "typical": f"{name} (typical)"}
        return own.get(trait.statistic, trait.label)


@dataclass(frozen=True)
class Contrast:
    """`sizes` are the rows of the two `clusters`. The largest of the `differences` is first."""

    fit: Fit
    clusters: Sequence[int]
    sizes: Sequence[int]
    differences: Sequence[Difference]
    as_of: date | None = None  # of a log

    @property
    def positions(self) -> list[int]:
        return list(map(self.fit.tree.cluster_ids.index, self.clusters))


def _lines(contrast: Contrast) -> list[list[Any]]:
    return [
        [
            each.trait.feature.name,
            each.statistic,
            *(
                each.trait.value(without_noise(v, each.trait.values))
                for v in each.trait.values[contrast.positions]
            ),
            each.standardised,
            each.size,
        ]
        for each in contrast.differences
    ]


def contrast_table(contrast: Contrast) -> pd.DataFrame:
    header = ["column", "statistic", *contrast.clusters, "difference", "size"]
    return pd.DataFrame(_lines(contrast), columns=header).set_index("column")


def contrast_csv(contrast: Contrast) -> str:
    names = (f"{cluster}: {plain(contrast.fit.named[cluster])}" for cluster in contrast.clusters)
    lines = ([inert(name), plain(what), *rest] for name, what, *rest in _lines(contrast))
    return csv_text([["column", "figure", *names, "difference", "size"], *lines])


def contrast_text(contrast: Contrast) -> str:
    fit, noun = contrast.fit, cluster_noun(contrast.fit)
    names = {cluster: plain(fit.named[cluster]) for cluster in contrast.clusters}
    titles = (
        f"{noun.title()} {cluster}: {name} ({counted(size, row_noun(fit))})"
        for (cluster, name), size in zip(names.items(), contrast.sizes, strict=True)
    )
    are_short = max(map(len, names.values())) <= _LONGEST_HEADING
    header = [
        "",
        *(name if are_short else f"{noun} {c}" for c, name in names.items()),
        "difference",
    ]
    clear = [each for each in contrast.differences if abs(each.standardised) >= _SIZES["small"]]
    shown, alike = clear[:_MOST_LINES], contrast.differences[len(clear) :]
    rows = [
        [each.label, *map(each.trait.text, each.trait.values[contrast.positions]), each.size]
        for each in shown
    ]
    told = {each.trait.statistic for each in shown if not each.trait.is_flag}
    notes = [note for statistic, note in _NOTES.items() if statistic in told]
    if contrast.as_of:
        notes.insert(0, f"The figures are as of {contrast.as_of}.")
    if more := clear[_MOST_LINES:]:
        notes.append(f"They differ less in {_columns(more)}.")
    if alike:
        notes.append(f"They hardly differ in {_columns(alike)}.")
    parts = [
        "\n".join(titles),
        text_table(header, rows) if rows else "",
        fill(" ".join(notes), _WIDTH),
    ]
    return "\n\n".join(filter(None, parts))


def _columns(differences: Sequence[Difference]) -> str:
    names = [plain(each.trait.feature.name) for each in differences]
    if len(names) > _MOST_LISTED + 1:
        names[_MOST_LISTED:] = [counted(len(names) - _MOST_LISTED, "other column")]
    return in_prose(names)
