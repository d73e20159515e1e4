"""The tables that dbt built are the ones that are read, whatever the manifest was parsed for and wherever dbt ran."""

import json
import shutil
from pathlib import Path
from types import SimpleNamespace

import dagster as dg
import duckdb
import pytest
from dagster_dbt import DbtCliResource, dbt_assets
from dagster_dbt.cloud_v2.run_handler import DbtCloudJobRunResults
from dagster_duckdb import DuckDBResource
from dagster_duckdb_pandas import DuckDBPandasIOManager

import sentinel_dagster as sentinel
from sentinel_dagster.orchestration.capture.stored import dbt_settings
from sentinel_dagster.orchestration.capture.stored.dbt_adapter import DbtConnector
from sentinel_dagster.orchestration.capture.stored.location import Location
from tests.orchestration.alerts.sites import Site
from tests.support.dbt import parse, write_project
from tests.support.projects import checks, failed, monitored, run

PROFILES = """
shop:
  target: ci
  outputs:
    ci: {type: duckdb, path: shop.duckdb, schema: ci}
    prod: {type: duckdb, path: shop.duckdb, schema: prod}
    secret: {type: duckdb, path: "{{ env_var('SHOP_FILE') }}"}
other:
  target: only
  outputs:
    only: {type: duckdb, path: other.duckdb}
"""
FILES = {
    "profiles.yml": PROFILES,
    "models/orders.sql": "select n, n * {{ env_var('FACTOR', '2') }} as twice from {{ source('raw', 'events') }}",
    "models/schema.yml": """
sources:
  - name: raw
    schema: "raw_{{ target.name }}"
    tables: [{name: events, config: {meta: {sentinel: true}}}]
unit_tests:
  - name: doubles
    model: orders
    given: [{input: "source('raw', 'events')", rows: [{n: 4}]}]
    expect: {rows: [{n: 4, twice: 8}]}
""",
}


@pytest.fixture(scope="module")
def folder(dbt_on_path, tmp_path_factory):
    """A project that was parsed for CI. Its tables have 3 rows there, and 50 in production."""
    folder = write_project(tmp_path_factory.mktemp("shop"), FILES)
    with duckdb.connect(folder / "shop.duckdb") as connection:
        for target, rows in (("ci", 3), ("prod", 50)):
            connection.sql(f"create schema raw_{target}; create schema {target}")
            connection.sql(f"create table raw_{target}.events as select range as n from range({rows})")
        connection.sql("create table ci.orders as select n, 2 * n as twice from raw_ci.events")
    parse(folder)
    return folder


def rows(instance, asset):
    return [batch.profile.rows for batch in sentinel.history(instance, asset)]


def forget_artifacts(folder):
    for path in folder.glob("target/models-*"):
        shutil.rmtree(path)


def test_a_failed_unit_test_alerts_and_production_is_read_from_a_step_with_its_own_disk(folder, memory, monkeypatch):
    @dbt_assets(manifest=folder / "target/manifest.json")
    def models(context, dbt: DbtCliResource):
        arguments = ["build", "--target", "prod", "--vars", "{token: correct-horse}"]
        yield from dbt.cli(arguments, context=context).stream()

    # Our step waits for this one, since it reads a DuckDB file.
    new_disk = dg.asset(name="new_disk", deps=["orders"], metadata={"sentinel": False})(
        lambda: forget_artifacts(folder)
    )
    site = Site(memory, [models, new_disk], resources={"dbt": DbtCliResource(folder)})
    monkeypatch.setenv("FACTOR", "3")
    assert not site.run().success
    site.tick()
    assert site.inbox.events == [("opened", "orders")] and site.inbox[0].severity == "HIGH"
    assert "The check doubles failed" in repr(site.inbox[0])

    monkeypatch.delenv("FACTOR")
    assert not failed(site.run()) and not list(folder.glob("target/models-*"))
    site.tick()
    assert site.inbox.events[1:] == [("resolved", "orders")]
    assert site.defs.resolve_job_def("sentinel_external").execute_in_process(instance=memory).success
    assert (rows(memory, "orders"), rows(memory, "raw/events")) == ([50], [50, 50])
    assert "correct-horse" not in repr(memory.fetch_observations(dg.AssetKey(["sentinel", "dbt"]), 9).records)


def reported(manifest, resources, **metadata):
    """Definitions whose step says that dbt built the model, and leaves no artifacts."""

    @dbt_assets(manifest=manifest)
    def models(dbt: DbtCliResource):
        yield dg.Output(None, "orders", metadata=metadata)

    return monitored(models, resources=resources)


@pytest.mark.parametrize(
    ("target", "cause"), [("prod", "seems to be of another target"), (None, "name the target"), ("ci", None)]
)
def test_with_no_record_of_the_command_a_table_is_read_only_where_the_target_is_certain(folder, memory, target, cause):
    resources = {"dbt": DbtCliResource(folder, target=target)}
    result = run(reported(folder / "target/manifest.json", resources, invocation_id="lost"), memory)
    assert rows(memory, "orders") == [None if cause else 3]
    assert cause is None or cause in checks(result, "orders")["volume"].description


def test_a_source_is_still_read_when_its_models_were_last_built_before_commands_were_recorded(folder, memory):
    memory.report_runless_asset_event(dg.AssetMaterialization("orders", metadata={"invocation_id": "old"}))
    defs = reported(folder / "target/manifest.json", {"dbt": DbtCliResource(folder)})
    assert defs.resolve_job_def("sentinel_external").execute_in_process(instance=memory).success
    assert rows(memory, "raw/events") == [3]


@pytest.mark.parametrize(
    ("release", "shell", "dotenv", "resource", "expected"),
    [
        ("1.11.0", {"DBT_TARGET": "prod"}, "", {}, "shop.prod"),
        ("1.11.0", {"DBT_TARGET": "ci", "DBT_ENGINE_TARGET": "prod"}, "", {}, "shop.prod"),
        ("1.10.9", {"DBT_ENGINE_TARGET": "prod"}, "", {}, "shop.ci"),
        ("1.11.0", {"DBT_ENGINE_TARGET": "prod"}, "", {"target": "ci"}, "shop.ci"),
        ("1.11.0", {"DBT_PROFILE": "other"}, "", {}, "other.main"),
        ("1.11.0", {"DBT_PROFILE": "shop", "DBT_ENGINE_PROFILE": "other"}, "", {}, "other.main"),
        ("1.11.0", {"DBT_PROFILES_DIR": "far"}, "", {}, "other.far"),
        ("1.11.0", {"DBT_ENGINE_PROFILES_DIR": "far"}, "", {"profiles_dir": "."}, "other.far"),
        ("1.11.0", {"DBT_ENGINE_PROJECT_DIR": "far"}, "", {}, "other.main"),
        ("1.11.0", {}, "DBT_TARGET=prod", {}, "shop.ci"),
        ("1.12.0", {}, "DBT_TARGET=secret\nSHOP_FILE=other.duckdb", {}, "other.main"),
        ("1.12.0", {"DBT_TARGET": "prod"}, "DBT_TARGET=secret", {}, "shop.prod"),
    ],
)
def test_we_connect_where_the_environment_sends_dbt(tmp_path, monkeypatch, release, shell, dotenv, resource, expected):
    far = "shop: {target: a, outputs: {a: {type: duckdb, path: other.duckdb, schema: far}}}"
    files = {".env": dotenv, "far/profiles.yml": far, "far/dbt_project.yml": "{name: far, profile: other}"}
    write_project(tmp_path, {"profiles.yml": PROFILES, **files})
    for name in ("shop", "other"):
        duckdb.connect(tmp_path / f"{name}.duckdb").close()
    monkeypatch.setattr(dbt_settings, "version", lambda _: release)
    for name, value in shell.items():
        monkeypatch.setenv(name, value)
    options = {"project_dir": tmp_path, "profiles_dir": None, "profile": None, "target": None} | resource
    with DbtConnector("duckdb", None, SimpleNamespace(**options)).open(None, credentials := []) as connection:
        cursor = connection.table(Location("any")).connection.cursor()
        (database,) = cursor.execute("select current_database()").fetchone()
    assert f"{database}.{credentials[0].schema}" == expected


def test_in_memory_only_external_models_are_measured_and_nothing_alerts(dbt_on_path, tmp_path, memory, monkeypatch):
    profiles = "shop: {target: a, outputs: {a: {type: duckdb}, b: {type: duckdb, external_root: lake}}}"
    files = {
        "profiles.yml": profiles,
        "lake/.keep": "",
        "models/gone.sql": "select range as n, range % 2 as odd from range(40)",
        "models/plain.sql": "{{ config(materialized='external') }} select * from {{ ref('gone') }}",
        "models/sheet.sql": "{{ config(materialized='external', location='sheet.csv') }} from {{ ref('gone') }}",
        "models/parts.sql": "{{ config(materialized='external', options={'partition_by': 'odd'}) }}"
        " from {{ ref('gone') }}",
    }
    parse(write_project(tmp_path, files))
    monkeypatch.setenv("DBT_ENGINE_TARGET", "b")

    @dbt_assets(manifest=tmp_path / "target/manifest.json")
    def models(context, dbt: DbtCliResource):
        yield from dbt.cli(["build"], context=context, target_path=Path("target/mine")).stream()

    site = Site(memory, [models], resources={"dbt": DbtCliResource(tmp_path)})
    result = site.run()
    site.tick()
    assert result.success and not failed(result) and site.inbox == []
    assert [rows(memory, name) for name in ("plain", "sheet", "parts", "gone")] == [[40], [40], [40], [None]]
    assert (tmp_path / "lake/plain.parquet").exists()
    said = checks(result, "gone")["volume"].description
    assert said.startswith("Not measured") and "in memory" in said


@pytest.mark.parametrize("kind", [DuckDBResource, DuckDBPandasIOManager])
def test_fusion_is_read_through_the_one_resource_for_its_warehouse(folder, memory, kind):
    manifest = json.loads((folder / "target/manifest.json").read_text())
    manifest["metadata"]["dbt_version"] = "2.0.0"
    resources = {"dbt": DbtCliResource(folder), "warehouse": kind(database=str(folder / "shop.duckdb"))}
    run(reported(manifest, resources), memory)
    assert (rows(memory, "orders"), rows(memory, "raw/events")) == ([3], [3])
    result = run(reported(manifest, resources, invocation_id="lost"), memory)
    assert "Nothing says which tables dbt built" in checks(result, "orders")["volume"].description


def test_dbt_cloud_is_read_through_the_one_resource_and_its_run_time_is_judged(folder, memory):
    """dagster-dbt's own code turns the results into events."""
    manifest, seconds = json.loads((folder / "target/manifest.json").read_text()), [20, 21, 19, 20, 21, 20, 400]
    client = SimpleNamespace(get_run_details=lambda run_id: {"id": 1, "job_definition_id": 1, "status": 10})

    @dbt_assets(manifest=manifest)
    def models(context):
        result = {"unique_id": "model.shop.orders", "status": "success", "execution_time": seconds.pop(0), "timing": []}
        results = {"metadata": {"invocation_id": f"run{len(seconds)}"}, "results": [result]}
        cloud = DbtCloudJobRunResults(run_id=1, run_results=results)
        yield from cloud.to_default_asset_events(client, manifest, context=context)

    defs = monitored(models, resources={"warehouse": DuckDBResource(database=str(folder / "shop.duckdb"))})
    assert [failed(run(defs, memory)) for _ in range(7)] == [*[set()] * 6, {"duration"}]
    assert rows(memory, "orders") == [3] * 7 and sentinel.history(memory, "orders")[0].profile.seconds == 400
