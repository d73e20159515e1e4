"""Turns a profile, its history and a policy into findings. Nothing here uses I/O, a clock or dataframes."""

from .baseline import Baseline, judge
from .comparable import resemble_each_other, same_grain
from .history import abridged, daily_scans, detailed_part, trimmed

__all__ = [
    "Baseline",
    "abridged",
    "daily_scans",
    "detailed_part",
    "judge",
    "resemble_each_other",
    "same_grain",
    "trimmed",
]
