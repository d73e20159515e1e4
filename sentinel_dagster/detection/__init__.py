"""(Profile, history, Policy) -> Findings. Pure: no I/O, no clock, no dataframes."""

from .baseline import Baseline, judge
from .comparable import resemble_each_other, same_grain
from .history import abridged, trimmed

__all__ = ["Baseline", "abridged", "judge", "resemble_each_other", "same_grain", "trimmed"]
