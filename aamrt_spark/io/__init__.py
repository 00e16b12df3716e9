"""Tables in files and catalogs, read and written in process or by Spark.

Each reader, local or Spark, only splits a text file into strings. Where the header is
(`csv_layout`) and what the strings mean (`spellings`, `text_types`) is decided in one place, so
both see the same table.
"""
