"""Judges a batch, and reports each check's result."""
