"""Decides when to try a failed delivery again."""

from datetime import datetime, timedelta

from ..records.stored import Record

PROMPT_RETRIES = 3
"""The number of retries that come with the very next tick, since most failures are brief."""
FIRST_WAIT = timedelta(seconds=10)
MAX_WAIT = timedelta(minutes=5)
MAX_RETRY_AFTER = timedelta(hours=1)


class Retry(Record):
    failures: int
    at: datetime


def next_retry(last: Retry | None, now: datetime, retry_after: float | None = None) -> Retry:
    """Schedules a retry: on each of the next three ticks, then after ever longer waits, or when the service says."""
    failures = last.failures + 1 if last else 1
    if retry_after is not None:
        wait = timedelta(seconds=min(retry_after, MAX_RETRY_AFTER.total_seconds()))
    elif failures > PROMPT_RETRIES:
        wait = min(FIRST_WAIT * 2 ** min(failures - PROMPT_RETRIES - 1, 10), MAX_WAIT)
    else:
        wait = timedelta()
    return Retry(failures=failures, at=now + wait)


def waiting(retry: Retry | None, now: datetime) -> bool:
    return retry is not None and now < retry.at
