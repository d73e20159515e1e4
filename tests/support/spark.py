"""Real Spark sessions, kept small."""

import os
import sys
import tempfile
import uuid
from contextlib import contextmanager

import pytest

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

_FILES = tempfile.TemporaryDirectory()


def need_spark_4():
    """For Connect's server, which the PySpark of 3.5 doesn't ship, and for newer types."""
    pytest.importorskip("pyspark", minversion="4")


def from_arrow(session, table):
    """Spark 3.5 takes no Arrow table, so it gets a file. A timestamp without a zone stays without."""
    import pyarrow.parquet as pq
    from pyspark.sql.pandas.types import from_arrow_schema, to_arrow_schema

    schema = from_arrow_schema(table.schema, prefer_timestamp_ntz=True)
    if not session.version.startswith("3."):
        return session.createDataFrame(table, schema)
    path = f"{_FILES.name}/{uuid.uuid4()}.parquet"
    pq.write_table(table.cast(to_arrow_schema(schema)), path)
    return session.read.schema(schema).parquet(path)


def local_session():
    """The one session of this process, started again if a test stopped it. Its JVM ends with the process."""
    return _session(SMALL)


def stop_session():
    """Stops the session that an earlier test of this process left running, if any."""
    if (module := sys.modules.get("pyspark.sql")) and (session := module.SparkSession.getActiveSession()):
        session.stop()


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
