"""Profiles a table inside its database. Only the counts and a bounded sample leave it."""

from .table import SqlTable

__all__ = ["SqlTable"]
