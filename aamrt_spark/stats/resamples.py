"""Other versions of the rows that a request can be about: folds, bootstraps and residuals.

What a resample makes of a row depends on the row's content alone, never on its place or its
neighbours. So every scan takes the same rows, however they are batched.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from aamrt_spark.binning.cuts import Cuts


@dataclass(frozen=True, eq=False)
class Repeats:
    """How many copies of each encoded row the table has.

    Content cannot tell equal rows apart, and they must not all share one fate. So that many copies
    are resampled, and each of the equal rows takes their average.

    `digests`, sorted, are the rows that the sample has more than once: `sampled` times there, and
    about `copies` times in all. Any other row is taken to have `others`.
    """

    digests: np.ndarray
    sampled: np.ndarray
    copies: np.ndarray
    others: int = 1


@dataclass(frozen=True, eq=False)
class Fold:
    """One fold of a cross-validation, or the rest. Copies of a row are dealt round the folds."""

    number: int
    n_folds: int
    seed: int
    repeats: Repeats
    held_out: bool = False


@dataclass(frozen=True, eq=False)
class Bootstrap:
    """Poisson bootstrap: each row is drawn Poisson(1) times, so tasks need no coordination."""

    number: int
    seed: int
    repeats: Repeats


@dataclass(frozen=True, eq=False)
class Member:
    """One tree of an ensemble. `means` is (leaves, channels), its leaves taken from the left."""

    cuts: Cuts
    means: np.ndarray


@dataclass(frozen=True, eq=False)
class Residuals:
    """The rows with the sum of `members` taken from their targets. Missing values stay missing."""

    members: Sequence[Member]


Resample = Fold | Bootstrap | Residuals
