"""Accepting a change, seeding a past, and asking for one materialization's findings."""

from datetime import date, datetime, timedelta

import dagster as dg
import pytest

import sentinel_dagster as sentinel
from tests.support.projects import (
    DAYS,
    Source,
    checks,
    day,
    failed,
    monitored,
    orders,
    report_usual,
    run,
)
from tests.support.projects import run_checks_only as recheck

KEY = dg.AssetKey("orders")


def latest_volume_check(instance):
    check = dg.AssetCheckKey(KEY, "sentinel_volume")
    return instance.get_latest_asset_check_evaluation_record(check).evaluation


def test_accept_turns_the_check_green_and_makes_the_change_normal(any_instance):
    source = Source()
    defs = monitored(source.asset)
    report_usual(any_instance, "orders")
    source.table = orders(300)
    assert failed(run(defs, any_instance)) == {"volume"}

    sentinel.accept(any_instance, "orders", by="team:sales", reason="one shop closed")
    assert latest_volume_check(any_instance).passed
    assert "Accepted by team:sales (one shop closed)" in latest_volume_check(any_instance).description
    assert not failed(recheck(defs, any_instance))
    newest = sentinel.history(any_instance, "orders")[0]
    assert (newest.acceptance.by, newest.anomalies) == ("team:sales", [])
    assert not failed(run(defs, any_instance))


def test_a_partitions_change_is_accepted_by_the_job(memory):
    source = Source(partitions_def=DAYS)
    defs = monitored(source.asset)
    report_usual(memory, "orders", partitions=map(day, range(5)))
    source.table = orders().drop(columns="amount")
    assert failed(run(defs, memory, partition_key=day(5))) == {"schema"}
    config = {"asset": "orders", "partition": day(5), "by": "team:sales", "reason": "moved"}
    defs.resolve_job_def("sentinel_accept").execute_in_process(
        {"ops": {"sentinel_accept_change": {"config": config}}}, instance=memory
    )
    assert not failed(run(defs, memory, partition_key=day(6)))
    assert not failed(run(defs, memory, partition_key=day(5)))
    source.table = source.table.drop(columns="country")
    assert failed(run(defs, memory, partition_key=day(5))) == {"schema"}


def test_there_must_be_something_to_accept(memory):
    with pytest.raises(ValueError, match="nothing to accept"):
        sentinel.accept(memory, "orders")


NEW_YORK = dg.DailyPartitionsDefinition("2024-01-01", timezone="America/New_York")


@pytest.mark.parametrize(
    ("partitions", "key", "when"),
    [
        (None, None, lambda n: datetime(2024, 1, 1) + timedelta(days=n)),
        (DAYS, day(2), lambda n: day(n - 3)),
        (NEW_YORK, day(2), lambda n: date(2023, 12, 29) + timedelta(days=n)),
        (dg.StaticPartitionsDefinition(["A"]), "A", lambda n: datetime(2024, 1, 1 + n)),
    ],
    ids=["by time", "by key, from before the first partition", "by date, in a zone", "static"],
)
def test_seeded_batches_are_history_and_twice_is_once(partitions, key, when, memory):
    source = Source(partitions_def=partitions)
    defs = monitored(source.asset)
    past = {when(n): orders(1000 + n % 2, n) for n in range(5)}
    own = {"partition": "A"} if key == "A" else {}
    assert [sentinel.seed(memory, "orders", past, **own) for _ in range(2)] == [5, 0]
    assert len(sentinel.history(memory, "orders")) == 5
    assert not memory.fetch_materializations(KEY, limit=1).records

    source.table = orders(100)
    result = run(defs, memory, partition_key=key)
    assert failed(result) == {"volume"}
    assert " 5 earlier" in checks(result)["volume"].description


def test_neither_seeding_nor_checking_triggers_automation(memory):
    @dg.asset(deps=["orders"], automation_condition=dg.AutomationCondition.eager())
    def revenue():
        pass

    defs = monitored(Source().asset, revenue)
    run(defs, memory)
    cursor = dg.evaluate_automation_conditions(defs, memory).cursor
    sentinel.seed(memory, "orders", [(datetime(2024, 1, 1), orders())])
    recheck(defs, memory)
    assert dg.evaluate_automation_conditions(defs, memory, cursor=cursor).total_requested == 0


def test_one_bad_batch_seeds_nothing(memory):
    with pytest.raises(TypeError, match="dict"):
        sentinel.seed(memory, "orders", {day(0): orders(), day(1): {"not": "a table"}})
    assert sentinel.history(memory, "orders") == []


def test_an_asset_sensor_gets_the_findings_of_the_batch_that_woke_it(instance):
    """The checks have not run, and a clean batch came both before and after."""
    source, seen = Source(), []
    job = dg.define_asset_job("unchecked", dg.AssetSelection.all().without_checks())
    defs = sentinel.monitor(dg.Definitions([source.asset], jobs=[job]))
    report_usual(instance, "orders", batches=4)
    for rows in (1000, 100, 1000):
        source.table = orders(rows)
        defs.resolve_job_def("unchecked").execute_in_process(instance=instance)
        seen.append(instance.get_latest_materialization_event(KEY))
    with dg.build_sensor_context(instance=instance) as context:
        found = [[anomaly.check for anomaly in sentinel.findings(context, event).anomalies] for event in seen]
    assert found == [[], ["volume"], []]


def dropped_and_null():
    return orders().drop(columns="country").assign(amount=lambda table: table.amount.mask(table.id % 2 == 0))


def test_one_finding_is_accepted_and_taken_back(memory):
    source = Source()
    defs = monitored(source.asset)
    report_usual(memory, "orders")
    source.table = dropped_and_null()
    assert failed(run(defs, memory)) == {"schema", "nulls"}
    before = sentinel.history(memory, "orders")[0].anomalies

    assert [f.check for f in sentinel.accept(memory, "orders", check="schema", column="COUNTRY").anomalies] == ["nulls"]
    assert failed(recheck(defs, memory)) == failed(run(defs, memory)) == {"nulls"}

    undone = sentinel.accept(memory, "orders", undo=True)
    assert {(f.check, f.severity) for f in undone.anomalies} == {(f.check, f.severity) for f in before}
    assert failed(run(defs, memory)) == failed(run(defs, memory)) == {"schema", "nulls"}
    with pytest.raises(ValueError, match="nothing to undo"):
        sentinel.accept(memory, "orders", undo=True)


def test_acceptances_of_one_batch_add_up_and_only_the_latest_is_undone(memory):
    source = Source()
    defs = monitored(source.asset)
    run(defs, memory)
    source.table = orders()[["id"]]
    run(defs, memory)
    sentinel.accept(memory, "orders", column="amount")
    assert not sentinel.accept(memory, "orders", column="country").anomalies
    assert [finding.column for finding in sentinel.accept(memory, "orders", undo=True).anomalies] == ["country"]
    assert checks(run(defs, memory))["schema"].description.startswith("country")
    with pytest.raises(ValueError, match="what fails for 'orders' is schema on country"):
        sentinel.accept(memory, "orders", check="nulls")


def test_without_a_partition_the_failing_one_is_accepted_and_never_a_healthy_one(memory):
    source = Source(partitions_def=DAYS)
    defs = monitored(source.asset)
    report_usual(memory, "orders", partitions=[day(n) for n in range(8)])
    for number, rows in ((8, 100), (9, 1000)):
        source.table = orders(rows)
        run(defs, memory, partition_key=day(number))
    assert sentinel.accept(memory, "orders").partition == day(8)
    with pytest.raises(ValueError, match="nothing fails"):
        sentinel.accept(memory, "orders")
