"""One compiler of requests into SQL, for Spark, DuckDB and every database.

A scan is one GROUP BY of all its trees' leaves, whose cells are added up for each request. The
tests are those of `to_sql`, and what differs between engines is in `aamrt_spark/sql/functions.py`.
Two costs shape Spark's queries: the JVM only interprets a method of over 8,000 bytes, and compiling
a query can take longer than running it.
"""
