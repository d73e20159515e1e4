"""(Profile, history, Policy) -> Findings. Pure: no I/O, no clock, no dataframes."""

from .baseline import Baseline, judge
from .history import abridged, trimmed

__all__ = ["Baseline", "abridged", "judge", "trimmed"]
