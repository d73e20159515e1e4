"""A body puts the profile into its own materialization."""

from datetime import date

import dagster as dg
import pandas as pd
import pyarrow as pa
import pytest
from deltalake import write_deltalake

import sentinel_dagster as sentinel
from sentinel_dagster.orchestration.store.events import PROFILE
from tests.support.projects import DAYS, checks, monitored, orders, run


def latest(instance, asset="table"):
    return sentinel.history(instance, asset)[0].profile


@pytest.mark.parametrize(
    "returned", [None, dg.MaterializeResult(metadata={"theirs": 1}), orders(5)], ids=["nothing", "a result", "a table"]
)
def test_the_attached_table_is_measured_under_the_assets_policy_whatever_is_returned(memory, returned):
    @dg.asset
    def table(context):
        sentinel.attach(context, orders(20))
        return returned

    result = run(monitored(table, policy={"key": "country"}), memory)
    assert PROFILE in result.asset_materializations_for_node("table")[0].metadata
    assert (latest(memory).rows, latest(memory).duplicates) == (20, 18)


@pytest.mark.parametrize("calls", [1, 2])
def test_a_second_table_is_left_out_with_a_warning(memory, calls):
    @dg.asset
    def table(context):
        for call in range(calls):
            sentinel.attach(context, orders(20 + call))
        return orders(5)

    result = run(monitored(table), memory)
    warnings = [entry for entry in memory.all_logs(result.run_id) if "a further table for table" in entry.user_message]
    assert (latest(memory).rows, len(warnings)) == (20, calls - 1)


def test_an_attached_table_goes_before_a_source(memory):
    @dg.asset
    def table(context) -> None:
        sentinel.attach(context, orders(20))

    run(monitored(table, policy={"source": lambda: orders(5)}), memory)
    assert latest(memory).rows == 20


def test_a_multi_asset_names_each_table(memory):
    @dg.multi_asset(specs=[dg.AssetSpec(["shop", "a"]), dg.AssetSpec("b")])
    def both(context):
        sentinel.attach(context, orders(1), asset_key="shop/a")
        sentinel.attach(context, orders(2), asset_key=dg.AssetKey("b"))

    run(monitored(both), memory)
    assert [latest(memory, asset).rows for asset in ("shop/a", "b")] == [1, 2]


def test_a_multi_asset_that_names_none_fails_its_checks_and_not_its_run(memory):
    @dg.multi_asset(specs=[dg.AssetSpec("a"), dg.AssetSpec("b")])
    def both(context):
        sentinel.attach(context, orders(1))

    result = run(monitored(both), memory)
    assert result.success and not checks(result, "b")["volume"].passed
    assert "asset_key=" in checks(result, "b")["volume"].description


def test_a_range_is_split(memory):
    @dg.asset(partitions_def=DAYS, metadata={"partition_expr": "day"})
    def table(context) -> None:
        sentinel.attach(context, pd.DataFrame({"day": [date(2024, 1, day) for day in (1, 2, 2)]}))

    run(monitored(table), memory, partitions=("2024-01-01", "2024-01-02"))
    assert [batch.profile.rows for batch in sentinel.history(memory, "table")] == [2, 1]


@pytest.mark.parametrize("is_returned", [False, True], ids=["attached", "returned"])
def test_of_a_stored_table_only_the_runs_partition_counts(memory, tmp_path, is_returned):
    path = str(tmp_path / "lake")
    write_deltalake(
        path, pa.table({"day": [date(2024, 1, day) for day in (1, 2, 2)], "n": [1, 2, 3]}), partition_by="day"
    )

    @dg.asset(partitions_def=DAYS, metadata={"partition_expr": "day"})
    def table(context):
        return path if is_returned else sentinel.attach(context, path)

    run(monitored(table), memory, partition_key="2024-01-02")
    assert latest(memory).rows == 2


def test_a_stream_is_left_for_the_body(memory):
    @dg.asset
    def table(context):
        sentinel.attach(context, stream := pa.table({"n": [1, 2]}).to_reader())
        return stream.read_all().num_rows

    result = run(monitored(table), memory)
    assert result.output_for_node("table") == 2
    assert "would use up this stream" in checks(result)["volume"].description


def test_a_body_that_is_called_directly_or_not_monitored_still_runs():
    @dg.asset
    def never_monitored(context):
        sentinel.attach(context, orders(3))
        return 1

    assert never_monitored(dg.build_asset_context()) == 1
    assert dg.materialize([never_monitored]).success
