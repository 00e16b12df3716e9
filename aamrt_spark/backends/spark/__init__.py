"""Scans and labels on Spark. Runs on the driver."""
