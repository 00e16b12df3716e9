"""Changing a model that people already use: edits, refits, and adopting given segments."""
