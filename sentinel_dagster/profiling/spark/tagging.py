"""Tags Spark jobs, to tell a step's from another's, and our own from the user's. It imports no PySpark."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

PROFILING_TAG = "sentinel-profiling"
"""The tag on the Spark jobs that our profiling runs, which count against no budget and are no lineage."""


def is_connect(session: Any) -> bool:
    return type(session).__module__.startswith("pyspark.sql.connect")


def is_running(session: Any) -> bool:
    return not session.is_stopped if is_connect(session) else session.sparkContext._jsc is not None


@contextmanager
def job_tag(session: Any, tag: str) -> Iterator[None]:
    """Tags this thread's jobs. Connect has no context, and a classic session would put a prefix on its own tags."""
    (session.addTag if is_connect(session) else session.sparkContext.addJobTag)(tag)
    try:
        yield
    finally:
        if is_running(session):
            (session.removeTag if is_connect(session) else session.sparkContext.removeJobTag)(tag)
