"""A table of any origin, with the types that a fit, a model or a reader needs of its text."""
