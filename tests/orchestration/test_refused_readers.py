"""An instance that refuses every private reader, as Dagster+ may. Only what has no public reader is lost."""

import sys
import time

import dagster as dg
import pytest
import time_machine

import sentinel_dagster as sentinel
from sentinel_dagster.orchestration.store.dbt_commands import DbtCommand, command_event
from sentinel_dagster.orchestration.store.materializations import newest_partitions
from sentinel_dagster.orchestration.store.refusals import unless_refused
from sentinel_dagster.orchestration.store.run_logs import materializations_of_run, results_of_run
from tests.orchestration.alerts.sites import Site, entry
from tests.support.projects import DAYS, Source, catch_up, day, failed, orders, report, report_usual

PRIVATE = ("get_records_for_run", "get_run_step_stats", "get_materialized_partitions", "get_runs", "get_event_records")


@pytest.fixture
def plus(memory, monkeypatch):
    """Dagster's own code may still call them."""

    def refusing(real):
        def method(*arguments, **options):
            if sys._getframe(1).f_globals["__name__"].startswith("sentinel_dagster"):
                raise RuntimeError("Error in GraphQL response")
            return real(*arguments, **options)

        return method

    for name in PRIVATE:
        monkeypatch.setattr(memory, name, refusing(getattr(memory, name)))
    return memory


def results(instance, run_id):
    events = instance.get_records_for_run(run_id, of_type=dg.DagsterEventType.ASSET_CHECK_EVALUATION).records
    return sorted(event.event_log_entry.asset_check_evaluation.check_name for event in events)


def test_tables_are_judged_once_and_alert_and_each_loss_is_told_once(plus):
    source = Source()
    site = Site(plus, [source.asset])
    report_usual(plus, "orders")
    for rows in (10, 1000):
        source.table = orders(rows)
        result = site.run()
        assert result.success and ("volume" in failed(result)) == (rows == 10)
        assert catch_up(site.defs, plus) == []
        assert results(plus, result.run_id) == sorted(f"sentinel_{name}" for name in site.project.checks["orders"])
        site.tick()
        site.tick()
    assert [each.event for each in site.inbox if each.event != "summary"] == ["opened", "resolved"]
    told = sorted(each.heading.rpartition("read ")[2] for each in site.inbox if each.event == "summary")
    assert told == ["the events outside runs", "the logs of runs", "the times of steps"]


def test_what_a_failed_run_wrote_or_was_reported_outside_a_run_is_still_judged(plus):
    @dg.multi_asset(specs=[dg.AssetSpec("first"), dg.AssetSpec("second")])
    def both():
        yield dg.MaterializeResult(asset_key="first", metadata={"dagster/row_count": 0})
        raise ValueError

    site = Site(plus, [both])
    with time_machine.travel(time.time() - 86_400):
        report(plus, "second", orders(0))
    assert not site.run().success
    catch_up(site.defs, plus)
    assert [each.rule for each in sentinel.history(plus, "first")[0].anomalies] == ["empty"]
    assert not sentinel.history(plus, "second")[0].findings
    report(plus, "second", orders(0))
    catch_up(site.defs, plus)
    assert [each.rule for each in sentinel.history(plus, "second")[0].anomalies] == ["empty"]


def test_partitions_and_a_runs_materializations_are_found_by_public_readers(plus):
    source = Source(partitions_def=DAYS)
    site = Site(plus, [source.asset])
    first, _ = (site.run(partition_key=day(n)) for n in (3, 1))
    assert newest_partitions(plus, site.project.specs["orders"]) == [day(3), day(1)]
    assert [event.partition_key for event in materializations_of_run(plus, first.dagster_run)] == [day(3)]


def test_a_failed_unit_test_of_dbts_is_still_found(plus):
    event = command_event(DbtCommand(invocation_id="one", unit_tests={"model.shop.a": {"adds": "fail"}}))
    plus.store_event(entry(event, run_id="mine"))
    plus.store_event(entry(event, run_id="other"))
    (found,) = results_of_run(plus, "mine", {dg.DagsterEventType.ASSET_OBSERVATION})
    assert found.asset_observation.partition == "one"


def test_an_outage_or_one_failure_is_no_refusal(memory, monkeypatch):
    answers = [[1], ConnectionError()]

    def read():
        if isinstance(answer := answers.pop(), Exception):
            raise answer
        return answer

    assert unless_refused(memory, read, "the logs of runs") == [1] and not memory.get_asset_keys()
    answers += [ConnectionError()] * 2
    monkeypatch.setattr(memory, "fetch_observations", lambda *_, **__: read())
    with pytest.raises(ConnectionError):
        unless_refused(memory, read, "the logs of runs")
