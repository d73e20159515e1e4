"""Real Spark sessions, kept small."""

import os
import sys
from contextlib import contextmanager

from tests.support.machine import need

SMALL = {
    "spark.master": "local[1]",
    "spark.ui.enabled": "false",
    "spark.ui.showConsoleProgress": "false",
    "spark.driver.host": "127.0.0.1",
    "spark.driver.bindAddress": "127.0.0.1",
    "spark.sql.shuffle.partitions": "2",
    "spark.sql.session.timeZone": "UTC",
    # Tests are short, so the optimising compiler would cost more than it gains.
    "spark.driver.extraJavaOptions": "-XX:TieredStopAtLevel=1 -XX:+UseSerialGC",
}
"""Also fit for `PySparkResource(spark_config=SMALL)`."""


def local_session():
    """The one session of this process, started again if a test stopped it. Its JVM ends with the process."""
    return _session(SMALL)


@contextmanager
def own_session(settings):
    """A session with other settings. The JVM keeps those of its first session, so a plain one goes first."""
    local_session().stop()
    java = {"spark.executor.extraJavaOptions": SMALL["spark.driver.extraJavaOptions"]}
    session = _session(SMALL | java | settings)
    try:
        yield session
    finally:
        session.stop()


def _session(settings):
    need("java")
    from pyspark.sql import SparkSession

    os.environ["PYSPARK_PYTHON"] = sys.executable
    return SparkSession.Builder().config(map=settings).getOrCreate()
