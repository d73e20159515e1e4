"""Whatever was written gets judged."""

import json
from pathlib import Path

import dagster as dg
import pytest
from dagster._core.storage.event_log.schema import SqlEventLogStorageTable as Events

import sentinel_dagster as sentinel
from sentinel_dagster.orchestration.check_step import asset_step
from sentinel_dagster.orchestration.check_step.catch_up import CatchUpCursor
from tests.orchestration.alerts.sites import Site
from tests.support.projects import DAYS, catch_up, day, monitored, orders, report, report_usual, run


def anomalies(instance, partition=None):
    (batch,) = sentinel.history(instance, "orders", partition=partition, limit=1)
    assert batch.findings
    return {anomaly.check for anomaly in batch.anomalies}


def volume_result(instance):
    return instance.get_latest_asset_check_evaluation_record(dg.AssetCheckKey(dg.AssetKey("orders"), "sentinel_volume"))


def writes_then_fails(**options):
    @dg.multi_asset(specs=[dg.AssetSpec("orders", **options), dg.AssetSpec("later", **options)])
    def both():
        yield dg.MaterializeResult(asset_key="orders", metadata={"dagster/row_count": 100})
        raise RuntimeError("a test failed")

    return both


def test_a_reported_count_is_judged_in_the_tick_and_once(any_instance):
    defs = monitored(writes_then_fails())
    report_usual(any_instance, "orders")
    run(defs, any_instance)
    assert catch_up(defs, any_instance) == []
    assert anomalies(any_instance) == {"volume"}
    assert volume_result(any_instance).status.value == "FAILED"
    before = len(any_instance.all_logs(""))
    assert catch_up(defs, any_instance) == [] and len(any_instance.all_logs("")) == before


@pytest.mark.parametrize("partitioned", [False, True])
def test_a_table_that_must_be_read_gets_one_run(instance, partitioned):
    asset = writes_then_fails(partitions_def=DAYS if partitioned else None)
    defs = monitored(asset, overrides={"orders": {"source": lambda: orders(0)}})
    run(defs, instance, partitions=(day(0), day(1)) if partitioned else None)
    (launched,) = catch_up(defs, instance)
    assert launched.success and not launched.get_asset_materialization_events()
    assert [anomalies(instance, key) for key in ([day(0), day(1)] if partitioned else [None])] == [{"volume"}] * (
        1 + partitioned
    )
    assert catch_up(defs, instance) == []


def test_a_materialization_from_outside_a_run_or_from_an_op_is_judged(instance):
    @dg.op
    def load(context):
        context.log_event(dg.AssetMaterialization("orders", metadata={"dagster/row_count": 10}))

    defs = monitored(dg.AssetSpec("orders", metadata={"sentinel": {}}))
    report_usual(instance, "orders")
    report(instance, "orders", orders(100))
    catch_up(defs, instance)
    assert anomalies(instance) == {"volume"}
    dg.job(name="loading")(lambda: load() and None).execute_in_process(instance=instance)
    catch_up(defs, instance)
    assert anomalies(instance) == {"volume"}


def test_an_output_that_was_skipped_costs_no_other_asset_its_checks(instance):
    @dg.asset(output_required=False)
    def sometimes():
        yield from ()

    defs = monitored(
        sometimes, dg.asset(name="orders")(lambda: dg.MaterializeResult(metadata={"dagster/row_count": 0}))
    )
    assert run(defs, instance).success
    catch_up(defs, instance)
    assert anomalies(instance) == {"volume"}


def test_checks_that_a_run_left_out_on_purpose_stay_out(instance):
    job = dg.define_asset_job("bare", dg.AssetSelection.all().without_checks())
    defs = sentinel.monitor(dg.Definitions([writes_then_fails()], jobs=[job]))
    defs.resolve_job_def("bare").execute_in_process(instance=instance, raise_on_error=False)
    assert catch_up(defs, instance) == []
    assert not sentinel.history(instance, "orders")[0].findings
    assert volume_result(instance).evaluation.description.startswith("Not measured yet.")


@pytest.mark.parametrize("why", ["it blocks", "its step was killed"])
def test_a_result_that_a_failed_run_owes_is_reported(instance, monkeypatch, why):
    @dg.multi_asset(outs={"orders": dg.AssetOut(), "later": dg.AssetOut()})
    def both():
        yield dg.Output(orders(), "orders")
        raise RuntimeError("a test failed")

    if why != "it blocks":
        monkeypatch.setattr(asset_step, "record_in_run", None)
    site = Site(instance, [both], policy={"min_rows": 5000, "blocking": why == "it blocks"})
    site.run()
    assert catch_up(site.defs, instance) == []
    site.tick()
    assert (volume_result(instance).status.value, site.inbox.events) == ("FAILED", [("opened", "orders")])


def test_a_bad_batch_that_was_replaced_meanwhile_leaves_nothing_failing(instance):
    site = Site(instance, [dg.asset(name="orders")(lambda: orders())], policy={"min_rows": 500})
    report(instance, "orders", orders(100))
    site.run()
    catch_up(site.defs, instance)
    site.tick()
    assert site.inbox.events == [("opened", "orders"), ("resolved", "orders")]
    assert volume_result(instance).status.value == "SUCCEEDED"


def test_the_count_and_time_of_a_failed_range_are_no_partitions(instance):
    @dg.asset(name="orders", partitions_def=DAYS)
    def asset():
        yield dg.MaterializeResult(metadata={"row_count": 2000})
        raise RuntimeError("a test failed")

    defs = monitored(asset)
    run(defs, instance, partitions=(day(0), day(1)))
    catch_up(defs, instance)
    batches = sentinel.history(instance, "orders")
    assert [(bool(b.findings), b.profile.rows, b.profile.seconds) for b in batches] == [(True, None, None)] * 2


def test_the_config_of_a_jobs_own_resource_is_left_behind(instance):
    @dg.op(required_resource_keys={"api"})
    def load(context):
        context.log_event(dg.AssetMaterialization("orders"))

    api = dg.ResourceDefinition(lambda _: None, config_schema={"page": int})
    job = dg.job(name="loading", resource_defs={"api": api})(lambda: load() and None)
    job.execute_in_process({"resources": {"api": {"config": {"page": 1}}}}, instance=instance)
    catch_up(monitored(dg.AssetSpec("orders"), overrides={"orders": {"source": lambda: orders(0)}}), instance)
    assert anomalies(instance) == {"volume"}


def test_an_event_that_dagster_cannot_parse_stops_no_later_batch(instance, capfd):
    defs = monitored(writes_then_fails(), policy={"min_rows": 500})
    report(instance, "other", orders())
    for run_id in ("", run(defs, instance).run_id):
        with instance.event_log_storage.run_connection(run_id) as connection:
            connection.execute(Events.update().where(Events.c.asset_key.is_not(None)).values(event="{"))
    run(defs, instance)
    catch_up(defs, instance)
    assert anomalies(instance) == {"volume"}
    assert "Could not catch up on the run " in capfd.readouterr().err


def test_the_released_cursor_opens_whole():
    packed = json.loads((Path(__file__).parents[2] / "fixtures" / "catch_up_cursor_v1.json").read_text())
    assert CatchUpCursor.unpack(packed).pack() == packed


def test_a_partition_can_be_accepted_and_undone_again_and_again(any_instance):
    asset = dg.asset(name="orders", partitions_def=DAYS)(lambda: orders(10))
    run(monitored(asset, policy={"min_rows": 500}), any_instance, partition_key=day(0))
    for undo in (False, True, False):
        sentinel.accept(any_instance, "orders", undo=undo)
        assert volume_result(any_instance).status.value == ("FAILED" if undo else "SUCCEEDED")
