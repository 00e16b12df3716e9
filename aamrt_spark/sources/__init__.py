"""A table from a path or a caller, with its text typed as a fit or a model needs it.

What text means is decided in one place (`text`), so that every engine sees the same table.
`opening` is the way in for a location.
"""
