"""What each segment is worth: its total of the value columns, or else of a column of money."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from aamrt_spark.model.features import NUMBER_TYPES
from aamrt_spark.model.fit import Fit
from aamrt_spark.report.summaries import Total
from aamrt_spark.report.traits import Trait, are_years, percent, without_noise
from aamrt_spark.report.words import in_prose, plain, rounded, row_noun, words_of

# The last word of a name says what it is. From the surest sign of what a row brings in, down.
_MONEY = (
    {"revenue", "revenues", "sales", "spend", "spending", "monetary"},
    {"profit", "profits", "charges", "fees", "premium", "donations"},
    {"payments", "amount", "amt"},
    {"balance", "deposits", "savings"},
)
# A unit or a period may follow it.
_AFTER = re.compile(r"usd|eur|gbp|total|net|spent|paid|ytd|last|year|month|.*[\d$€£].*")
_NOT_WORTH = {
    "average", "avg", "mean", "median", "typical", "per", "min", "minimum", "max", "maximum",
    "share", "percent", "pct", "change", "rank", "log", "count", "number", "num", "no", "n", "days",
    "refund", "discount", "claim", "tax", "cost", "loss", "debt", "late", "overdue",
}  # fmt: skip
_LEAST_EXCESS = 0.02  # of a segment's share of a total over its share of the rows
_TOP_OF_A_SCALE = 10  # a rating, such as of work-life balance, averages no more


@dataclass(frozen=True)
class Holding:
    """A total, in words. It has a `share` only if the totals are parts of a whole."""

    column: str
    total: str
    each: str
    share: float | None


def money_total(traits: Sequence[Trait]) -> list[Total]:
    """That of the one column which is most evidently money that adds up, if there is any."""
    found = []
    for trait in traits:
        words = [word.lower().strip("()[]") for word in words_of(trait.feature.name)]
        last = next((word for word in reversed(words) if not _AFTER.fullmatch(word)), "")
        last = "spend" if not last and "spent" in words else last
        ranks = [rank for rank, signs in enumerate(_MONEY) if last in signs]
        if ranks and not _NOT_WORTH & {*words} and trait.weights is not None and _is_amount(trait):
            is_hidden = np.isin(range(len(trait.values)), trait.hidden)
            totals = np.ma.array(np.nan_to_num(trait.values * trait.weights), mask=is_hidden)
            overall = trait.overall * trait.weights.sum()
            found.append((ranks[0], Total(trait.feature, totals, overall)))
    # Of two alike, the larger is the likelier to include the other.
    return [total for _, total in sorted(found, key=lambda f: (f[0], -f[1].overall))[:1]]


def _is_amount(trait: Trait) -> bool:
    is_number = trait.statistic == "mean" and trait.feature.type in NUMBER_TYPES
    return is_number and trait.overall > _TOP_OF_A_SCALE and not are_years(trait.values)


def _has_shares(total: Total) -> bool:
    """Beside a loss, a segment could hold 400% of the profit. A few returns do no such harm."""
    return total.overall > 0 and np.ma.filled(total.shares, 0).min() > -_LEAST_EXCESS


def holding(total: Total, position: int, size: float) -> Holding | None:
    """None if it rests on only a few rows."""
    if (own := total.values.tolist()[position]) is None:
        return None
    own = without_noise(own, total.values.filled(0))
    share = own / total.overall if _has_shares(total) else None
    each = rounded(own / size, 3) if size else ""
    return Holding(plain(total.feature.name), rounded(own), each, share)


def overall_holding(total: Total, size: float) -> Holding:
    """Only roughly if a cluster's total is hidden, which subtracting the others would give."""
    name, share = plain(total.feature.name), 1.0 if _has_shares(total) else None
    if np.ma.is_masked(total.values):
        return Holding(name, f"about {rounded(float(f'{total.overall:.2g}'))}", "", share)
    return Holding(name, rounded(total.overall), rounded(total.overall / size, 3), share)


def standouts(fit: Fit, totals: Sequence[Total], shares: np.ndarray) -> Iterator[str]:
    """For each total, the segment that holds most beyond its share of the rows."""
    whole = "the weight" if fit.settings.get("row_weights") else f"the {row_noun(fit)}s"
    held: dict[int, list[str]] = {}
    for total in totals:
        excess = np.ma.filled(total.shares - shares, 0.0)
        at = int(excess.argmax())
        if _has_shares(total) and excess[at] >= _LEAST_EXCESS:
            said = f"{percent(total.shares[at])} of {plain(total.feature.name)}"
            held.setdefault(at, [f"{percent(shares[at])} of {whole}"]).append(said)
    for at, parts in held.items():
        yield f"Segment {fit.tree.cluster_ids[at]} has {in_prose(parts)}."
