"""Fitting clustering trees, supervised trees and ensembles, and choosing their size."""
