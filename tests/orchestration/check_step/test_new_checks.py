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
    monkeypatch.setattr(new_checks, "MAX_RESULTS", 14)
    for name in "abcde":
        memory.report_runless_asset_event(dg.AssetMaterialization(name))
    site, counts = Site(memory, list(map(blank, "abcde")), policy={"min_rows": 5, "blocking": True}), []
    for _ in range(4):
        assert catch_up(site.defs, memory) == []
        counts.append(len(results(memory)))
    assert counts == [14, 28, 35, 35]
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
    above = [blank(name, partitions_def=dg.DailyPartitionsDefinition(day(0), end_date=day(12))) for name in "ab"]
    catch_up(monitored(*above), memory)
    catch_up(monitored(*above, *below, selection=["a", "b"]), memory)
    passed = {name: {e.partition for e in results(memory) if e.asset_key.path == [name]} for name in "ab"}
    assert passed == {"a": set(map(day, range(12))), "b": set(map(day, range(3, 10)))}


def test_nothing_is_passed_while_the_assets_run_is_in_progress(memory):
    @dg.multi_asset(specs=[dg.AssetSpec("orders")])
    def slow():
        yield dg.MaterializeResult()
        catch_up(defs, memory)
        during.extend(results(memory))

    during, defs = [], monitored(slow, policy={"blocking": True})
    run_id = dg.materialize([slow], instance=memory).run_id
    assert during == []
    catch_up(defs, memory)
    assert len(memory.all_logs(run_id, dg.DagsterEventType.ASSET_CHECK_EVALUATION)) == 7


def test_a_later_deploy_does_not_pass_a_blocking_check_that_a_run_left_out(memory):
    site = Site(memory, [blank("a")], overrides={"a": {"blocking": "volume"}})
    catch_up(site.defs, memory)
    site.run(checks=False)
    catch_up(site.defs, memory)
    before = len(results(memory))
    catch_up(monitored(blank("a"), blank("b"), overrides={"a": {"blocking": "volume"}}), memory)
    assert {each.asset_key.path[0] for each in results(memory)[before:]} == {"b"}
    last = memory.get_latest_asset_check_evaluation_record(dg.AssetCheckKey(dg.AssetKey("a"), "sentinel_volume"))
    assert last.run_id == "" and last.evaluation.target_materialization_data is None


def test_a_key_of_an_earlier_partitioning_stops_nothing(memory, monkeypatch):
    long_ago(monkeypatch)
    memory.report_runless_asset_event(dg.AssetMaterialization("a", partition=day(0)))
    both = dg.MultiPartitionsDefinition({"day": DAYS, "shop": dg.StaticPartitionsDefinition(["north"])})
    defs = monitored(blank("a", partitions_def=both), blank("b"))
    for _ in range(2):
        catch_up(defs, memory)
    assert sorted(each.asset_key.path[0] for each in results(memory)) == sorted("ab" * 7)


def test_a_run_for_other_partitions_holds_back_no_result(memory, monkeypatch):
    long_ago(monkeypatch)

    @dg.asset(partitions_def=DAYS, backfill_policy=dg.BackfillPolicy.single_run())
    def orders() -> None:
        catch_up(defs, memory)

    memory.report_runless_asset_event(dg.AssetMaterialization("orders", partition=day(0)))
    defs = monitored(orders)
    run(defs, memory, partitions=(day(3), day(4)))
    assert {each.partition for each in results(memory)} == {day(0)}
