"""What a step could not read, or was killed before reading, is measured later."""

import os
import signal
import time

import dagster as dg
import pytest

import sentinel_dagster as sentinel
from sentinel_dagster.orchestration.capture.stored.reader import TableReader
from sentinel_dagster.records.errors import TryLater
from tests.orchestration.alerts.sites import Site, blank
from tests.support.projects import catch_up, checks, failed, orders, report_usual

NAMES = [f"t{n}" for n in range(5)]


def shown(instance, asset):
    key = dg.AssetCheckKey(dg.AssetKey(asset), "sentinel_volume")
    return instance.get_latest_asset_check_evaluation_record(key).evaluation


def killed_project():
    """One step writes all the tables. Ours is killed when it comes to the third, once the second has its results."""

    def table(context):
        if context.asset_key.path == ["t2"] and not os.environ.get("SPARED"):
            while len(context.instance.all_logs(context.run.run_id, dg.DagsterEventType.ASSET_CHECK_EVALUATION)) < 12:
                time.sleep(0.1)
            os.kill(os.getpid(), signal.SIGKILL)
        return orders()

    @dg.multi_asset(specs=[dg.AssetSpec(name, deps=NAMES[:n]) for n, name in enumerate(NAMES)])
    def write():
        yield from (dg.MaterializeResult(asset_key=name) for name in NAMES)

    return sentinel.monitor(dg.Definitions([write], jobs=[dg.define_asset_job("all")]), policy={"source": table})


def killed_job():
    return killed_project().resolve_job_def("all")


@pytest.mark.slow
def test_a_killed_step_keeps_its_results_names_the_cause_and_the_rest_is_measured_later(instance, monkeypatch):
    with dg.execute_job(dg.reconstructable(killed_job), instance) as result:
        assert result.is_node_success("write") and len(result.get_asset_materialization_events()) == 5
    assert [sentinel.history(instance, name)[0].profile.rows for name in NAMES] == [1000, 1000, None, None, None]

    monkeypatch.setenv("SPARED", "1")
    (launched,) = catch_up(killed_project(), instance)
    waiting = instance.all_logs(result.run_id, dg.DagsterEventType.ASSET_CHECK_EVALUATION)[-1]
    said = waiting.dagster_event.event_specific_data.description
    assert said == "Not measured yet. The step sentinel_checks ended with ChildProcessCrashException."
    assert {each.asset_key.path[0] for each in launched.get_asset_check_evaluations()} == {"t2", "t3", "t4"}
    assert [sentinel.history(instance, name)[0].profile.rows for name in NAMES] == [1000] * 5


@pytest.fixture
def outage(monkeypatch):
    """While it holds an error, no table can be read."""
    errors, start = [], TableReader.start_source

    def fail():
        raise errors[0]

    monkeypatch.setattr(TableReader, "start_source", lambda *given, **more: fail if errors else start(*given, **more))
    return errors


def test_a_table_that_was_passed_over_passes_for_now_and_is_read_by_a_later_run(memory, outage):
    site = Site(memory, [blank("a")], policy={"source": orders, "min_rows": 5000})
    outage.append(TryLater("The step's time ran out", was_tried=False))
    result = site.run()
    assert not failed(result) and checks(result)["volume"].description.startswith("Not measured yet.")
    outage.clear()
    (launched,) = catch_up(site.defs, memory)
    assert failed(launched) == {"volume"} and catch_up(site.defs, memory) == []


def test_if_that_lasts_it_is_tried_with_pauses_and_then_warns_once(memory, outage, monkeypatch):
    site = Site(memory, [blank("a"), blank("b")], policy={"source": orders})
    outage.append(TryLater("The server is silent", was_tried=False))
    site.run()
    clock, launched = time.time, []
    for hours in (0, 0, 0, 1, 1, 2, 2, 5, 5, 9):
        monkeypatch.setattr(time, "time", lambda hours=hours: clock() + 3600 * hours)
        launched.append(len(catch_up(site.defs, memory)))
    assert launched == [1, 0, 0, 1, 0, 1, 0, 1, 0, 0]
    assert not shown(memory, "a").passed and "The server is silent" in shown(memory, "a").description
    site.tick(hours=10)
    assert [(each.event, each.severity) for each in site.inbox] == [("opened", "MEDIUM")]


def test_a_second_reading_that_fails_warns_and_loses_nothing(memory, outage):
    site = Site(memory, [blank("a")], policy={"source": orders, "min_rows": 5000})
    site.run()
    outage.append(TryLater("The server is silent", was_tried=True))
    job = site.defs.resolve_job_def("sentinel_catch_up_job")
    assert "silent" in checks(job.execute_in_process(instance=memory))["nulls"].description
    (batch,) = sentinel.history(memory, "a")
    assert batch.profile.rows == 1000 and [each.check for each in batch.anomalies] == ["volume"]


def test_parents_are_judged_first_and_a_fault_in_one_step_is_one_incident_at_its_origin(memory):
    specs = [dg.AssetSpec("z"), dg.AssetSpec("b", deps=["z"]), dg.AssetSpec("a", deps=["b"])]

    @dg.multi_asset(specs=specs)
    def write():
        yield from (dg.MaterializeResult(asset_key=spec.key) for spec in specs)

    site = Site(memory, [write], policy={"source": lambda: orders(400)})
    for spec in specs:
        report_usual(memory, spec.key)
    judged = [each.asset_key.path[0] for each in site.run().get_asset_check_evaluations()]
    site.tick()
    assert list(dict.fromkeys(judged)) == ["z", "b", "a"] and site.inbox.events == [("opened", "z")]


def test_a_lock_warns_only_once_the_catch_up_run_meets_it_too(memory, outage):
    site = Site(memory, [blank("a")], policy={"source": orders})
    outage.append(TryLater("Another session holds a lock", was_tried=True))
    assert not failed(site.run())
    (launched,) = catch_up(site.defs, memory)
    said = checks(launched)["volume"]
    assert not said.passed and said.description == "The table could not be measured. Another session holds a lock."
