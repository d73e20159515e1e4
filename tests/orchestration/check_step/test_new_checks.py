"""Checks that a deploy added get a first result."""

import dagster as dg

import sentinel_dagster as sentinel
from sentinel_dagster.orchestration.check_step import new_checks
from tests.orchestration.alerts.sites import Site, blank
from tests.support.projects import DAYS, Source, catch_up, day, monitored, orders, run

Condition = dg.AutomationCondition


def results(instance):
    logs = instance.all_logs("", dg.DagsterEventType.ASSET_CHECK_EVALUATION)
    return [entry.dagster_event.event_specific_data for entry in logs]


def long_ago(monkeypatch):
    """What was written so far is older than the sensor looks back."""
    monkeypatch.setattr("sentinel_dagster.orchestration.check_step.catch_up.LOOKBACK_SECONDS", -1)


def test_they_pass_once_at_a_bounded_rate_and_never_warn(memory, monkeypatch):
    long_ago(monkeypatch)
    monkeypatch.setattr(new_checks, "MAX_RESULTS", 12)
    for name in "abcde":
        memory.report_runless_asset_event(dg.AssetMaterialization(name))
    site, counts = Site(memory, list(map(blank, "abcde")), policy={"min_rows": 5, "blocking": True}), []
    for _ in range(4):
        assert catch_up(site.defs, memory) == []
        counts.append(len(results(memory)))
    assert counts == [12, 24, 30, 30]
    assert all(each.passed and each.description.startswith("Not measured yet.") for each in results(memory))
    site.tick(days=3)
    assert site.inbox == [] and not sentinel.history(memory, "a")[0].findings


def test_an_upgrade_that_adds_a_check_leaves_the_other_results_alone(memory):
    source = Source()
    source.table = orders(0)
    before = monitored(source.asset, policy={"skip": "nulls"})
    run(before, memory)
    catch_up(before, memory)
    catch_up(monitored(source.asset), memory)
    assert "sentinel_nulls" in {each.check_name for each in results(memory)}
    volume = memory.get_latest_asset_check_evaluation_record(dg.AssetCheckKey(source.asset.key, "sentinel_volume"))
    assert volume.status.value == "FAILED"


def test_every_partition_is_passed_only_if_automation_waits_for_checks(memory, monkeypatch):
    long_ago(monkeypatch)
    for name in "ab":
        for n in range(10):
            memory.report_runless_asset_event(dg.AssetMaterialization(name, partition=day(n)))
    below = [
        blank("waits", deps=["a"], automation_condition=Condition.all_deps_blocking_checks_passed()),
        blank("eager", deps=["b"], automation_condition=Condition.eager()),
    ]
    catch_up(monitored(*(blank(name, partitions_def=DAYS) for name in "ab"), *below, selection=["a", "b"]), memory)
    passed = {name: {e.partition for e in results(memory) if e.asset_key.path == [name]} for name in "ab"}
    assert passed == {"a": set(map(day, range(10))), "b": set(map(day, range(3, 10)))}


def test_nothing_is_passed_while_the_assets_run_is_in_progress(memory):
    @dg.multi_asset(specs=[dg.AssetSpec("orders")])
    def slow():
        yield dg.MaterializeResult()
        catch_up(defs, memory)
        during.extend(results(memory))

    during, defs = [], monitored(slow, policy={"blocking": True})
    run_id = dg.materialize([slow], instance=memory).run_id
    assert during == []
    memory.catch_up_cursor = None  # The run began before the deploy.
    catch_up(defs, memory)
    assert len(memory.all_logs(run_id, dg.DagsterEventType.ASSET_CHECK_EVALUATION)) == 6
