"""Parquet, ORC, Feather and JSON files as one table, and the folders that hold any parts."""
