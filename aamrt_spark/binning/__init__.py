"""Bins: where their edges go, and how a set of bins becomes a split."""
