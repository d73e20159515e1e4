"""Turns a profile, its history and a policy into findings. Nothing here uses I/O, a clock or dataframes."""

from .baseline import Baseline, judge
from .comparable import resemble_each_other, same_grain
from .history import detailed_part, for_checkpoint, trimmed

__all__ = ["Baseline", "detailed_part", "for_checkpoint", "judge", "resemble_each_other", "same_grain", "trimmed"]
