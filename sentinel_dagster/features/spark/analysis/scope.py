"""Which of an application's jobs belong to one step."""

from ....records.spark_budget import PROFILING_TAG
from ....records.stored import Record
from ..event_logs.application import Job

STEP_TAG_PREFIX = "sentinel-step-"


class Scope(Record):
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
        if _has_tag(job, STEP_TAG_PREFIX):
            return self.tag is not None and _has_tag(job, self.tag)
        if self.connect_session and not _has_tag(job, self.connect_session):
            return False  # Another client of the same server.
        return job.submitted is not None and self.started <= job.submitted <= self.ended


def is_profiling(job: Job) -> bool:
    return _has_tag(job, PROFILING_TAG)


def is_of_a_step(job: Job) -> bool:
    return _has_tag(job, STEP_TAG_PREFIX)


def _has_tag(job: Job, part: str) -> bool:
    # Spark Connect puts its own prefix before a tag.
    return any(part in tag for tag in job.tags)
