"""The tables that commands open and label: files, in process or on Spark, and databases."""
