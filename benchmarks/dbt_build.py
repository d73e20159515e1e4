"""The time that monitoring adds to `dbt build` on DuckDB, as a ratio in one run: python benchmarks/dbt_build.py

Each side runs the whole Dagster job in this process, on an instance of its own, until the checks have history.
Every model joins two sources, and holds a year of orders. Set PYTHONPATH to measure another checkout of the package.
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
import duckdb
from dagster_dbt import DbtCliResource, DbtProject, dbt_assets

import sentinel_dagster as sentinel

sys.path.insert(0, str(Path(__file__).parents[1]))
from tests.support.dbt import offline_dbt, parse, write_project
from tests.support.instances import sqlite_instance

QUIET = {"loggers": {"console": {"config": {"log_level": "ERROR"}}}}
SOURCES = "sources: [{name: raw, tables: [{name: orders}, {name: shops}]}]"
MODEL = """
select o.id, o.ordered_at, o.amount, s.shop, o.paid, o.note
from {{ source('raw', 'orders') }} as o join {{ source('raw', 'shops') }} as s on o.shop_id = s.shop_id
"""


def shop_project(folder: Path, models: int, rows: int) -> Path:
    """Writes a project whose models are `m0`, `m1` and so on, and loads its sources."""
    write_project(folder, {"models/sources.yml": SOURCES, **{f"models/m{n}.sql": MODEL for n in range(models)}})
    with duckdb.connect(folder / "shop.duckdb") as database:
        database.execute(f"""
            create schema raw;
            create table raw.shops as select n as shop_id, 'shop' || n as shop from range(7) as t(n);
            create table raw.orders as
            select n as id, current_date - to_seconds(({rows} - n) * 365 * 86400 // {rows}) as ordered_at,
                n % 97 * 1.5 as amount, n % 7 as shop_id, n % 2 = 0 as paid, md5(n::text) as note
            from range({rows}) as t(n)
        """)
    return folder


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
        parse(folder := shop_project(Path(scratch, "shop"), options.models, options.rows))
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
    print(f"{options.models} models of {options.rows:,} rows, with {Path(sentinel.__file__).parent}")
    for clock, before, after in zip(("wall", "CPU"), theirs, ours, strict=True):
        added = (after - before) / options.models
        print(f"{clock:4} {before:6.1f} s -> {after:6.1f} s: {after / before:.2f} times, {added:.2f} s a model")


if __name__ == "__main__":
    main()
