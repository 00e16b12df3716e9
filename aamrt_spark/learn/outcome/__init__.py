"""Clusters with an outcome: the rows that are held out, steering by the others, and counting."""
