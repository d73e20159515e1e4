"""Runs get deleted, assets get wiped and clocks jump. No alert is lost or repeated."""

import time

import dagster as dg
import pandas as pd
import pytest

from sentinel_dagster.orchestration.alerts.status import open_incidents
from tests.orchestration.alerts.sites import Inbox, Site, blank, chat
from tests.support.incidents import failed, passed

DAY = 86_400


def orders_of(rows):
    return dg.asset(name="orders")(lambda: pd.DataFrame({"id": range(rows["now"])}))


def failed_check(asset, name, at):
    evaluation = dg.AssetCheckEvaluation(dg.AssetKey(asset), name, passed=False)
    event = dg.DagsterEvent("ASSET_CHECK_EVALUATION", "job", event_specific_data=evaluation)
    return dg.EventLogEntry(
        error_info=None, level="DEBUG", user_message="", run_id="", timestamp=at, dagster_event=event
    )


@pytest.mark.parametrize("kept", [0, 2])
def test_deleting_runs_neither_ends_nor_repeats_an_incident(instance, kept):
    rows = {}
    site = Site(instance, [orders_of(rows)], policy={"min_rows": 5, "skip": ["nulls", "duplicates", "distribution"]})
    for turn, rows["now"] in enumerate([10, 1, 1, 1, 10]):
        site.run()
        site.tick(minutes=20 * turn)
        site.tick(minutes=20 * turn + 10)
        for run in instance.get_runs()[kept:]:
            instance.delete_run(run.run_id)
        site.cursor = None
        assert site.tick(minutes=20 * turn + 10).startswith("1 open" if rows["now"] == 1 else "No open")
    assert [(each.event, each.ending) for each in site.inbox] == [("opened", None), ("resolved", "recovered")]


def test_wiping_an_asset_ends_its_incident_as_removed_and_no_other(instance):
    site = Site(instance, [blank("a", partitions_def=dg.DailyPartitionsDefinition("2024-01-01")), blank("b")])
    site.judge("a", failed(), partition="2024-01-01")
    site.judge("b", failed())
    site.tick()
    instance.wipe_assets([dg.AssetKey("a")])
    assert [incident.asset for incident in open_incidents(instance, site.project)] == ["b"]
    assert site.tick() == "Sent 1 message. 1 open incident: b (HIGH)."
    assert (site.inbox[-1].asset, site.inbox[-1].ending, site.inbox[-1].partitions) == ("a", "removed", ())
    site.judge("a", failed(), partition="2024-01-01")
    site.tick()
    assert site.inbox.events[-1] == ("opened", "a")


def test_a_failure_after_the_wipe_stays_open(memory):
    site = Site(memory, [blank("a")])
    memory.wipe_assets([dg.AssetKey("a")])
    site.judge("a", failed())
    assert site.tick() == "Sent 1 message. 1 open incident: a (HIGH)."


@pytest.mark.parametrize("has_history", [False, True])
@pytest.mark.parametrize("days", [-400, -0.05, 400])
def test_a_clock_that_jumps_loses_no_alert(memory, days, has_history):
    site = Site(memory, [blank("a"), blank("b")], remind_after=None)
    if has_history:
        site.judge("a", failed(), storage_id=1)
    site.tick()
    site.tick(minutes=10)
    site.inbox.clear()
    moved = time.time() + days * DAY
    site.judge("a", passed(), storage_id=2, at=moved, batch_at=moved)
    site.judge("b", failed(), storage_id=3, at=moved, batch_at=moved)
    memory.store_event(failed_check("b", "theirs", at=moved))
    site.tick(days=days)
    site.tick(days=days, minutes=10)
    assert site.inbox.events == [("opened", "b"), ("resolved", "a")][: 1 + has_history]
    assert {each.finding.check for each in site.inbox[0].findings} == {"volume", "theirs"}


@pytest.mark.parametrize("days", [-400, 400])
def test_a_message_that_waits_for_a_retry_outlives_a_jump(memory, days):
    class Flaky(Inbox):
        def send(self, notification):
            if self.down:
                raise ConnectionError
            super().send(notification)

    inbox = Flaky(down=True)
    site = Site(memory, [blank("a")], channels=[inbox])
    site.judge("a", failed())
    site.judge("a", passed())
    for minutes in range(6):
        site.tick(minutes=minutes)
    site.tick(days=days)
    inbox.down = False
    site.tick(days=days, minutes=6)
    assert inbox.events == [("opened", "a"), ("resolved", "a")]


def test_a_flood_before_the_clock_went_back_holds_up_nothing_after_it(memory):
    people, names = Inbox(), "abcdefghijk"
    site = Site(memory, [blank(name) for name in names], channels=[chat(people)])
    site.tick()
    for name in names[:10]:
        site.judge(name, failed())
    site.tick(days=9)
    site.judge("k", failed())
    site.tick()
    assert people.events[10:] == [("opened", "k")]
