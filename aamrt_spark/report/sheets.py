"""A profile or a gains table for pandas or a spreadsheet. Users' text stays text."""

import csv
import io
import math
from collections.abc import Iterable, Iterator, Sequence
from datetime import date, datetime
from typing import Any

import pandas as pd

from aamrt_spark.model.errors import AamrtError
from aamrt_spark.model.fit import Fit
from aamrt_spark.report.cells import DATE, MOMENT, Sheet, new_workbook
from aamrt_spark.report.display import displayed
from aamrt_spark.report.gains import Gains
from aamrt_spark.report.summaries import Profile
from aamrt_spark.report.text import cluster_noun
from aamrt_spark.report.words import plain, row_noun, rule_in_words

_SHARE, _COUNT, _AMOUNT, _SMALL, _LIFT = "0.0%", "#,##0", "#,##0.00", "0.####", '0.00"x"'


def _lines(profile: Profile, fit: Fit) -> Iterator[tuple[str, str, list[Any]]]:
    """A column, a statistic, and the figures for all rows and for each cluster."""
    yield "", f"{row_noun(fit)}s", [int(profile.sizes.sum()), *profile.sizes.tolist()]
    if profile.totals:
        yield "", "share", [1.0, *profile.shares.tolist()]
    for total in profile.totals:
        yield total.feature.name, "total", [total.overall, *total.values.tolist()]
        if total.overall > 0:
            yield total.feature.name, "share of total", [1.0, *total.shares.tolist()]
    for trait in profile.traits:
        name, figures = trait.feature.name, list(map(trait.value, [trait.overall, *trait.values]))
        if trait.category is None:
            yield name, trait.statistic, figures
        else:
            yield name, f"share of {trait.category}", figures
            yield name, f"lift of {trait.category}", [trait.lift(each) for each in figures]


def profile_table(profile: Profile, fit: Fit) -> pd.DataFrame:
    lines = {(column, statistic): figures for column, statistic, figures in _lines(profile, fit)}
    index = pd.MultiIndex.from_tuples(lines, names=["column", "statistic"])
    return pd.DataFrame(list(lines.values()), index, ["all", *fit.tree.cluster_ids])


def is_workbook(path: str) -> bool:
    if not path.lower().endswith((".csv", ".xlsx")):
        raise AamrtError(f"Cannot write a profile to {path}. End the name with .csv or .xlsx.")
    return path.lower().endswith(".xlsx")


def _header(fit: Fit) -> list[str]:
    clusters = (f"{cluster}: {name}" for cluster, name in fit.named.items())
    return ["column", "statistic", f"all {row_noun(fit)}s", *clusters]


def profile_csv(profile: Profile, fit: Fit) -> str:
    lines = ([inert(name), plain(what), *figures] for name, what, figures in _lines(profile, fit))
    return csv_text([map(plain, _header(fit)), *lines])


def gains_csv(gains: Gains) -> str:
    lines: list[list[Any]] = [
        ["cluster", "name", "rows", "share", "rate", "low", "high", "lift", "captured"]
    ]
    for row, captured in zip(gains.lift.rows, gains.lift.captured, strict=True):
        figures = gains.shares[row.cluster], row.rate, row.low, row.high, row.lift, captured
        shown = [figure if math.isfinite(figure) else None for figure in figures]
        lines.append([row.cluster, inert(gains.fit.named[row.cluster]), row.n_rows, *shown])
    return csv_text(lines)


def migration_csv(moves: pd.DataFrame, fit: Fit) -> str:
    lines = ([c, inert(fit.named.get(c, "")), *figures] for c, *figures in moves.itertuples())
    return csv_text([["before", "name", *moves.columns], *lines])


def inert(text: str) -> str:
    """A spreadsheet takes text that begins with a sign for a formula, unless a quote leads."""
    return ("'" if text.lstrip().startswith(("=", "+", "-", "@")) else "") + plain(text)


def csv_text(lines: Iterable[Iterable[Any]]) -> str:
    text = io.StringIO()
    csv.writer(text, lineterminator="\n").writerows(lines)
    return "\ufeff" + text.getvalue()  # by the mark, Excel knows UTF-8


def profile_workbook(profile: Profile, fit: Fit) -> bytes:
    """A sheet with a line for each cluster, and one with the whole profile."""
    shown = displayed(fit)
    header, formats = [cluster_noun(fit), "name", f"{row_noun(fit)}s", "share"], [_COUNT, _SHARE]
    figures = [profile.sizes.tolist(), profile.shares.tolist()]
    for total in profile.totals:
        header += [total.feature.name, f"share of {total.feature.name}"]
        figures += [
            total.values.tolist(),
            total.shares.tolist() if total.overall > 0 else [None] * len(total.values),
        ]
        formats += [_AMOUNT, _SHARE]
    rules = (
        "; or ".join(", and ".join(rule_in_words(shown, leaf)) for leaf in leaves)
        for leaves in fit.tree.members.values()
    )
    lines = zip(fit.tree.cluster_ids, fit.names, *figures, rules, strict=True)
    clusters = [(line, ["0", None, *formats, None]) for line in lines]
    whole = [
        (
            [column, statistic, *values],
            [None, None, *(_format(statistic, v, not column) for v in values)],
        )
        for column, statistic, values in _lines(profile, fit)
    ]
    with new_workbook(file := io.BytesIO()) as workbook:
        _fill(workbook, f"{cluster_noun(fit).title()}s", [*header, "rule"], clusters)
        _fill(workbook, "Profile", _header(fit), whole)
    return file.getvalue()


def _format(statistic: str, value: Any, is_count: bool) -> str | None:
    if not isinstance(value, int | float):
        return MOMENT if isinstance(value, datetime) else DATE if isinstance(value, date) else None
    if statistic.startswith(("share", "other", "missing")):
        return _SHARE
    if statistic.startswith("lift"):
        return _LIFT
    return _COUNT if is_count else _AMOUNT if abs(value) >= 1 or not value else _SMALL


def _fill(
    workbook: Any,
    name: str,
    header: Sequence[str],
    lines: Sequence[tuple[Sequence[Any], Sequence[str | None]]],
) -> None:
    columns = zip(*(values for values, _ in lines), strict=True)
    lengths = (max(len(v) if isinstance(v, str) else 17 for v in column) for column in columns)
    sheet = Sheet(workbook, name, lengths, n_frozen=2, text_wrap=True, valign="top")
    for values, formats in [(header, [None] * len(header)), *lines]:
        sheet.append(
            zip((plain(v) if isinstance(v, str) else v for v in values), formats, strict=True)
        )
