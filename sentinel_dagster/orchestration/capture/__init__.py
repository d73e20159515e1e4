"""Finds the table behind an asset, and has it profiled."""
