"""Whether a table has clusters, and how many. Runs on the driver, on a sample.

"Choosing k" in `docs/method.md` explains the method.
"""
