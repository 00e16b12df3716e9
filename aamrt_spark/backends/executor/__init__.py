"""The code that runs on executors. The driver runs it too, on the sample and on local tables."""
