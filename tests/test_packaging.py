"""What a user installs."""

import subprocess
import sys


def test_a_monitored_project_loads_without_heavy_libraries():
    """Under the default executor, every step pays for every import."""
    script = """
import sys, dagster as dg, sentinel_dagster as sentinel
asset = dg.asset(name="a")(lambda: dg.MaterializeResult(metadata={"dagster/row_count": 5}))
job = sentinel.monitor(dg.Definitions([asset])).resolve_implicit_global_asset_job_def()
with dg.DagsterInstance.ephemeral() as instance:
    for _ in range(5):
        assert all(check.passed for check in job.execute_in_process(instance=instance).get_asset_check_evaluations())
print(sorted({"pandas", "polars", "pyarrow", "scipy.stats", "pyspark"} & set(sys.modules)))
"""
    assert subprocess.run([sys.executable, "-c", script], capture_output=True, text=True).stdout == "[]\n"


def test_sentinel_needs_no_dagster():
    script = """
import sys, pandas as pd, sentinel_dagster as sentinel
sentinel.Sentinel().record(pd.DataFrame({"a": [1]}))
print("dagster" in sys.modules)
"""
    assert subprocess.run([sys.executable, "-c", script], capture_output=True, text=True).stdout == "False\n"
