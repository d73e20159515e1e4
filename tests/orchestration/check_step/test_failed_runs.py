"""What a run wrote before it failed, and the scheduled report of it, under the real daemon and its run launcher."""

from sentinel_dagster.orchestration.store.reserved import COVERAGE
from tests.support.daemon import daemon
from tests.support.machine import wait_for
from tests.support.projects import day, report_usual, run
from tests.support.receivers import Receiver

HASTY = """
from sentinel_dagster.orchestration import alerts
from sentinel_dagster.orchestration.check_step import definitions

alerts.TICK_SECONDS = definitions.CATCH_UP_SECONDS = 1
"""
PROJECT = """
import dagster as dg
import pandas as pd
import sentinel_dagster as sentinel

few = pd.DataFrame({"id": [1, 2], "amount": [50.0, 51.0], "country": ["DE", "FR"]})

@dg.multi_asset(
    outs={"returned": dg.AssetOut(), "stored": dg.AssetOut(dagster_type=None), "never": dg.AssetOut()},
    partitions_def=dg.DailyPartitionsDefinition("2024-01-01"),
)
def load():
    yield dg.Output(few, "returned")
    yield dg.MaterializeResult(asset_key="stored")
    raise ValueError("a test failed")

@dg.asset(partitions_def=dg.StaticPartitionsDefinition(["a"]))
def partitioned_otherwise(): ...

defs = sentinel.monitor(
    dg.Definitions([load, partitioned_otherwise]),
    overrides={"stored": sentinel.Policy(source=lambda: few)},
    channels=[sentinel.Webhook(url=dg.EnvVar("HOOK"))],
    late_data=False,
    report_path="health.html",
    report_schedule="* * * * *",
)
"""


def test_a_multi_asset_that_writes_bad_tables_and_then_raises_gets_its_alerts_and_a_scheduled_report(
    instance, tmp_path
):
    project = tmp_path / "project.py"
    project.write_text(HASTY + PROJECT)
    for asset in ("returned", "stored"):
        report_usual(instance, asset, partitions=[day(n) for n in range(8)])
    exec(PROJECT, loaded := {})
    defs = loaded["defs"]

    with Receiver() as receiver, daemon(project, instance.root_directory, receiver.url):
        wait_for(
            lambda: [each for each in instance.all_instigator_state() if getattr(each.instigator_data, "cursor", None)]
        )
        selection = list(defs.resolve_assets_def("never").keys)
        assert not run(defs, instance, partition_key=day(8), asset_selection=selection).success

        def alerted():
            found = (each for body in receiver.received for each in body["findings"])
            return {(each["asset"], each["partition"]) for each in found if each["message"].startswith("2 rows")}

        wait_for(lambda: alerted() == {("returned", day(8)), ("stored", day(8))}, seconds=240)
        wait_for(lambda: instance.fetch_observations(COVERAGE, limit=1).records)
        page = tmp_path / "health.html"
        wait_for(lambda: page.exists() and "its step raised ValueError" in page.read_text("utf-8"), seconds=240)
