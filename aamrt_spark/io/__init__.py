"""File formats, read and written in process or by Spark.

A reader (`csv`, `workbooks`, `parts`) only gives cells. `header` finds where a table starts.
"""
