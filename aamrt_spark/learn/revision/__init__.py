"""Changing a model that people already use: edits, refits, and adopting given segments.

Each is a fit that starts from a model. What that settled about columns comes in as `prepare/known`,
and the bins get an edge at each of its thresholds, so that its tree can be written as cuts
(`rules`). The change is made to those cuts on the sample. One scan then counts the old rules, the
new ones and who moved (`recount`). Unchanged thresholds keep every digit.

A refit asks whether the rows of each leaf look as they did at the model's `Baseline`. `carrying`
first moves thresholds, bands and scales by each column's drift, before any bins are made. The
`census` then counts what is still out of place. Only that can add a segment (`newcomers`) or open
the search for other rules (`decision`).
"""
