"""A table is judged in the step that wrote it, and one shared step picks up the rest."""

import sqlite3
import threading
import time
from contextlib import closing
from types import SimpleNamespace

import dagster as dg
import pytest

import sentinel_dagster as sentinel
from sentinel_dagster.orchestration.capture import io_managers
from sentinel_dagster.orchestration.check_step import asset_step
from tests.orchestration.alerts.sites import Site
from tests.support.projects import (
    DAYS,
    Source,
    checks,
    day,
    failed,
    monitored,
    orders,
    report,
    report_usual,
    run,
    run_checks_only,
)


def steps(result):
    return {event.step_key for event in result.all_events if event.is_step_start}


def table(name, **options):
    return dg.asset(name=name, **options)(lambda: orders())


def status(instance, asset, check="volume"):
    """As the UI reads it."""
    record = instance.get_latest_asset_check_evaluation_record(
        dg.AssetCheckKey(dg.AssetKey(asset), f"sentinel_{check}")
    )
    return record.status.value


def test_many_assets_share_one_step_and_each_result_is_reported_once(any_instance):
    result = run(monitored(*map(table, "abc")), any_instance)
    assert steps(result) == {"a", "b", "c", "sentinel_checks"}
    stored = any_instance.all_logs(result.run_id, dg.DagsterEventType.ASSET_CHECK_EVALUATION)
    assert sorted(entry.step_key for entry in stored) == sorted("abc" * 7)
    assert len(result.get_asset_check_evaluations()) == 21
    assert status(any_instance, "b") == "SUCCEEDED"


def test_only_a_blocking_check_has_a_step_of_its_own_and_judges_nothing_twice(memory):
    result = run(monitored(*map(table, "abc"), overrides={"b": {"blocking": "volume"}}), memory)
    assert steps(result) == {"a", "b", "c", "b_sentinel", "sentinel_checks"}
    assert len(result.get_asset_check_evaluations()) == 21
    (observed,) = memory.fetch_observations(dg.AssetKey("b"), limit=9).records
    assert list(observed.asset_observation.metadata) == ["sentinel/backup"]


def test_a_table_is_judged_though_its_step_then_fails(memory):
    @dg.multi_asset(outs={"orders": dg.AssetOut(), "other": dg.AssetOut()})
    def both():
        yield dg.Output(orders(100), "orders")
        raise RuntimeError("a test failed")

    report_usual(memory, "orders")
    assert not run(monitored(both), memory).success
    assert status(memory, "orders") == "FAILED"
    assert sentinel.history(memory, "orders")[0].anomalies[0].check == "volume"


def test_assets_with_different_partitions_are_judged_in_one_run(memory):
    shops = dg.StaticPartitionsDefinition(["north"])
    defs = monitored(table("daily", partitions_def=DAYS), table("whole"), table("shop", partitions_def=shops))
    result = run(defs, memory, partition_key=day(0), asset_selection=[dg.AssetKey("daily"), dg.AssetKey("whole")])
    assert result.success
    assert [checks(result, asset)["volume"].partition for asset in ("daily", "whole")] == [day(0), None]


def test_what_fails_in_the_assets_step_is_done_by_the_shared_one(memory, monkeypatch):
    monkeypatch.setattr(asset_step, "is_in_job", None)
    result = run(monitored(table("a")), memory)
    assert result.success and len(checks(result)) == 7 and not failed(result)


@pytest.mark.parametrize("blocking", [False, True])
def test_a_judgement_that_its_step_could_not_report_still_alerts(memory, monkeypatch, blocking):
    monkeypatch.setattr(asset_step, "record_in_run", None)
    site = Site(memory, [table("a")], policy={"min_rows": 5000, "blocking": blocking})
    assert failed(site.run()) == {"volume"}
    site.tick()
    assert site.inbox.events == [("opened", "a")]


def test_an_attached_table_is_read_in_the_thread_of_its_connection(memory):
    @dg.asset
    def a(context) -> None:
        with closing(sqlite3.connect(":memory:")) as connection:
            orders().assign(amount=lambda t: t.amount.where(t.country == "DE")).to_sql("a", connection)
            sentinel.attach(context, sentinel.SqlTable("a", connection))

    result = run(monitored(a, policy={"max_null_rate": 0}), memory)
    assert failed(result) == {"nulls"} and "country = 'FR'" in checks(result)["nulls"].description


def test_a_batch_that_is_judged_again_keeps_its_slice(memory):
    source = Source()
    source.table = orders().assign(amount=lambda t: t.amount.where(t.country == "DE"))
    defs = monitored(source.asset, policy={"max_null_rate": 0})
    first = checks(run(defs, memory))["nulls"].description
    assert "country = 'FR'" in first and checks(run_checks_only(defs, memory))["nulls"].description == first
    assert sentinel.history(memory, "orders")[0].anomalies[0].where == {"country": "FR"}


def test_our_work_on_one_output_is_no_part_of_the_next_ones_run_time(memory, monkeypatch):
    @dg.multi_asset(outs={"a": dg.AssetOut(), "b": dg.AssetOut()})
    def both():
        return orders(), orders()

    hours = []
    monkeypatch.setattr(io_managers, "time", SimpleNamespace(time=lambda: time.time() + 3600 * len(hours)))
    monkeypatch.setattr("sentinel_dagster.monitoring.judge_in_step", lambda *_: hours.append(1))
    run(monitored(both), memory)
    assert len(hours) == 2 and sentinel.history(memory, "b")[0].profile.seconds < 3600


def test_a_measurement_that_hangs_is_given_up(memory, monkeypatch):
    released = threading.Event()
    monkeypatch.setattr("sentinel_dagster.orchestration.capture.outputs.measure_output", lambda *_: released.wait())
    monkeypatch.setattr("sentinel_dagster.orchestration.workers.MIN_PATIENCE_SECONDS", 0.01)
    result = run(monitored(table("a")), memory)
    released.set()
    assert result.success and "given up" in checks(result)["volume"].description


@pytest.mark.parametrize("is_source", [False, True], ids=["reported", "source"])
def test_files_that_hang_are_given_up(memory, monkeypatch, tmp_path, is_source):
    path, released = str(tmp_path / "orders.parquet"), threading.Event()
    orders().to_parquet(path)
    monkeypatch.setattr("sentinel_dagster.profiling.dispatch.engine_for", lambda *_: released.wait())
    monkeypatch.setattr("sentinel_dagster.orchestration.workers.MIN_PATIENCE_SECONDS", 0.01)
    written = dg.asset(name="a")(lambda: dg.MaterializeResult(metadata={} if is_source else {"path": path}))
    result = run(monitored(written, policy={"query_timeout": 0.1, "source": path if is_source else None}), memory)
    released.set()
    assert result.success and "given up" in checks(result)["volume"].description


def test_a_step_that_reads_a_table_has_the_assets_pool_and_tags():
    big = dg.asset(name="big", pool="duckdb", op_tags={"dagster-k8s/config": {"memory": "64Gi"}})(lambda: None)
    graph = monitored(big, overrides={"big": {"source": "big.parquet"}}).resolve_asset_graph()
    op = graph.assets_def_for_key(dg.AssetCheckKey(big.key, "sentinel_volume")).op
    assert (op.pool, op.tags) == ("duckdb", big.op.tags)


def test_a_batch_that_ran_without_checks_does_not_become_the_baseline(memory):
    source = Source()
    defs = monitored(source.asset)
    run(defs, memory)
    source.table = orders().drop(columns="amount")
    report(memory, "orders", source.table)
    assert "schema" in failed(run(defs, memory))


@pytest.mark.parametrize(("policy", "failing"), [({}, set()), ({"min_rows": 5}, {"volume"})])
def test_what_was_not_measured_passes_with_the_reason_and_a_budget_on_it_warns(memory, policy, failing):
    result = run(monitored(dg.asset(name="a")(lambda: None), policy=policy), memory)
    assert (len(checks(result)), failed(result)) == (7, failing)
    assert checks(result)["nulls"].description.startswith("Not measured. No table of this asset is known")
    nulls = next(finding for finding in sentinel.history(memory, "a")[0].findings if finding.check == "nulls")
    assert nulls.status == "unchecked" and "Policy(" in nulls.message
