"""Colours that readers with any common colour blindness tell apart (Okabe and Ito's, and Tol's).

Colour never works alone: every cluster also carries its id.
"""

_CLUSTERS = (
    "#0072B2", "#E69F00", "#009E73", "#CC79A7", "#56B4E9", "#D55E00", "#332288", "#999933",
)  # fmt: skip
_DARK = ("#0072B2", "#332288")
ABOVE, BELOW = "#D55E00", "#0072B2"
INK, MUTED, FAINT = "#1F2933", "#52606D", "#D9DEE3"


def cluster_colour(cluster: int) -> str:
    return _CLUSTERS[cluster % len(_CLUSTERS)]


def ink_on(cluster: int) -> str:
    return "#FFFFFF" if cluster_colour(cluster) in _DARK else "#000000"


def cluster_marker(cluster: int) -> str:
    """Five shapes and eight colours make 40 pairs."""
    return "os^Dv"[cluster % 5]
