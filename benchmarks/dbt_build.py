"""The time that monitoring adds to `dbt build` on DuckDB, as a ratio in one run: python benchmarks/dbt_build.py

Each side runs the whole Dagster job in this process, on an instance of its own, until the checks have history.
"""

import argparse
import contextlib
import io
import os
import sys
import tempfile
import time
from pathlib import Path

import dagster as dg
from dagster_dbt import DbtCliResource, DbtProject, dbt_assets

import sentinel_dagster as sentinel

sys.path.insert(0, str(Path(__file__).parents[1]))
from tests.support.dbt import large_project, offline_dbt, parse
from tests.support.instances import sqlite_instance

QUIET = {"loggers": {"console": {"config": {"log_level": "ERROR"}}}}


def timed_run(defs: dg.Definitions, instance: dg.DagsterInstance) -> tuple[float, float]:
    """Gives the wall time and the CPU time, dbt's process included."""
    job = defs.resolve_implicit_global_asset_job_def()
    wall, cpu = time.perf_counter(), sum(os.times()[:4])
    with contextlib.redirect_stdout(io.StringIO()):
        job.execute_in_process(QUIET, instance=instance)
    return time.perf_counter() - wall, sum(os.times()[:4]) - cpu


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--models", type=int, default=50)
    parser.add_argument("--rows", type=int, default=200_000)
    parser.add_argument("--runs", type=int, default=4, help="Of the monitored job. The last is the one compared.")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch, offline_dbt(scratch):
        parse(folder := large_project(Path(scratch, "shop"), options.models, options.rows))
        project = DbtProject(folder)

        @dbt_assets(manifest=project.manifest_path)
        def shop(context: dg.AssetExecutionContext, dbt: DbtCliResource):
            yield from dbt.cli(["build"], context=context).stream()

        bare = dg.Definitions([shop], resources={"dbt": DbtCliResource(project)})
        monitored = sentinel.monitor(bare)
        with sqlite_instance(Path(scratch, "monitored")) as instance:
            *_, ours = [timed_run(monitored, instance) for _ in range(options.runs)]
            assert sentinel.history(instance, "m0", limit=1)[0].profile.rows == options.rows
        with sqlite_instance(Path(scratch, "bare")) as instance:
            theirs = timed_run(bare, instance)
    print(f"{options.models} models of {options.rows:,} rows")
    for clock, before, after in zip(("wall", "CPU"), theirs, ours, strict=True):
        added = (after - before) / options.models
        print(f"{clock:4} {before:6.1f} s -> {after:6.1f} s: {after / before:.2f} times, {added:.2f} s a model")


if __name__ == "__main__":
    main()
