"""An asset that misses its turn."""

import time
from datetime import UTC, datetime, timedelta

import dagster as dg
import pytest
import time_machine

from tests.orchestration.alerts.sites import Site, blank, entry, insert

HOUR, DAY = 3600, 86_400
SCHEDULED = {"dagster/schedule_name": "nightly"}


def arrived(site, assets, *, every, last=0, tags=SCHEDULED):
    """Seven runs, the last of them `last` seconds ago."""
    entries = []
    for turn in reversed(range(7)):
        run = site.instance.add_run(dg.DagsterRun("job", tags=tags, status=dg.DagsterRunStatus.SUCCESS))
        at = time.time() - last - turn * every
        entries += [entry(dg.AssetMaterialization(asset), at=at, run_id=run.run_id) for asset in assets]
    insert(site.instance, entries[: -len(assets)])
    for each in entries[-len(assets) :]:
        site.instance.event_log_storage.store_event(each)


def test_a_missed_turn_is_one_incident_for_the_chain_and_ends_when_the_data_comes(any_instance):
    site = Site(any_instance, [blank("a"), blank("b", deps=["a"])])
    arrived(site, "ab", every=DAY, last=25 * HOUR)
    assert site.tick() == "No open incident."
    site.tick(hours=2)
    site.tick(hours=3)
    (alert,) = site.inbox
    assert (alert.asset, alert.symptoms[0].asset, alert.severity) == ("a", "b", "MEDIUM")
    assert "it comes every day" in alert.findings[0].finding.message


def test_a_run_by_hand_ends_it_at_once(memory):
    site = Site(memory, [blank("a")])
    arrived(site, "a", every=6 * HOUR, last=8 * HOUR)
    site.tick()
    site.run(checks=False)
    site.tick()
    site.tick(hours=3)
    assert site.inbox.events == [("opened", "a"), ("resolved", "a")]


def test_an_asset_that_gains_a_rhythm_after_the_sensor_started_is_watched(memory):
    site = Site(memory, [blank("a")])
    site.tick()
    arrived(site, "a", every=HOUR, last=HOUR)
    site.run(checks=False, tags={"dagster/auto_materialize": "true"})
    site.tick(minutes=70)
    assert site.inbox == []
    site.tick(minutes=80)
    assert site.inbox.events == [("opened", "a")]


@pytest.mark.parametrize(
    ("history", "options"),
    [
        pytest.param({"every": HOUR, "last": 5 * HOUR, "tags": {}}, {}, id="run by hand"),
        pytest.param({"every": 60, "last": 14 * 60}, {}, id="under 15 minutes"),
        pytest.param({"every": DAY, "last": 365 * DAY}, {}, id="retired before the sensor started"),
        pytest.param({"every": HOUR, "last": 5 * HOUR}, {"late_data": False}, id="switched off"),
        pytest.param({"every": HOUR, "last": 5 * HOUR}, {"selection": "b"}, id="not monitored"),
    ],
)
def test_this_is_not_late(memory, history, options):
    site = Site(memory, [blank("a"), blank("b")], **options)
    arrived(site, "a", **history)
    assert site.tick() == "No open incident."


def test_a_rhythm_from_before_the_sensor_started_outlives_all_its_runs(memory):
    site = Site(memory, [blank("a")])
    arrived(site, "a", every=DAY)
    site.tick()
    for run in memory.get_runs():
        memory.delete_run(run.run_id)
    site.tick(hours=27)
    assert site.inbox.events == [("opened", "a")]


def test_keeping_only_the_last_two_runs_still_teaches_the_rhythm_with_its_nights_and_weekends(memory):
    site, monday = Site(memory, [blank("a")]), datetime(2026, 3, 2, tzinfo=UTC)
    with time_machine.travel(monday) as clock:
        for day, hour in ((day, hour) for day in range(15) for hour in (9, 10, 11, 12, 13, 14, 15, 23)):
            clock.move_to(monday + timedelta(days=day, hours=hour))
            if day % 7 < 5 and hour < 23 and (day, hour) < (14, 12):
                run = memory.add_run(dg.DagsterRun("job", tags=SCHEDULED))
                memory.store_event(entry(dg.AssetMaterialization("a"), run_id=run.run_id))
                memory.report_dagster_event(dg.DagsterEvent("PIPELINE_SUCCESS", "job"), run.run_id)
            site.tick()
            for run in memory.get_runs()[2:]:
                memory.delete_run(run.run_id)
            if (day, hour) == (7, 23):  # The first night and the first weekend were news.
                site.inbox.clear()
    (alert,) = site.inbox
    assert "since 2026-03-16 11:00 UTC; it comes every hour" in alert.findings[0].finding.message


def test_wiping_a_late_asset_is_no_arrival(memory):
    site = Site(memory, [blank("a")])
    arrived(site, "a", every=6 * HOUR, last=8 * HOUR)
    site.tick()
    memory.wipe_assets([dg.AssetKey("a")])
    site.tick()
    assert [each.ending for each in site.inbox] == [None, "removed"]


def test_data_that_is_reported_outside_a_run_ends_it_at_once(memory):
    site = Site(memory, [blank("a")])
    arrived(site, "a", every=6 * HOUR, last=8 * HOUR)
    site.tick()
    memory.report_runless_asset_event(dg.AssetMaterialization("a"))
    site.tick()
    assert [each.ending for each in site.inbox] == [None, "recovered"]
