"""Fitting: binning, statistics, split choice, growth and the choice of size."""
