"""Finds the Spark session of this process, however it was built, without importing PySpark or starting one."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any

_PLAN_TEXT_LIMIT = "spark.sql.maxMetadataStringLength"
_LONG_ENOUGH = "4096"


def current_session() -> Any:
    for name in ("pyspark.sql.connect.session", "pyspark.sql.session"):
        if module := sys.modules.get(name):
            with suppress(module.PySparkRuntimeError):
                if is_running(session := module.SparkSession.active()):
                    return session
    return None


def is_connect(session: Any) -> bool:
    return type(session).__module__.startswith("pyspark.sql.connect")


def is_running(session: Any) -> bool:
    return not session.is_stopped if is_connect(session) else session.sparkContext._jsc is not None


@contextmanager
def tagged(session: Any, tag: str) -> Iterator[None]:
    """Tags this thread's jobs, and lets plans list all of a scan's paths, which Spark cuts at 100 characters."""
    if is_connect(session):
        session.addTag(tag)
        yield
        session.removeTag(tag)
        return
    session.sparkContext.addJobTag(tag)
    if session.conf.get(_PLAN_TEXT_LIMIT, None) is None:
        session.conf.set(_PLAN_TEXT_LIMIT, _LONG_ENOUGH)
    yield
    if is_running(session):
        session.sparkContext.removeJobTag(tag)
        if session.conf.get(_PLAN_TEXT_LIMIT, None) == _LONG_ENOUGH:
            session.conf.unset(_PLAN_TEXT_LIMIT)
