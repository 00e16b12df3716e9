"""Clusterings of the sample that a tree can follow. They run on the driver."""
