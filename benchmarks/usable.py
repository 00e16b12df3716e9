"""Whether a person could present a model's segments."""

import numpy as np


def is_usable(model):
    """3 to 8 segments, each of 2 to 60% of the rows, with at most two rules beyond one each."""
    shares = np.array(model.cluster_sizes) / sum(model.cluster_sizes)
    is_few = 3 <= model.n_clusters <= 8 and model.n_leaves <= model.n_clusters + 2
    return is_few and 0.02 <= shares.min() <= shares.max() <= 0.6
