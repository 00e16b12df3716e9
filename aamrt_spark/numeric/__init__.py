"""Answering requests with NumPy. It runs on executors, and on the driver for the sample."""
