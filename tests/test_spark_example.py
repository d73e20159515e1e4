"""examples/spark_lake.py, in the JVM that the other Spark tests share."""

import runpy
from pathlib import Path

from tests.support.spark import local_session


def test_the_example_finds_the_nulls_the_spill_and_the_undeclared_read(capsys):
    local_session().stop()
    try:
        runpy.run_path(str(Path(__file__).parents[1] / "examples/spark_lake.py"), run_name="__main__")
    finally:
        local_session().stop()

    lines = capsys.readouterr().out.splitlines()
    failed = dict(zip(lines[::2], lines[1::2], strict=True))
    assert sorted(failed) == ["orders, sentinel_nulls:", "revenue, sentinel_lineage:", "revenue, sentinel_spark:"]
    assert "amount is 20% null" in failed["orders, sentinel_nulls:"]
    assert "Spill is" in failed["revenue, sentinel_spark:"]
    assert "The step read customers" in failed["revenue, sentinel_lineage:"]
