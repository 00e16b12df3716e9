"""The scores that a fit finds: which columns to add, whether that pays, and their names."""
