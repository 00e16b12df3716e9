"""A log of events as a row per entity, made where the log lives, and entities through time.

`model/events.py` defines the features, and `sql/events.py` writes them as plain steps of SQL.
`to_sql` prints those steps, `backends/derived` applies them, and tables in this process go through
DuckDB, so each feature has one implementation. A history repeats each line for every date in the
same steps, so it cannot disagree with `at`. Learners see only an `EventTable`'s rows.
"""
