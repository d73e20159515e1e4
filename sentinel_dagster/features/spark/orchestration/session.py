"""Finds the Spark session of this process, however it was built, without importing PySpark or starting one."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any

from ....profiling.spark.tagging import is_connect, is_running, job_tag

_PLAN_TEXT_LIMIT = "spark.sql.maxMetadataStringLength"
_LONG_ENOUGH = "4096"


def current_session() -> Any:
    for name in ("pyspark.sql.connect.session", "pyspark.sql.session"):
        if module := sys.modules.get(name):
            with suppress(module.PySparkRuntimeError):
                if is_running(session := module.SparkSession.active()):
                    return session
    return None


@contextmanager
def tagged(session: Any, tag: str) -> Iterator[None]:
    """Tags this thread's jobs, and lets plans list all of a scan's paths, which Spark cuts at 100 characters."""
    lengthen = not is_connect(session) and session.conf.get(_PLAN_TEXT_LIMIT, None) is None
    if lengthen:
        session.conf.set(_PLAN_TEXT_LIMIT, _LONG_ENOUGH)
    with job_tag(session, tag):
        yield
    if lengthen and is_running(session) and session.conf.get(_PLAN_TEXT_LIMIT, None) == _LONG_ENOUGH:
        session.conf.unset(_PLAN_TEXT_LIMIT)
