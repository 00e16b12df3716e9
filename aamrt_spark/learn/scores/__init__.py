"""Scores for rules to test: a column's points, which columns to add, and whether that pays."""
