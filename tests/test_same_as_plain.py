"""While the data is sound, a monitored project behaves as the plain one does."""

import asyncio
import threading

import dagster as dg
import pandas as pd
import pytest
from dagster._core.definitions.asset_health.asset_check_health import AssetCheckHealthState
from dagster._core.loader import LoadingContextForTest
from dagster_dbt import DbtCliResource, dbt_assets

import sentinel_dagster as sentinel
from tests.support.dbt import offline_dbt, parse, write_project
from tests.support.projects import catch_up, checks, orders

Condition = dg.AutomationCondition
GATE = Condition.all_deps_match(Condition.all_checks_match(Condition.check_passed()))
SHOPS = dg.StaticPartitionsDefinition(["north", "south"])


def waiting_for(name, **options):
    return dg.asset(name=f"after_{name}", deps=[name], automation_condition=GATE, **options)(lambda: None)


def python_project(calls, _):
    """Assets that return nothing, a frame, partitions, an output that is skipped, and a job of ops."""

    @dg.asset(check_specs=[dg.AssetCheckSpec("theirs", asset="nothing")])
    def nothing():
        return dg.MaterializeResult(check_results=[dg.AssetCheckResult(passed=True)])

    @dg.asset
    def frame() -> pd.DataFrame:
        return orders()

    @dg.asset(output_required=False)
    def once():
        if "once" not in calls:
            yield dg.Output(None)

    @dg.op
    def lock():
        return threading.Lock()

    @dg.op
    def use(value):
        return value.locked()

    @dg.job
    def ops():
        use(lock())

    hook = dg.success_hook(name="note")(lambda context: calls.append(context.step_key))
    shop = dg.asset(name="shop", partitions_def=SHOPS)(lambda: None)
    jobs = [
        dg.define_asset_job("build", [nothing, frame, once], hooks={hook}),
        dg.define_asset_job("bare", dg.AssetSelection.assets(frame).without_checks()),
        dg.define_asset_job("shops", [shop]),
        ops,
    ]
    waiting = [*map(waiting_for, ("nothing", "frame", "once", "outside")), waiting_for("shop", partitions_def=SHOPS)]
    runs = [("build", None), ("shops", "north"), ("shops", "south"), ("ops", None), ("bare", None)]
    return dg.Definitions([nothing, frame, once, shop, *waiting], jobs=jobs), runs


def dbt_project(calls, folder):
    @dbt_assets(manifest=folder / "target/manifest.json")
    def shop(context, dbt: DbtCliResource):
        yield from dbt.cli(["build"], context=context).stream()

    hook = dg.success_hook(name="note")(lambda context: calls.append(context.step_key))
    job = dg.define_asset_job("build", [shop], hooks={hook})
    defs = dg.Definitions(
        [shop, waiting_for("seen"), waiting_for("kept")], jobs=[job], resources={"dbt": DbtCliResource(folder)}
    )
    return defs, [("build", None)]


@pytest.fixture
def folder(request, tmp_path):
    if request.getfixturevalue("project") is not dbt_project:
        yield None
        return
    tested = "models: [{name: seen, columns: [{name: id, data_tests: [not_null]}]}]"
    view = "{{ config(materialized='view') }} select * from {{ ref('kept') }}"
    table = "{{ config(materialized='table') }} select 1 as id"
    with offline_dbt(tmp_path):
        folder = write_project(
            tmp_path / "shop", {"models/kept.sql": table, "models/seen.sql": view, "models/s.yml": tested}
        )
        parse(folder)
        yield folder


def requested(defs, instance):
    found = dg.evaluate_automation_conditions(defs, instance)
    keys = (key for key in defs.resolve_asset_graph().get_all_asset_keys() if key.path[0].startswith("after_"))
    return {(key.path[0], partition) for key in keys for partition in found.get_requested_partitions(key)}


def unhealthy(defs, instance):
    graph = defs.resolve_asset_graph()

    def health(key):
        context = LoadingContextForTest(instance)
        state = AssetCheckHealthState.compute_for_asset_checks(set(graph.get(key).check_keys), context)
        return asyncio.run(state).health_status.value

    return {key for key in graph.get_all_asset_keys() if health(key) not in ("HEALTHY", "NOT_APPLICABLE")}


def life(project, folder, deploy):
    """Runs a project plain, deploys it, and runs it again. Gives all that its users can see after each stage."""
    calls, seen = [], []
    defs, runs = project(calls, folder)
    with dg.DagsterInstance.ephemeral() as instance:

        def look():
            if any(sensor.name == "sentinel_catch_up" for sensor in defs.sensors or ()):
                assert catch_up(defs, instance) == []
            seen.append((requested(defs, instance), unhealthy(defs, instance), sorted(calls)))

        def run_all():
            for name, partition in runs:
                result = defs.resolve_job_def(name).execute_in_process(instance=instance, partition_key=partition)
                made = sorted(event.asset_key for event in result.get_asset_materialization_events())
                seen.append((result.success, made, result.output_for_node("use") if name == "ops" else None))
                yield result

        list(run_all())
        defs = deploy(defs)
        look()
        for result in run_all():
            assert all(each.passed for each in checks(result).values())
            look()
    return seen


@pytest.mark.parametrize("project", [python_project, pytest.param(dbt_project, marks=pytest.mark.slow)])
def test_the_same_runs_are_requested_with_the_same_health_hook_calls_and_outputs(project, folder):
    plain = life(project, folder, lambda defs: defs)
    assert plain[-1][0] and plain[-1][2]
    assert life(project, folder, sentinel.monitor) == plain


class Folder(dg.ConfigurableIOManager):
    path: str

    def handle_output(self, context, obj):
        return self.path, obj

    def load_input(self, context): ...


@pytest.mark.parametrize("manager", [Folder(path="here"), dg.InMemoryIOManager()], ids=["configurable", "plain"])
def test_a_users_test_can_take_its_io_manager_from_the_definitions(manager):
    defs = sentinel.monitor(dg.Definitions([dg.asset(name="a")(lambda: 1)], resources={"io_manager": manager}))
    taken, context = defs.resources["io_manager"], dg.build_output_context(step_key="a", name="result", run_id="r")
    assert isinstance(taken, type(manager))
    assert taken.handle_output(context, 5) == manager.handle_output(context, 5)
