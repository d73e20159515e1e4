"""A run that was to write an asset, and failed before it did."""

from datetime import datetime

from .stored import Record


class FailedRun(Record):
    run_id: str
    at: datetime
    """The time at which the run was launched."""
    partition: str | None = None
    why: str
    """What went wrong, as a clause: "its step raised KeyError"."""
