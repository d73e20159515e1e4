"""The sources of the models that a run built are read in that run, with no setting."""

from datetime import UTC, datetime, timedelta

import dagster as dg
import duckdb
import pytest
from dagster_dbt import DbtCliResource, dbt_assets

import sentinel_dagster as sentinel
from sentinel_dagster.orchestration.actions.explain import explain
from sentinel_dagster.orchestration.actions.snapshot import snapshot_of
from sentinel_dagster.orchestration.alerts.enrich.locations import link_to
from sentinel_dagster.orchestration.check_step.coverage import coverage
from sentinel_dagster.orchestration.definitions.registry import project_of
from tests.orchestration.alerts.sites import Inbox, Site
from tests.support.dbt import parse, write_project
from tests.support.projects import catch_up, checks, failed, monitored, run

FILES = {
    "models/stg.sql": "{{ config(materialized='view') }} select * from {{ source('raw', 'events') }}",
    "models/facts.sql": "{{ config(materialized='table', group='sales') }} select * from {{ ref('stg') }}",
    "models/unused.sql": """{{ config(materialized='table') }} select 1 as one
        -- {{ source('raw', 'missing') }} {{ source('raw', 'empty') }} {{ source('raw', 'off') }}""",
    "models/schema.yml": """
groups: [{name: sales, owner: {name: Sales}}]
models:
  - name: facts
    config: {meta: {sentinel: {private: [region], ignore: [debug, loaded]}}}
sources:
  - name: raw
    schema: main
    tables:
      - name: events
        config: {loaded_at_field: loaded, freshness: {error_after: {count: 2, period: day}}}
      - {name: missing}
      - name: empty
        config: {loaded_at_field: _PARTITIONTIME, freshness: {error_after: {count: 2, period: day}}}
      - {name: "off", config: {meta: {sentinel: false}}}
""",
}


@pytest.fixture(scope="module")
def folder(dbt_on_path, tmp_path_factory):
    folder = write_project(tmp_path_factory.mktemp("shop"), FILES)
    parse(folder)
    return folder


def load(folder, days_ago):
    """Fills the source with 100 rows a day for 60 days, the last of which was loaded so many days ago."""
    last = datetime.now(UTC).date() - timedelta(days=days_ago)
    with duckdb.connect(folder / "shop.duckdb") as connection:
        connection.sql("create or replace table empty (id int)")
        connection.sql(
            f"""create or replace table events as select n as id, date '{last}' - 1 - (n // 100)::int as day,
            (date '{last}' - (n // 100)::int)::timestamp as loaded, 'north' as region, 0 as debug
            from range(6000) t(n)"""
        )


def shop(folder):
    @dbt_assets(manifest=folder / "target/manifest.json")
    def models(context, dbt: DbtCliResource):
        yield from dbt.cli(["build"], context=context).stream()

    return models, {"dbt": DbtCliResource(folder)}


def project(folder, *more, **options):
    models, resources = shop(folder)
    return monitored(models, *more, resources=resources, **options)


def test_a_stale_source_behind_a_view_is_one_incident_at_the_source_and_an_unreadable_one_is_none(folder, memory):
    load(folder, days_ago=5)
    (models, resources), inbox = shop(folder), Inbox(selection="group:sales")
    site = Site(memory, [models], resources=resources, channels=[inbox, everyone := Inbox()])
    unread = snapshot_of(memory, site.project, batches=1).assets["raw/events"].gap
    assert (unread.kind, unread.fix) == ("not measured", "Materialize a model that reads it.")
    result = site.run()
    site.tick()

    assert inbox.events == everyone.events == [("opened", "raw/events")]
    assert inbox[0].severity == "HIGH" and {"stg", "facts"} <= {each.asset for each in inbox[0].at_risk}
    assert not checks(result, "raw/events") and not failed(result, "unused")
    (batch,) = sentinel.history(memory, "raw/events")
    assert (
        batch.profile.rows == 6000 and "debug" not in batch.profile.columns and "north" not in batch.profile.as_json()
    )
    assert sentinel.history(memory, "raw/empty")[0].profile.rows == 0 and not sentinel.history(memory, "raw/off")
    lines = {each.asset: each for each in coverage(memory, site.project)}
    assert lines["raw/events"].measured == "full" and "could not be read" in lines["raw/missing"].reason

    snapshot = snapshot_of(memory, site.project, batches=1)
    assert (snapshot.health["raw/events"], snapshot.health["raw/missing"]) == ("error", "unchecked")
    assert "could not be read" in snapshot.assets["raw/missing"].gap.why
    assert explain(memory, site.project, "raw/events").summary.startswith("raw/events is the origin")
    links = [link_to(site.project, asset, "sentinel_volume", otherwise="/assets") for asset in ("raw/events", "facts")]
    assert links == ["/assets/raw/events", "/assets/facts?view=checks&checkDetail=sentinel_volume"]

    assert catch_up(site.defs, memory) == []
    sentinel.accept(memory, "raw/events")
    site.tick()
    assert everyone.events[1:] == [("resolved", "raw/events")]
    volume = dg.AssetCheckKey(dg.AssetKey(["raw", "events"]), "sentinel_volume")
    assert memory.get_latest_asset_check_evaluation_record(volume) is None


def test_a_source_is_read_through_a_view_that_the_run_did_not_build_and_not_by_execute(folder, memory):
    load(folder, days_ago=0)
    with duckdb.connect(folder / "shop.duckdb") as connection:
        connection.sql("create or replace view stg as select * from events")
    defs = project(folder, overrides={"facts": {"blocking": "volume"}})
    assert not failed(run(defs, memory, asset_selection=[dg.AssetKey("facts")]))
    assert [batch.anomalies for batch in sentinel.history(memory, "raw/events")] == [[]]
    assert not sentinel.history(memory, "raw/empty")
    defs.resolve_job_def("sentinel_catch_up_job").execute_in_process(instance=memory)
    assert len(sentinel.history(memory, "raw/events")) == 1


def test_a_source_that_an_asset_loads_is_read_once_by_that_assets_checks(folder, memory):
    loader = dg.asset(key=["raw", "events"])(lambda: load(folder, days_ago=0))
    result = run(project(folder, loader), memory)
    assert checks(result, "raw/events")["volume"].metadata["rows"].value
    assert [batch.profile.rows for batch in sentinel.history(memory, "raw/events")] == [6000]


def test_a_source_gets_checks_only_on_request_and_the_selection_holds(folder):
    def checked(**options):
        keys = project(folder, **options).resolve_asset_graph().asset_check_keys
        return {key.asset_key.to_user_string() for key in keys}

    assert checked() == {"stg", "facts", "unused"}
    assert checked(overrides={"raw/events": True}) == {"stg", "facts", "unused", "raw/events"}
    assert not project_of(project(folder, selection=["facts"])).source_readers
    assert project_of(project(folder, selection=["facts", "raw/events"])).source_readers == {"raw/events": ["facts"]}


def test_freshness_by_a_pseudocolumn_of_bigquery_is_left_to_dbt(folder):
    assert project_of(project(folder)).policies["raw/empty"].max_age_hours is None


def test_a_source_takes_no_budget_from_the_projects_policy(folder):
    policy = project_of(project(folder, policy={"min_rows": 10, "sensitivity": "low"})).policies["raw/events"]
    assert (policy.min_rows, policy.sensitivity, policy.max_age_hours) == (None, "low", 48)
