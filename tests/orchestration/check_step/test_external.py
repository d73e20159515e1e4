"""The job and the schedule of external assets."""

from datetime import UTC, datetime

import dagster as dg
import pytest

import sentinel_dagster as sentinel
from tests.support.projects import DAYS, failed, monitored, orders

SHOPS = dg.DynamicPartitionsDefinition(name="shops")


def external(name, source, **options):
    return dg.AssetSpec(name, metadata={"sentinel": {"source": str(source)}}, **options)


def external_jobs(defs):
    return [job.name for job in defs.jobs if job.name.startswith("sentinel_external")]


def test_each_run_of_the_job_is_history_for_the_next(memory, tmp_path):
    @dg.asset(deps=["orders"])
    def report(): ...

    job = monitored(external("orders", tmp_path / "orders.parquet"), report).resolve_job_def("sentinel_external")
    results = []
    for seed, rows in enumerate([1000, 1002, 999, 100]):
        orders(rows, seed).to_parquet(tmp_path / "orders.parquet")
        results.append(job.execute_in_process(instance=memory))
    assert [failed(result) for result in results] == [set(), set(), set(), {"volume"}]
    assert not results[0].get_asset_materialization_events()


def test_there_is_no_job_without_a_source_and_no_schedule_unless_asked():
    assert not external_jobs(monitored(dg.AssetSpec("orders"), external_schedule="@daily"))
    assert not monitored(external("orders", "orders.parquet")).schedules


@pytest.mark.parametrize(
    "partitions_def, keys",
    [
        (None, [None]),
        (DAYS, ["2024-01-04"]),
        (SHOPS, ["a", "b"]),
        (dg.MultiPartitionsDefinition({"day": DAYS, "shop": SHOPS}), ["2024-01-04|a", "2024-01-04|b"]),
    ],
)
def test_the_schedule_checks_the_latest_partitions(instance, partitions_def, keys):
    instance.add_dynamic_partitions("shops", ["a", "b"])
    source = sentinel.Policy(source=lambda: orders(10))
    defs = monitored(
        dg.AssetSpec("orders", partitions_def=partitions_def), policy=source, external_schedule="0 6 * * *"
    )
    (schedule,) = defs.get_repository_def().schedule_defs
    context = dg.build_schedule_context(
        instance, datetime(2024, 1, 5, 6, tzinfo=UTC), repository_def=defs.get_repository_def()
    )
    requests = schedule.evaluate_tick(context).run_requests
    assert [request.partition_key for request in requests] == keys
    assert schedule.default_status == dg.DefaultScheduleStatus.RUNNING

    defs.resolve_job_def(schedule.job_name).execute_in_process(instance=instance, tags=requests[0].tags)
    assert [(batch.partition, batch.profile.rows) for batch in sentinel.history(instance, "orders")] == [(keys[0], 10)]


def test_assets_with_different_partitions_get_a_job_each():
    assets = [external("a", "a"), external("b", "b", partitions_def=DAYS), external("c", "c", partitions_def=DAYS)]
    defs = monitored(*assets, external("d", "d", partitions_def=SHOPS), external_schedule="@daily")
    dg.Definitions.validate_loadable(defs)
    assert external_jobs(defs) == ["sentinel_external", "sentinel_external_b", "sentinel_external_d"]


def test_an_external_asset_with_one_reported_materialization_learns_from_each_reading(memory, tmp_path):
    memory.report_runless_asset_event(dg.AssetMaterialization("orders"))
    job, found = monitored(external("orders", tmp_path / "orders.parquet")).resolve_job_def("sentinel_external"), []
    for seed in range(8):
        orders(100 if seed == 7 else 1000 + seed % 3, seed).to_parquet(tmp_path / "orders.parquet")
        found.append(failed(job.execute_in_process(instance=memory)))
    assert found == [set()] * 7 + [{"volume"}]
