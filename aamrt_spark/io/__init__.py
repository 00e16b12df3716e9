"""Tables in files and catalogs, read and written in process or by Spark.

A reader (`csv`, `workbooks`, `parts`) only gives cells. Where the header is and what text means is
decided in one place (`text`), so both engines see the same table. `opening` is the way in.
"""
