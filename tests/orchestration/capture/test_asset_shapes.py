"""However an asset is written, its profile reaches its materialization and its checks, and it works as before."""

import sys
import textwrap
from contextlib import contextmanager

import dagster as dg
import pandas as pd
import pytest

import sentinel_dagster as sentinel
from tests.support.projects import DAYS, checks, day, failed, monitored, orders, run, run_checks_only


def assert_profiled(result, instance, asset="a", rows=7):
    assert result.success
    assert sentinel.history(instance, asset)[0].profile.rows == rows
    assert checks(result, asset)["volume"].metadata["rows"].value == rows
    assert not failed(result)


def metadata(instance, asset="a"):
    return instance.get_latest_materialization_event(dg.AssetKey(asset)).asset_materialization.metadata


def plain() -> pd.DataFrame:
    return orders(7)


def output() -> dg.Output[pd.DataFrame]:
    return dg.Output(orders(7), metadata={"mine": 1})


def result_with_value():
    return dg.MaterializeResult(value=orders(7))


def generator():
    yield dg.Output(orders(7))


async def asynchronous():
    return orders(7)


def adds_output_metadata(context: dg.AssetExecutionContext):
    context.add_output_metadata({"mine": 1})
    return orders(7)


def optional() -> pd.DataFrame | None:
    return orders(7)


@pytest.mark.parametrize(
    "body", [plain, output, result_with_value, generator, asynchronous, adds_output_metadata, optional]
)
def test_every_kind_of_body_is_profiled(body, memory):
    assert_profiled(run(monitored(dg.asset(name="a")(body)), memory), memory)
    assert metadata(memory)["dagster/row_count"].value == 7
    assert [c.type for c in metadata(memory)["dagster/column_schema"].schema.columns] == ["number", "number", "text"]
    assert sentinel.history(memory, "a")[0].profile.seconds >= 0


def test_own_check_specs_keep_their_unnamed_result(memory):
    @dg.asset(check_specs=[dg.AssetCheckSpec("mine", asset="a")])
    def a():
        yield dg.Output(orders(7))
        yield dg.AssetCheckResult(passed=True)

    result = run(monitored(a), memory)
    assert_profiled(result, memory)
    assert checks(result)["mine"].passed


def test_a_subset_of_a_multi_asset_is_checked_alone(memory):
    @dg.multi_asset(outs={name: dg.AssetOut(is_required=False) for name in "ab"}, can_subset=True)
    def both(context):
        for name in context.op_execution_context.selected_output_names:
            yield dg.Output(orders(7 if name == "a" else 9), name)

    result = run(monitored(both), memory, asset_selection=[dg.AssetKey("a")])
    assert_profiled(result, memory)
    assert not checks(result, "b")
    assert_profiled(run(monitored(both), memory), memory, "b", 9)


def test_a_graph_asset_profiles_its_last_output_only(memory):
    @dg.op
    def extract():
        return orders(20)

    @dg.op
    def trim(table):
        return table.head(7)

    @dg.graph_asset
    def a():
        return trim(extract())

    assert_profiled(run(monitored(a), memory), memory)


def test_an_output_that_is_skipped_is_not_checked(memory):
    @dg.asset(output_required=False)
    def a():
        yield from ()

    result = run(monitored(a), memory)
    assert result.success
    assert not checks(result)


def test_delta_storage_keeps_its_run_config(memory, tmp_path):
    from dagster_deltalake_pandas import DeltaLakePandasIOManager

    @dg.asset(partitions_def=DAYS, metadata={"partition_expr": "day"})
    def a(context) -> pd.DataFrame:
        return orders(7).assign(day=pd.Timestamp(context.partition_key).date())

    defs = monitored(a, resources={"io_manager": DeltaLakePandasIOManager.configure_at_launch()})
    config = {"root_uri": str(tmp_path), "storage_options": {"local": {}}}
    result = run(defs, memory, partition_key=day(0), run_config={"resources": {"io_manager": {"config": config}}})
    assert_profiled(result, memory)
    assert (tmp_path / "public" / "a" / "_delta_log").exists()
    assert metadata(memory)["dagster/partition_row_count"].value == 7


class Prefix(dg.ConfigurableResource):
    text: str


STORE = {}


class Prefixed(dg.ConfigurableIOManager):
    prefix: Prefix

    def handle_output(self, context, obj):
        STORE[self.prefix.text] = obj

    def load_input(self, context):
        return STORE[self.prefix.text]


def test_a_manager_keeps_its_nested_partial_resource(memory):
    prefix = Prefix.configure_at_launch()
    defs = monitored(dg.asset(name="a")(plain), resources={"io_manager": Prefixed(prefix=prefix), "prefix": prefix})
    assert_profiled(run(defs, memory, run_config={"resources": {"prefix": {"config": {"text": "x"}}}}), memory)
    assert len(STORE["x"]) == 7


class Loader(dg.ConfigurableResource):
    manager: dg.ResourceDependency[dg.IOManager]


def test_a_partial_manager_nested_in_another_resource_is_read_back(memory, tmp_path):
    manager = dg.FilesystemIOManager.configure_at_launch()
    defs = monitored(dg.asset(name="a")(plain), resources={"io_manager": manager, "loader": Loader(manager=manager)})
    config = {"resources": {"io_manager": {"config": {"base_dir": str(tmp_path)}}}}
    assert_profiled(run(defs, memory, run_config=config), memory)


class Yielding(dg.InMemoryIOManager):
    def handle_output(self, context, obj):
        super().handle_output(context, obj)
        yield {"dagster/row_count": 123}


@pytest.mark.filterwarnings("ignore::dagster.BetaWarning")
@pytest.mark.parametrize("lifetime", [lambda f: f, contextmanager], ids=["generator", "context manager"])
def test_a_manager_with_a_teardown_and_a_generator_keeps_both(lifetime, memory):
    log = []

    @dg.io_manager
    @lifetime
    def manager(_):
        yield Yielding()
        log.append("closed")

    assert_profiled(run(monitored(dg.asset(name="a")(plain), resources={"io_manager": manager}), memory), memory)
    assert log == ["closed"]
    assert metadata(memory)["dagster/row_count"].value == 123


@pytest.mark.parametrize("way", ["output", "output metadata", "asset metadata"])
def test_the_users_row_count_is_kept(way, memory):
    mine = {"dagster/row_count": 123}

    @dg.asset
    def a(context):
        {"output metadata": context.add_output_metadata, "asset metadata": context.add_asset_metadata}.get(way, len)(
            mine
        )
        return dg.Output(orders(7), metadata=mine if way == "output" else None)

    assert_profiled(run(monitored(a), memory), memory)
    assert metadata(memory)["dagster/row_count"].value == 123


def test_a_manager_used_as_a_resource_is_still_itself(memory):
    @dg.asset(required_resource_keys={"io_manager"})
    def a(context):
        manager = context.resources.io_manager
        assert isinstance(manager, dg.InMemoryIOManager)
        manager.handle_output(dg.build_output_context(step_key="s", name="n", run_id="r", asset_key="a"), orders(3))
        assert len(manager.values) == 1
        return orders(7)

    assert_profiled(run(monitored(a, resources={"io_manager": dg.InMemoryIOManager()}), memory), memory)


@pytest.mark.filterwarnings("ignore::dagster.BetaWarning")
@pytest.mark.parametrize("binding", ["with_resources", "io_manager_def"])
def test_a_manager_bound_to_the_asset_is_read_back(binding, memory, tmp_path):
    manager = dg.FilesystemIOManager(base_dir=str(tmp_path))
    if binding == "with_resources":
        (asset,) = dg.with_resources([dg.asset(name="a")(plain)], {"io_manager": manager})
    else:
        asset = dg.asset(name="a", io_manager_def=manager)(plain)
    assert_profiled(run(monitored(asset), memory), memory)
    assert (tmp_path / "a").exists()


def test_the_default_manager_still_follows_its_environment_variables(memory, monkeypatch):
    store = dg.InMemoryIOManager()
    monkeypatch.setattr(dg, "chosen", dg.IOManagerDefinition.hardcoded_io_manager(store), raising=False)
    monkeypatch.setenv("DAGSTER_DEFAULT_IO_MANAGER_MODULE", "dagster")
    monkeypatch.setenv("DAGSTER_DEFAULT_IO_MANAGER_ATTRIBUTE", "chosen")
    assert_profiled(run(monitored(dg.asset(name="a")(plain)), memory), memory)
    assert len(store.values) == 1


def test_jobs_and_schedules_work_as_before(memory):
    a, b = dg.asset(name="a")(plain), dg.asset(name="b")(plain)

    @dg.op
    def count():
        return orders(3)

    @dg.job
    def ops():
        count()

    jobs = [
        ops,
        dg.define_asset_job("only_a", [a]),
        dg.define_asset_job("unchecked", dg.AssetSelection.assets(a).without_checks()),
    ]
    schedule = dg.ScheduleDefinition(name="daily", cron_schedule="@daily", target=[b])
    defs = sentinel.monitor(dg.Definitions(assets=[a, b], jobs=jobs, schedules=[schedule]))
    dg.Definitions.validate_loadable(defs)

    def execute(name):
        return defs.resolve_job_def(name).execute_in_process(instance=memory)

    assert len(execute("ops").output_for_node("count")) == 3
    assert not checks(execute("unchecked"))
    assert sentinel.history(memory, "a")[0].profile.rows == 7
    assert_profiled(execute("only_a"), memory)
    assert_profiled(execute(defs.resolve_schedule_def("daily").job_name), memory, "b")
    assert_profiled(run_checks_only(defs, memory), memory)
    assert len(defs.load_asset_value("a", instance=memory)) == 7


def test_source_assets_and_odd_keys_load(memory):
    odd = [
        dg.multi_asset(name=f"odd{n}", specs=[dg.AssetSpec(key, deps=["raw"])])(lambda: None)
        for n, key in enumerate((["x", "y"], "x__y", "x-z.csv"))
    ]
    defs = monitored(dg.SourceAsset("raw"), dg.asset(name="a")(plain), *odd, policy={"blocking": True})
    result = run(defs, memory)
    assert_profiled(result, memory)
    assert [len(sentinel.history(memory, key)[0].findings) for key in ("x/y", "x__y", "x-z.csv")] == [7, 7, 7]


def test_a_defs_folder_is_monitored(memory, tmp_path, monkeypatch):
    folder = tmp_path / "src" / "shop" / "defs"
    folder.mkdir(parents=True)
    (tmp_path / "pyproject.toml").write_text(
        '[tool.dg]\ndirectory_type = "project"\n[tool.dg.project]\nroot_module = "shop"\n'
    )
    for package in (folder, folder.parent):
        (package / "__init__.py").touch()
    (folder / "a.py").write_text(
        textwrap.dedent("""
            import dagster as dg, pandas as pd

            @dg.asset
            def a():
                return pd.DataFrame({"id": range(7)})
        """)
    )
    monkeypatch.setattr(sys, "path", [str(tmp_path / "src"), *sys.path])
    assert_profiled(run(sentinel.monitor(dg.load_from_defs_folder(path_within_project=folder)), memory), memory)
