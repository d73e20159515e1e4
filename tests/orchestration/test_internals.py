"""Each fails when Dagster changes a name that it never promised to keep."""

import time

import dagster as dg

from sentinel_dagster.orchestration import internals
from tests.support.projects import DAYS, day


def test_a_copied_definition_keeps_its_config_and_leaves_the_original_alone():
    original = internals.resource_definition(dg.FilesystemIOManager(base_dir="x"))
    copied = internals.with_resource_fn(original, print)
    assert copied.resource_fn is print
    assert original.resource_fn is not print
    assert copied.config_schema is original.config_schema


def test_the_default_manager_is_the_one_that_dagster_binds():
    defs = dg.Definitions([dg.asset(name="a")(lambda: 1)])
    assert defs.resolve_assets_def("a").resource_defs["io_manager"] is internals.default_io_manager()


def test_a_nested_partial_resource_is_found():
    class Outer(dg.ConfigurableResource):
        inner: dg.ResourceDependency[dg.IOManager]

    inner = dg.FilesystemIOManager.configure_at_launch()
    (nested,) = internals.nested_by_identity(internals.resource_definition(Outer(inner=inner)))
    assert nested is internals.resource_definition(inner)


def test_a_step_can_be_seen_from_inside(memory):
    heard, began = [], time.time()

    @dg.resource
    def ear(context):
        internals.listen(context.instance, context.run.run_id, lambda entry: heard.append(entry.dagster_event_type))

    @dg.asset(required_resource_keys={"ear"})
    def a(context):
        context.add_asset_metadata({"mine": 1})
        assert internals.metadata_added(context, dg.AssetKey("a"), None) == {"mine"}
        assert began < internals.step_starts(context.instance, context.run.run_id, ["a"])["a"] < time.time()

    result = dg.materialize([a], resources={"ear": ear}, instance=memory)
    assert dg.DagsterEventType.STEP_START in heard
    (event,) = internals.run_events(memory, result.run_id, {dg.DagsterEventType.ASSET_MATERIALIZATION})
    assert internals.evaluation_target(event).run_id == result.run_id


def test_partitions_map_both_ways(memory):
    daily = dg.AssetSpec("daily", partitions_def=DAYS)
    monthly = dg.AssetSpec("monthly", deps=["daily"], partitions_def=dg.MonthlyPartitionsDefinition("2024-01-01"))
    graph = internals.asset_graph([dg.AssetsDefinition(specs=[spec]) for spec in (daily, monthly)])
    assert list(internals.partitions_below(memory, daily, monthly, [day(40)])) == ["2024-02-01"]
    assert len(internals.partitions_read(graph, monthly.key, "2024-02-01", daily.key)) == 29
    memory.report_runless_asset_event(dg.AssetMaterialization("daily", partition=day(0)))
    assert internals.materialized_partitions(memory, daily.key) == {day(0)}


def test_a_value_is_kept_without_its_past(any_instance):
    for value in ("old", "new"):
        internals.keep_value(any_instance, "key", value)
    assert [internals.kept_value(any_instance, key) for key in ("key", "other")] == ["new", None]


def test_a_context_built_by_hand_has_no_location():
    assert internals.code_location_of(dg.build_sensor_context()) is None


def test_an_observation_is_recorded_as_part_of_a_run(memory):
    @dg.asset
    def a(context):
        internals.record_in_run(context.op_execution_context, dg.AssetObservation("note"))

    run_id = dg.materialize([a], instance=memory).run_id
    assert [event.run_id for event in memory.fetch_observations(dg.AssetKey("note"), limit=2).records] == [run_id]


def test_a_definition_tells_its_type_its_manager_and_who_targets_it():
    @dg.asset(io_manager_key="lake")
    def a() -> int: ...

    defs = dg.Definitions(schedules=[dg.ScheduleDefinition(name="daily", cron_schedule="@daily", target=a)])
    (found,) = internals.resolved_assets(internals.targeted_assets(defs))
    assert (internals.annotated_type(found, a.key), internals.io_manager_key(found, a.key)) == (int, "lake")


def test_an_io_manager_can_see_its_step(memory):
    class Manager(dg.IOManager):
        def load_input(self, context): ...

        def handle_output(self, context, obj):
            context.add_output_metadata({"mine": 1})
            assert list(internals.logged_metadata(context)) == ["mine"]
            assert internals.running_resources(context)["other"] == 5
            assert internals.step_key(dg.AssetExecutionContext.get(), context) == "a"

    manager, a = dg.io_manager(required_resource_keys={"other"})(lambda _: Manager()), dg.asset(name="a")(lambda: 1)
    dg.materialize([a], resources={"io_manager": manager, "other": 5}, instance=memory)
    assert list(internals.resources_needed(manager, {})) == ["other"]
    assert isinstance(internals.resource_fn(manager)(None), Manager)
    assert "mine" in internals.last_materialization_records(memory, [a.key])[0].asset_materialization.metadata
    assert internals.narrowed(dg.AssetRecordsFilter(a.key), after_storage_id=3).after_storage_id == 3
