"""A large project on DuckDB, under the dbt component and the default executor."""

import os
import subprocess
import sys

import dagster as dg

import sentinel_dagster as sentinel
from tests.support.dbt import large_project, parse

MODELS = 200
FILES = {
    "pyproject.toml": '[tool.dg]\ndirectory_type = "project"\n[tool.dg.project]\nroot_module = "pipeline"\n',
    "pipeline/__init__.py": "",
    "pipeline/defs/__init__.py": "",
    "pipeline/defs/shop/defs.yaml": """
type: dagster_dbt.DbtProjectComponent
attributes:
  project:
    project_dir: ../../..
""",
    "pipeline/defs/export.py": """
import time
import dagster as dg, duckdb

everything = dg.define_asset_job("everything")

@dg.asset(deps=["m0"])
def export() -> int:
    for _ in range(30):  # Until a check step that started beside it would be reading.
        with duckdb.connect("shop.duckdb") as connection:
            connection.sql("create or replace table export as select * from m0")
        time.sleep(0.3)
    return 0
""",
    "pipeline/definitions.py": """
from pathlib import Path
import dagster as dg
import sentinel_dagster as sentinel

@dg.definitions
def defs():
    # One check for each model, since Dagster takes long to store a result.
    policy = {"skip": ["volume", "duplicates", "schema", "distribution", "duration"]}
    return sentinel.monitor(dg.load_from_defs_folder(path_within_project=Path(__file__).parent), policy=policy)
""",
    "counter.py": """
from dbt.adapters.duckdb.plugins import BasePlugin

class Plugin(BasePlugin):
    def configure_connection(self, connection):
        with open("connections.log", "a") as log:
            print(connection.execute("select current_setting('access_mode')").fetchone()[0], file=log)
""",
}


def test_two_hundred_models_take_one_connection_and_no_lock_collides(dbt_on_path, tmp_path):
    folder = large_project(tmp_path / "shop", MODELS, rows=10, files=FILES)
    with (folder / "profiles.yml").open("a") as profile:
        profile.write(f"      module_paths: [{folder}]\n      plugins: [{{module: counter}}]\n")
    parse(folder)
    (tmp_path / "dagster.yaml").write_text("telemetry: {enabled: false}\n")
    (tmp_path / "run.yaml").write_text("execution: {config: {multiprocess: {max_concurrent: 4}}}\n")
    arguments = ["job", "execute", "-m", "pipeline.definitions", "-j", "everything", "-c", "../run.yaml"]
    command = [sys.executable, "-m", "dagster", *arguments]
    environment = {**os.environ, "DAGSTER_HOME": str(tmp_path)}
    ran = subprocess.run(command, cwd=folder, env=environment, capture_output=True, text=True)
    assert ran.returncode == 0, ran.stderr[-3000:]

    assert (folder / "connections.log").read_text().lower().split().count("read_only") == 1
    with dg.DagsterInstance.from_config(str(tmp_path)) as instance:
        profiles = [sentinel.history(instance, f"m{n}", limit=1)[0].profile for n in range(MODELS)]
        steps = {step.step_key: step for step in instance.get_run_step_stats(instance.get_runs()[0].run_id)}
    assert {(profile.rows, profile.columns["shop"].nulls) for profile in profiles} == {(10, 0)}
    assert len(steps) == 3 and steps["sentinel_checks"].start_time > steps["export"].end_time
