"""Tells which of an application's jobs belong to one step."""

from ....records.stored import Record
from .application import Job

STEP_TAG_PREFIX = "sentinel-step-"


class StepScope(Record):
    """One attempt of a step. Moments are milliseconds since the epoch."""

    started: int
    ended: int
    tag: str | None = None
    own_ms: int = 0
    """How much of that time our profiling took."""
    app_id: str | None = None
    """Of the session that the step's process held."""
    connect_session: str | None = None

    def covers(self, job: Job) -> bool:
        """Tags decide. Time decides for the jobs that have none: a plain thread's, or a session's that began late."""
        if job.has_tag(STEP_TAG_PREFIX):
            return self.tag is not None and job.has_tag(self.tag)
        if self.connect_session and not job.has_tag(self.connect_session):
            return False  # Another client of the same server.
        return job.submitted is not None and self.started <= job.submitted <= self.ended
