"""Finds the table behind an asset, and has it profiled."""

from .external import definitions
from .outputs import measure_output
from .sources import measure_source

__all__ = ["definitions", "measure_output", "measure_source"]
