"""The scores that a fit finds: which columns to add, whether that pays, and their names.

A score is a `Feature` with `terms`, which `model/scores.py` adds up and `sql/scores.py` writes. To
the grower it is one more binned column, with a `margin` to beat. `prepare/terms` gives a column its
points, and `prepare/scores` bins the declared and the inherited scores. `Tree.features` are the
columns that must be read, and `Tree.tested` what the splits test.
"""
