"""The sensor's state in events: on Dagster+, at little cost, and after an upgrade."""

import json
import random
import time
from datetime import timedelta
from pathlib import Path

import dagster as dg
import pytest
from hypothesis import given
from hypothesis import strategies as st

import sentinel_dagster as sentinel
from sentinel_dagster.orchestration.alerts.status import open_incidents
from sentinel_dagster.orchestration.internals import keep_value
from sentinel_dagster.orchestration.store import state_events, state_store
from sentinel_dagster.orchestration.store.reserved import STATE
from sentinel_dagster.orchestration.store.state_store import StateStore
from tests.orchestration.alerts.sites import QUIET, Inbox, Site, blank, insert, judged, many
from tests.support.incidents import failed, passed
from tests.support.projects import Source, catch_up, orders, report_usual

FIXTURES = Path(__file__).parents[2] / "fixtures"


def sizes(instance):
    """Of the state's events, oldest first, as they go over the wire."""
    events = instance.fetch_observations(STATE, limit=10_000, ascending=True).records
    return [len(dg.serialize_value(event.event_log_entry)) for event in events]


@pytest.fixture
def plus(memory, monkeypatch):
    """An instance that lacks what Dagster+ lacks. There the key-value methods return their error."""

    def missing(*arguments, **options):
        raise NotImplementedError

    for method in ("get_cursor_values", "set_cursor_values"):
        monkeypatch.setattr(type(memory.run_storage), method, lambda *_: NotImplementedError("not in Dagster+"))
    for method in ("get_asset_check_execution_history", "watch"):
        monkeypatch.setattr(type(memory.event_log_storage), method, missing)
    return memory


def test_an_incident_opens_and_ends_once_on_dagster_plus_even_without_the_cursor(plus):
    site = Site(plus, [blank("a")])
    for finding in (failed(), failed(), passed(), passed()):
        site.judge("a", finding)
        site.tick_in("here")
        assert len(open_incidents(plus, site.project)) == finding.failed
    assert site.inbox.events == [("opened", "a"), ("resolved", "a")]


def test_runs_catching_up_silences_acceptances_and_our_jobs_need_nothing_that_dagster_plus_lacks(plus, tmp_path):
    source = Source()
    site = Site(plus, [source.asset], summary="0 9 * * *", report_path=str(tmp_path / "report.html"))
    report_usual(plus, "orders")
    catch_up(site.defs, plus)
    source.table = orders(10)
    site.run()
    sentinel.silence(plus, "orders", until=timedelta(hours=1))
    assert site.tick() == "1 open incident: orders (CRITICAL, silenced)."
    assert site.inbox == []
    site.tick(hours=2)
    sentinel.accept(plus, "orders")
    site.tick(hours=2)
    for job in ("sentinel_summary", "sentinel_report", "sentinel_test_alert"):
        site.defs.resolve_job_def(job).execute_in_process(QUIET, instance=plus)
    assert [each.event for each in site.inbox] == ["opened", "resolved", "summary", "test"]


def test_an_idle_project_writes_nothing_and_a_healthy_one_a_small_change_an_hour(plus):
    site = Site(plus, [blank("a"), blank("b")])
    site.judge("b", failed())
    site.tick()
    before = len(sizes(plus))
    for minutes in range(1, 50, 2):
        site.judge("a", passed())
        site.tick(minutes=minutes)
    assert len(sizes(plus)) == before
    for hours in range(2, 12):
        site.tick(hours=hours)
    (change,) = sizes(plus)[before:]
    assert change < 3000


def test_thousands_of_incidents_fit_the_limits_and_one_change_writes_one_small_event(plus):
    names, rng = [f"asset_{n}" for n in range(3000)], random.Random(0)
    site = Site(plus, [many(map(dg.AssetSpec, names))], channels=[])
    insert(plus, [judged(name, failed(message=rng.randbytes(50).hex()), at=time.time() - 600) for name in names])
    while "3,000 open" not in site.tick():
        pass
    site.tick(minutes=3)
    written = sizes(plus)
    assert state_events.MAX_EVENT_CHARACTERS < max(written) < 110_000
    assert sum(written) < 10_000_000, "Dagster+ takes 100 MB a minute"
    site.judge("asset_7", failed(message="Again."))
    site.tick(minutes=4)
    assert [size < 3000 for size in sizes(plus)[len(written) :]] == [True]


@given(*[st.lists(st.sampled_from(["a", "b", "},", "}", '"', "é"])).map("".join)] * 2)
def test_changes_rebuild_any_text(old, new):
    assert state_events.with_changes(old, state_events.changes_between(old, new)) == new


def test_a_write_that_is_cut_short_counts_for_nothing(memory, monkeypatch):
    site = Site(memory, [blank("a"), blank("b")])
    site.judge("a", failed())
    site.tick()
    site.judge("b", failed())
    report, parts = memory.report_runless_asset_event, iter(range(2))
    with monkeypatch.context() as patch:
        patch.setattr(state_events, "MAX_EVENT_CHARACTERS", 50)
        patch.setattr(memory, "report_runless_asset_event", lambda event: (next(parts), report(event)))
        with pytest.raises(StopIteration):
            site.tick()
    site.tick()
    assert site.inbox.events == [("opened", "a"), ("opened", "b")]


def test_of_two_ticks_that_overlap_the_later_wins_whole(memory):
    Site(memory, [blank("a")]).tick_in("here")
    stores = [StateStore(memory, print), StateStore(memory, print)]
    first, second = (store.load("here/r") for store in stores)
    first.notice_keys, second.shown = ["first"], "second"
    for store, state in zip(stores, (first, second), strict=True):
        store.save(state, state.saved_at)
    assert StateStore(memory, print).load("here/r") == second


@pytest.mark.parametrize("share", [1, 100])
def test_the_state_is_the_same_through_changes_and_snapshots(any_instance, monkeypatch, share):
    monkeypatch.setattr(state_store, "MAX_CHANGES", share)
    site = Site(any_instance, [blank(name) for name in "abc"])
    for finding in (failed(), passed()):
        for asset in "abc":
            site.judge(asset, finding)
            site.tick()
    assert site.inbox.events == [(event, asset) for event in ("opened", "resolved") for asset in "abc"]


@pytest.mark.parametrize("fixture", ["key_value_table_v1", "state_events_v2", "state_events_v3"])
def test_an_incident_that_was_open_stays_open_and_is_not_announced_twice(memory, fixture):
    """Each fixture is what a sensor of that format wrote, after it told `ops` that a and b below it fail."""
    stored = json.loads((FIXTURES / f"{fixture}.json").read_text())
    for key, value in stored.get("values", {}).items():
        keep_value(memory, key, value)
    for event in stored.get("events", ()):
        memory.report_runless_asset_event(dg.AssetObservation(STATE, **event))
    ops = Inbox(name="ops")
    site = Site(memory, [blank("a"), blank("b", deps=["a"])], channels=[ops], remind_after=None)
    assert [incident.id for incident in open_incidents(memory, site.project)] == [stored["incident"]]
    assert [site.tick_in("shop") for _ in range(2)] == ["1 open incident: a (HIGH)."] * 2
    for asset in "ab":
        site.judge(asset, passed())
    site.tick_in("shop")
    assert [(each.event, each.incident) for each in ops] == [("resolved", stored["incident"])]
    memory.wipe_assets([STATE])
    assert site.tick_in("shop") == "No open incident."
