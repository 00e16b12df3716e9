"""A table from a path or a caller, with its text typed as a fit or a model needs it.

What text means is decided in one place (`text`), so that every engine sees the same table.
`opening` is the way in for a location.

A `Source` (`typed`) works over any engine's `rows`. `text/tallies` has the engine count each
column's values by the spellings that accept them, and `text/types` chooses on the driver. The
choices become the model's `Reading`, which settles a later table's ambiguous values and gives
`sql/casts` its expressions. A file keeps the fit's layout unless its own shows more of the model's
columns (`io/csv/layout`, `io/header`, `io/workbooks/reading`).
"""
