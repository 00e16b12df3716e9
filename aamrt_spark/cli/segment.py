"""`aamrt segment`: `aamrt fit` with the defaults of `Segmenter`."""

from aamrt_spark.cli.fit import fit_command
from aamrt_spark.settings import SEGMENTER

command = fit_command(SEGMENTER, "Segment a table as an analyst would, and print the tree.")
