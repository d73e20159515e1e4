"""Profiling inside a database. Only the counts and a bounded sample leave it."""

from .table import SqlTable

__all__ = ["SqlTable"]
