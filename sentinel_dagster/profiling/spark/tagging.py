"""Tells our own Spark jobs from the user's."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from pyspark.sql import SparkSession

from ...records.spark_budget import PROFILING_TAG


@contextmanager
def as_profiling(session: SparkSession) -> Iterator[None]:
    """A Connect session has no context, and a classic one puts a prefix on the tags of the session."""
    context: Any = getattr(session, "sparkContext", None)
    add, remove = (context.addJobTag, context.removeJobTag) if context else (session.addTag, session.removeTag)
    add(PROFILING_TAG)
    try:
        yield
    finally:
        remove(PROFILING_TAG)
