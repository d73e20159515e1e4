import pytest

from sentinel_dagster.features.spark.analysis.workload import whole_application
from sentinel_dagster.features.spark.event_logs.event_log import read_log


@pytest.fixture
def work_in(tmp_path):
    """The work in a `Log`, or in a file's bytes."""

    def work_in(log):
        (tmp_path / "log").write_bytes(log if isinstance(log, bytes) else log.bytes())
        return whole_application(read_log(str(tmp_path / "log")))

    return work_in
