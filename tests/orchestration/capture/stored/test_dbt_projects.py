"""What a dbt project can say of itself: its policies, keys, sources and partitions."""

import json
from pathlib import Path

import dagster as dg
import duckdb
import pytest
from dagster_dbt import (
    DbtCliResource,
    DbtProject,
    build_dbt_asset_selection,
    build_schedule_from_dbt_selection,
    dbt_assets,
)
from dagster_duckdb import DuckDBResource

import sentinel_dagster as sentinel
from sentinel_dagster.orchestration.check_step.coverage import coverage
from sentinel_dagster.orchestration.definitions.registry import project_of
from tests.support.dbt import write_project
from tests.support.projects import DAYS, checks, day, failed, monitored, run

FILES = {
    "models/people.sql": "select * from (values (1, 'a@x'), (2, null), (3, null)) as t(id, email)",
    "models/events.sql": "{{ config(materialized='incremental', event_time='day') }}"
    "select * from {{ source('crm', 'visits') }} {% if is_incremental() %} where false {% endif %}",
    "models/log.sql": "{{ config(materialized='incremental') }} select * from {{ source('crm', 'notes') }}",
    "models/scratch.sql": "{{ config(meta={'sentinel': false}) }} select 1 as one",
    "models/schema.yml": """
models:
  - name: people
    config: {meta: {sentinel: {min_rows: 5, private: [email]}}}
    columns:
      - {name: email, data_tests: [unique]}
  - name: events
    columns:
      - {name: day, data_tests: [{unique: {config: {where: "false"}}}]}
sources:
  - name: crm
    schema: main
    tables:
      - {name: visits, config: {meta: {sentinel: true}}}
      - {name: notes}
""",
}


@pytest.fixture(scope="module")
def built(dbt_on_path, tmp_path_factory):
    """A project that dbt has built, and the events that it gave. Tests replay those, since dbt is slow to start."""
    folder = write_project(tmp_path_factory.mktemp("shop"), FILES)
    with duckdb.connect(folder / "shop.duckdb") as connection:
        connection.sql("create table visits as select date '2024-01-01' + (n % 3 // 2)::int as day from range(9) t(n)")
        connection.sql("create table notes as select 'hello' as note")
    invocation = DbtCliResource(folder).cli(["run"], target_path=Path("target")).wait()
    results = invocation.get_artifact("run_results.json")["results"]
    return DbtProject(folder), [result["unique_id"] for result in results]


def replayed(built, status=lambda: "success", manifest=None, resources=None, options=None, reports=None, **definition):
    project, nodes = built

    @dbt_assets(manifest=manifest or project.manifest_path, **definition)
    def shop(context, dbt: DbtCliResource):
        for node in (
            each for each in nodes if each.rpartition(".")[2] in context.op_execution_context.selected_output_names
        ):
            yield dg.Output(
                None, node.rpartition(".")[2], metadata={"unique_id": node, "status": status(), **(reports or {})}
            )
        for check in context.selected_asset_check_keys:
            yield dg.AssetCheckResult(passed=True, asset_key=check.asset_key, check_name=check.name)

    return monitored(shop, resources={"dbt": DbtCliResource(project), **(resources or {})}, **(options or {}))


def measured(defs, instance):
    return {each.asset: each.measured if each.monitored else "off" for each in coverage(instance, project_of(defs))}


def newest(instance, asset, **options):
    return sentinel.history(instance, asset, limit=1, **options)[0].profile


def test_meta_holds_a_policy_switches_a_model_off_and_opts_a_source_in(built, memory):
    defs = replayed(built)
    assert failed(run(defs, memory), "people") == {"volume"}
    assert measured(defs, memory) == {
        **dict.fromkeys(["people", "events", "log", "crm/visits", "crm/notes"], "full"),
        "scratch": "off",
    }
    assert defs.resolve_job_def("sentinel_external").execute_in_process(instance=memory).success
    assert [batch.profile.rows for batch in sentinel.history(memory, "crm/visits")] == [9, 9]


def test_a_unique_test_gives_the_key_and_lets_nulls_repeat_as_dbt_does(built, memory):
    run(replayed(built), memory)
    assert (newest(memory, "people").key, newest(memory, "people").duplicates) == (("email",), 0)
    assert newest(memory, "events").key == ()


@pytest.mark.parametrize(
    ("config", "key"),
    [
        (dict.fromkeys(["severity", "error_if", "warn_if"]), ("email",)),
        ({"severity": "warn"}, ("email",)),
        ({"severity": "WARN", "warn_if": "> 10"}, ()),
    ],
    ids=["null", "warns", "tolerates"],
)
def test_a_unique_test_gives_no_key_if_it_tolerates_repeats(built, config, key):
    manifest = json.loads(built[0].manifest_path.read_text())
    for node in manifest["nodes"].values():
        node["config"] |= config if node["resource_type"] == "test" else {}
    assert project_of(replayed(built, manifest=manifest)).dbt_nodes["people"].key == key


def test_the_relation_is_the_one_that_the_command_built_in_a_fixed_target_path(built, memory):
    manifest = json.loads(built[0].manifest_path.read_text())
    manifest["nodes"]["model.shop.people"]["relation_name"] = '"shop"."dev"."people"'
    run(replayed(built, manifest=manifest, reports={"invocation_id": manifest["metadata"]["invocation_id"]}), memory)
    assert newest(memory, "people").rows == 3


def test_a_reused_node_is_no_new_batch_and_keeps_its_results(built, memory):
    statuses = ["success"]
    defs = replayed(built, lambda: statuses[-1])
    run(defs, memory)
    statuses.append("reused")
    assert failed(run(defs, memory), "people") == {"volume"}
    assert len(sentinel.history(memory, "people")) == 1
    assert len(memory.fetch_observations(dg.AssetKey("people"), 10).records) == 2  # A judgement and its backup.


def test_a_partition_is_measured_by_its_event_time_and_never_by_a_whole_incremental_table(built, memory):
    defs = replayed(built, partitions_def=DAYS)
    assert run(defs, memory, partitions=(day(0), day(1))).success
    assert [newest(memory, "events", partition=day(n)).rows for n in (0, 1)] == [6, 3]
    run(defs, memory, partition_key=day(2))
    assert newest(memory, "people", partition=day(2)).rows == 3
    (log,) = (each for each in coverage(memory, project_of(defs)) if each.asset == "log")
    assert (log.measured, log.advice) == ("schema", 'Policy(partition_column="column")')


def test_fusion_with_two_resources_for_its_warehouse_is_not_measured_until_one_is_named(built, memory):
    manifest = json.loads(built[0].manifest_path.read_text())
    manifest["metadata"]["dbt_version"] = "2.0.0"
    resources = dict.fromkeys(
        ["warehouse", "other"], DuckDBResource(database=str(built[0].project_dir / "shop.duckdb"))
    )
    defs = replayed(
        built, manifest=manifest, resources=resources, options={"overrides": {"log": {"connection": "warehouse"}}}
    )
    result = run(defs, memory)
    found = {each.asset: each for each in coverage(memory, project_of(defs))}
    assert found["log"].measured == "full" and checks(result, "events")["volume"].description.startswith("Not measured")
    assert "Fusion" in found["events"].reason and found["events"].advice == 'Policy(connection="resource_key")'
    assert "budget was not checked" in checks(result, "people")["volume"].description


def test_a_profile_that_cannot_be_loaded_is_not_quoted(built, memory, tmp_path):
    (tmp_path / "profiles.yml").write_text("shop:\n  outputs: {password: correct-horse\n")
    defs = replayed(built, resources={"dbt": DbtCliResource(built[0], profiles_dir=tmp_path)})
    result = run(defs, memory)
    assert "profiles.yml could not be loaded" in checks(result, "log")["volume"].description
    assert "correct-horse" not in repr(memory.all_logs(result.run_id))


def test_a_blocking_check_on_a_model_stops_what_follows_dbt(built, memory):
    @dg.asset(deps=["people"])
    def mailing(): ...

    project = project_of(replayed(built))
    defs = monitored(
        project.definitions["people"], mailing, resources=project.resources, overrides={"people": {"blocking": True}}
    )
    result = run(defs, memory)
    assert not result.success and not result.asset_materializations_for_node("mailing")


def test_a_misspelt_field_in_meta_is_refused_at_load(built):
    manifest = json.loads(built[0].manifest_path.read_text())
    manifest["nodes"]["model.shop.log"]["config"]["meta"] = {"sentinel": {"min_row": 1}}
    with pytest.raises(ValueError, match=r"dbt meta of log.*min_rows"):
        replayed(built, manifest=manifest)


def test_jobs_that_select_with_dbts_syntax_get_the_checks_of_their_models_alone(built, memory):
    project = project_of(replayed(built, partitions_def=DAYS))
    shop = project.definitions["people"]
    people = build_dbt_asset_selection([shop], "people")
    shared = dg.define_asset_job("shared", people)
    schedule = build_schedule_from_dbt_selection([shop], "scheduled", "0 0 * * *", "people")
    defs = sentinel.monitor(
        dg.Definitions(
            [shop],
            resources=project.resources,
            jobs=[
                shared,
                dg.define_asset_job("bare", people.without_checks()),
                dg.define_asset_job("others", dg.AssetSelection.assets(shop) - people),
            ],
            schedules=[schedule, dg.build_schedule_from_partitioned_job(shared)],
            sensors=[dg.sensor(name="arrival", job=shared)(lambda: dg.RunRequest(partition_key=day(0)))],
        )
    )
    dg.Definitions.validate_loadable(defs)

    def checked(job):
        result = defs.resolve_job_def(job).execute_in_process(instance=memory, partition_key=day(0))
        return {
            each.asset_key.path[0] for each in result.get_asset_check_evaluations() if "sentinel" in each.check_name
        }

    assert [checked(job) for job in ("shared", "scheduled", "bare")] == [{"people"}, {"people"}, set()]
    assert checked("others") == {"events", "log", "crm"}  # The source that asks for checks is read after its model.
    assert defs.resolve_sensor_def("arrival").evaluate_tick(dg.build_sensor_context(definitions=defs)).run_requests
