"""Holds the features that build on the core. Importing this registers their checks, and loads nothing else."""

from . import quarantine, spark, models  # noqa: F401, I001 (their checks are shown in this order)
