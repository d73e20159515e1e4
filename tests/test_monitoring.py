"""What `monitor()` makes of its options, at load."""

import warnings
from pathlib import Path

import dagster as dg
import pandas as pd
import polars as pl
import pytest

import sentinel_dagster as sentinel
from sentinel_dagster import Policy
from sentinel_dagster.orchestration.definitions.registry import project_of
from tests.support.projects import DAYS, monitored, orders, run


def asset(name, returns=None, **options):
    def body():
        pass

    if returns:
        body.__annotations__["return"] = returns
    return dg.asset(name=name, **options)(body)


def shop():
    return [
        asset("raw", group_name="bronze", deps=["vendor"]),
        asset("orders", key_prefix="silver", group_name="silver", deps=["raw"], metadata={"sentinel": {"key": "id"}}),
        asset("revenue", group_name="gold", deps=[["silver", "orders"], "raw"]),
        asset("board", group_name="gold", deps=["revenue"]),
    ]


def test_each_asset_gets_the_seven_checks_and_the_sensor_runs_by_default():
    defs = monitored(asset("a"))
    names = {key.name for key in defs.resolve_asset_graph().asset_check_keys}
    expected = ("volume", "nulls", "duplicates", "schema", "distribution", "restatement", "duration")
    assert names == {f"sentinel_{name}" for name in expected}
    assert defs.resolve_sensor_def("sentinel_alerts").default_status == dg.DefaultSensorStatus.RUNNING


@pytest.mark.parametrize(
    ("selection", "expected"),
    [
        (None, {"raw", "silver/orders", "revenue", "board"}),
        ("group:silver or group:bronze", {"raw", "silver/orders"}),
        (dg.AssetSelection.groups("gold"), {"revenue", "board"}),
        (["raw", dg.AssetKey(["silver", "orders"])], {"raw", "silver/orders"}),
        ("key:revenue+", {"revenue", "board"}),
    ],
)
def test_a_selection_limits_what_is_monitored(selection, expected):
    assert set(project_of(monitored(*shop(), selection=selection)).policies) == expected


def test_only_the_fields_that_were_set_override():
    overrides = {"silver/orders": Policy(min_rows=5), "group:silver": Policy(min_rows=1, blocking=True)}
    policies = project_of(monitored(*shop(), policy=Policy(sensitivity="low", key="x"), overrides=overrides)).policies
    assert policies["silver/orders"] == Policy(sensitivity="low", key=["id"], min_rows=5, blocking=True)
    assert policies["raw"] == Policy(sensitivity="low", key=["x"])


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"overrides": {"silver/order": Policy()}}, "no asset 'silver/order'. Did you mean 'silver/orders'"),
        ({"overrides": {"raw": {"blokcing": True}}}, r"overrides\['raw'\].*Did you mean 'blocking'"),
        ({"selection": "group:silvr"}, "matches no asset. Did you mean 'group:silver'"),
        ({"selection": "group:(("}, "can't be used"),
        ({"policy": {"blocking": ["shema"]}}, "Did you mean 'schema'"),
        ({"policy": {"max_null_rate": 5}}, "max_null_rate: .*less than or equal to 1"),
        ({"min_severity": "urgent"}, "urgent"),
    ],
)
def test_a_mistake_fails_at_load_and_suggests_the_nearest_name(options, message):
    with pytest.raises(ValueError, match=message):
        monitored(*shop(), **options)


def test_a_misspelt_field_in_metadata_names_the_asset():
    with pytest.raises(ValueError, match=r"metadata of a: .*Did you mean 'key'"):
        monitored(asset("a", metadata={"sentinel": {"keys": ["id"]}}))


def test_monitoring_twice_is_refused():
    with pytest.raises(ValueError, match="already monitored"):
        sentinel.monitor(monitored(asset("a")))


@pytest.mark.parametrize(
    ("returns", "checked"),
    [(pd.DataFrame, True), (pl.LazyFrame, True), (Path, True), (dg.MaterializeResult, True)]
    + [(kind, False) for kind in (int, str, dict, list[int], dict[str, float], Policy)],
)
def test_an_asset_annotated_as_no_table_gets_no_table_checks(returns, checked):
    assert bool(monitored(asset("a", returns)).resolve_asset_graph().asset_check_keys) == checked


def test_skipped_checks_are_not_defined():
    assert project_of(monitored(asset("a"), policy=Policy(skip=["duplicates", "distribution"]))).checks["a"] == (
        "volume",
        "nulls",
        "schema",
        "restatement",
        "duration",
    )


def test_restatement_is_not_defined_where_it_can_never_apply():
    daily = asset("daily", partitions_def=dg.DailyPartitionsDefinition("2024-01-01"))
    assert "restatement" not in project_of(monitored(daily)).checks["daily"]
    assert "restatement" not in project_of(monitored(asset("a"), policy=Policy(time_column=False))).checks["a"]


def test_users_see_no_warning():
    assets = [asset("a", partitions_def=DAYS)]
    with warnings.catch_warnings(record=True) as seen:
        warnings.simplefilter("always")
        dg.Definitions.validate_loadable(monitored(*assets))
    assert [str(warning.message) for warning in seen] == []


def test_lineage_is_nearest_first():
    defs = dg.Definitions(assets=shop())
    assert [key.to_user_string() for key in sentinel.downstream(defs, "raw")] == ["revenue", "silver/orders", "board"]
    assert [key.path[-1] for key in sentinel.upstream(defs, "board")] == ["revenue", "raw", "orders", "vendor"]
    with pytest.raises(ValueError, match="Did you mean 'revenue'"):
        sentinel.downstream(defs, "revenu")


def test_lineage_has_no_cut_off():
    chain = [dg.AssetSpec(f"a{n}", deps=[f"a{n - 1}"] if n else []) for n in range(1200)]
    assert sentinel.downstream(dg.Definitions(assets=chain), "a0") == [spec.key for spec in chain[1:]]


def test_a_key_that_can_have_no_check_warns_and_still_loads():
    spaced = dg.multi_asset(name="m", outs={"lines": dg.AssetOut(key="Order Lines")})(lambda: None)
    with pytest.warns(UserWarning, match="'Order Lines' is not monitored"):
        dg.Definitions.validate_loadable(monitored(spaced))


def test_an_io_manager_keeps_its_special_methods(memory):
    class Store(dg.InMemoryIOManager):
        def __enter__(self):
            return "connection"

        def __exit__(self, *error):
            pass

    @dg.asset(required_resource_keys={"io_manager"})
    def uses_it(context):
        with context.resources.io_manager as connection:
            assert connection == "connection"
        return orders()

    assert run(monitored(uses_it, resources={"io_manager": Store()}), memory).success
