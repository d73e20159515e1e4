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


def test_it_works_without_any_extra_and_names_the_one_that_is_needed():
    script = """
import sqlite3, sys
sys.modules.update(dict.fromkeys(["zstandard"]))
import polars as pl, sentinel_dagster as sentinel
from sentinel_dagster.cli import main

frame, database = pl.DataFrame({"a": [1, 2], "b": pl.Series([1, "x"], dtype=pl.Object)}), sqlite3.connect(":memory:")
database.execute("create table t as select 1 as a, 'x' as b")
print([sentinel.profile(t).rows for t in (frame, frame.drop("b").to_arrow(), sentinel.SqlTable("t", database))])
sys.argv = ["sentinel", "spark", "log"]
main()
"""
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert done.stdout == "[2, 2, 1]\n", done.stderr
    assert "pip install 'sentinel-dagster[spark-logs]'" in done.stderr
