"""Fill gaps and set lone outliers aside, so that neither passes for a cluster."""

from __future__ import annotations

import numpy as np
from sklearn.metrics.pairwise import euclidean_distances

# The fewest rows that can be a cluster.
MIN_GROUP_ROWS = 5
# A row is lone when it has no such group within this many radii of the table.
LONE_RADII = 2.0
_MAX_DONORS = 1000


def fill_from_neighbours(values: np.ndarray) -> np.ndarray:
    """Copy each missing value from the nearest row that has it. Columns must be standardised.

    A column's mean would put rows in the empty space between clusters, as a new cluster.
    """
    missing = np.isnan(values)
    filled = np.where(missing, 0.0, values)
    donors = np.argsort(missing.sum(axis=1), kind="stable")[:_MAX_DONORS]
    donor_values, donor_lacks = filled[donors], missing[donors]
    # Where a donor has a gap, the expected squared difference grows by the column's variance.
    donor_squares = donor_values**2 + donor_lacks
    missing[:, donor_lacks.all(axis=0)] = False
    while len(rows := np.flatnonzero(missing.any(axis=1))):
        distances = ~missing[rows] @ donor_squares.T - 2 * filled[rows] @ donor_values.T
        distances[donor_lacks.T[missing[rows].argmax(axis=1)]] = np.inf
        nearest = distances.argmin(axis=1)
        filled[rows] += missing[rows] * donor_values[nearest]
        missing[rows] &= donor_lacks[nearest]
    return filled


def is_lone(values: np.ndarray) -> np.ndarray:
    """Per row, whether it is far from the centre and from nearly every other row."""
    lone = np.zeros(len(values), dtype=bool)
    if values.shape[1] == 0 or len(values) <= MIN_GROUP_ROWS:
        return lone
    from_centre = np.linalg.norm(values - np.median(values, axis=0), axis=1)
    reach = LONE_RADII * np.quantile(from_centre, 0.9)
    far = np.flatnonzero(from_centre > reach)
    if len(far):
        lone[far] = (euclidean_distances(values[far], values) <= reach).sum(axis=1) < MIN_GROUP_ROWS
    return lone
