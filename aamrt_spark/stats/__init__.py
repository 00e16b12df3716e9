"""Requests and their results as plain data, and the scheduler that shares scans."""
