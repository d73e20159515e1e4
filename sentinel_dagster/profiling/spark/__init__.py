"""Measures a table on the cluster. Only the counts and a bounded sample reach the driver."""
