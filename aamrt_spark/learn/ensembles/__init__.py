"""Ensembles: random forests, gradient boosting and consensus clustering."""
