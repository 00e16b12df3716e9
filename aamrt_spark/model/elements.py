"""Where a feature lies in a column of arrays or vectors."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Element:
    """`position` counts from 0. A vector is one of Spark ML's, dense or sparse."""

    column: str
    position: int
    is_in_vector: bool = False
