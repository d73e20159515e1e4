"""Real Spark sessions, kept small."""

import os
import sys
from functools import cache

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


@cache
def _builder():
    from pyspark.sql import SparkSession

    os.environ["PYSPARK_PYTHON"] = sys.executable
    return SparkSession.Builder().config(map=SMALL)


def local_session():
    """The one session of this process, started again if a test stopped it. Its JVM ends with the process."""
    need("java")
    return _builder().getOrCreate()
