"""Showing a model to people. Takes computed summaries; reads no rows."""
