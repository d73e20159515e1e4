"""Whatever goes wrong around the sensor, later alerts still arrive."""

import socket
import threading
import time
from contextlib import suppress

import dagster as dg
import pandas as pd
import pytest
from dagster._core.storage.event_log.schema import SqlEventLogStorageTable as Events

import sentinel_dagster as sentinel
from sentinel_dagster.orchestration.store.events import JUDGEMENT, OUTBOX
from sentinel_dagster.orchestration.store.state_store import StateStore
from sentinel_dagster.records.judgement import Judgement
from tests.orchestration.alerts.sites import Inbox, Site, blank, insert, judged, many
from tests.support.incidents import failed, passed
from tests.support.receivers import PagerDutyReceiver, Receiver, SlackReceiver, TeamsReceiver, smtp_server


def test_events_that_dagster_cannot_parse_or_that_make_no_sense_are_skipped(instance, capfd):
    site = Site(instance, [blank("a"), blank("b")])
    site.judge("a", passed())
    site.run("a", checks=False)
    instance.report_runless_asset_event(dg.AssetCheckEvaluation(dg.AssetKey("a"), "theirs", passed=False))
    storage = instance.event_log_storage
    for connect in (storage.index_connection, lambda: storage.run_connection("")):
        with connect() as connection:
            spoilt = Events.c.dagster_event_type.in_(["ASSET_OBSERVATION", "ASSET_CHECK_EVALUATION"])
            connection.execute(Events.update().where(spoilt).values(event="{"))
    site.judge("a", failed())
    no_zone = Judgement(asset="a", at="2024-01-01T00:00:00", findings=[passed()])
    instance.report_runless_asset_event(dg.AssetObservation(OUTBOX, metadata={JUDGEMENT: no_zone.pack()}))
    site.judge("b", failed())
    site.tick()
    assert site.inbox.events == [("opened", "a"), ("opened", "b")]
    assert "was skipped" in capfd.readouterr().err


def test_one_corrupt_stored_incident_costs_no_other(memory, capfd):
    site, store = Site(memory, [blank("a"), blank("b")]), StateStore(memory, print)
    for asset in "ab":
        site.judge(asset, failed())
    site.tick_in("here")
    state = store.load("here/r")
    state.incidents[site.inbox[0].incident].opened_at = None
    store.save(state, state.saved_at)
    for asset in "ab":
        site.judge(asset, passed())
    assert site.tick_in("here") == "Sent 1 message. No open incident."
    assert f"{site.inbox[0].incident} is corrupt" in capfd.readouterr().err


@pytest.mark.parametrize(
    ("start", "outcome"), [(b"HTTP/1.1 200 OK\r\nContent-Length: 999\r\n\r\n", "Sent 2"), (b"", "no answer")]
)
def test_a_reply_that_trickles_holds_up_nothing_and_counts_once_its_status_is_there(memory, start, outcome):
    def trickle():
        with server.accept()[0] as client, suppress(OSError):
            client.recv(65536)
            client.sendall(start)
            while not done.wait(0.1):
                client.sendall(b"x")

    done, other = threading.Event(), Inbox()
    with socket.create_server(("127.0.0.1", 0)) as server:
        threading.Thread(target=trickle, daemon=True).start()
        slow = sentinel.Webhook(url=f"http://127.0.0.1:{server.getsockname()[1]}/", timeout=2)
        site = Site(memory, [blank("a")], channels=[slow, other])
        site.judge("a", failed())
        said = site.tick()
        done.set()
    assert outcome in said
    assert len(other) == 1


def test_an_incident_outlives_the_renaming_of_its_code_location(memory):
    site = Site(memory, [blank("a"), blank("b")])
    site.judge("a", failed())
    site.tick_in("before")
    site.tick_in("after")
    site.judge("a", passed())
    site.judge("b", failed())
    site.tick_in("after")
    assert site.inbox.events == [("opened", "a"), ("opened", "b"), ("resolved", "a")]
    assert site.inbox[1].notes == ()


def test_an_origin_that_is_removed_leaves_its_symptom_open_until_that_passes(memory):
    before, after = Site(memory, [blank("a"), blank("b", deps=["a"])]), Site(memory, [blank("b")])
    for asset in "ab":
        before.judge(asset, failed())
    before.tick()
    after.cursor = before.cursor
    after.tick(hours=25)
    after.judge("b", passed())
    after.tick(hours=26)
    reminder, end = after.inbox
    assert (reminder.notes[0].startswith("It began at a, which no longer fails (removed)"), end.ending) == (
        True,
        "removed",
    )


def test_postgres_restarting_between_a_delivery_and_its_record_loses_nothing(postgres_instance, postgres_server):
    class Restarting(Inbox):
        def send(self, notification):
            super().send(notification)
            if len(self) == 1:
                postgres_server.stop()
                restart.start()

    restart, inbox = threading.Timer(0.5, postgres_server.start), Restarting(timeout=30)
    site = Site(postgres_instance, [blank("a")], channels=[inbox])
    site.judge("a", failed())
    with suppress(Exception):  # Whether the tick survives depends on how long the database's client waits.
        site.tick()
    restart.join()
    site.judge("a", passed())
    site.tick()
    assert list(dict.fromkeys((each.event, each.id) for each in inbox)) == [
        ("opened", inbox[0].id),
        ("resolved", inbox[-1].id),
    ]


@pytest.mark.parametrize("odd", ["a\0b", "a\ud800b"], ids=["NUL", "lone surrogate"])
def test_an_odd_character_in_a_name_gets_from_the_table_to_every_channel(postgres_instance, tmp_path, odd):
    @dg.asset
    def orders():
        return pd.DataFrame([[None, odd]] * 20, columns=pd.Index([odd, "shop"], dtype=object), dtype=object)

    theirs = dg.asset_check(asset="orders", name="own")(lambda: dg.AssetCheckResult(passed=False, description=odd))
    with (
        Receiver() as hook,
        SlackReceiver() as slack,
        TeamsReceiver() as teams,
        PagerDutyReceiver() as pager,
        smtp_server() as mailbox,
    ):
        channels = [
            sentinel.Webhook(url=hook.url),
            sentinel.Slack(url=slack.url),
            sentinel.Teams(url=teams.url),
            sentinel.PagerDuty(routing_key="a" * 32, url=pager.url),
            sentinel.Email(host="127.0.0.1", port=mailbox.port, security="none", sender="a@b.c", to="d@b.c"),
            sentinel.DeltaLog(uri=tmp_path / "log"),
        ]
        policy = {"max_null_rate": 0.1, "segment_by": "shop"}
        site = Site(postgres_instance, [orders, blank("b")], checks=[theirs], channels=channels, policy=policy)
        assert site.run("orders").success
        sentinel.silence(postgres_instance, "b", until=pd.Timedelta(hours=1), reason=odd)
        site.judge("b", failed(message=odd))
        assert site.tick() == "Sent 5 messages. 2 open incidents: orders (CRITICAL) and b (HIGH, silenced)."
    assert "b is 100% null" in hook.received[0]["findings"][0]["message"]


def test_a_tick_with_one_new_event_reads_little_however_many_assets_fail(memory, monkeypatch):
    names = [f"a{n}" for n in range(300)]
    site = Site(memory, [many(map(dg.AssetSpec, names))])
    insert(memory, [judged(name, failed(), at=time.time()) for name in names])
    while len(site.inbox) < len(names):
        site.tick()
    fetch, fetched = memory.fetch_observations, []

    def counting(*arguments, **options):
        page = fetch(*arguments, **options)
        fetched.extend(page.records)
        return page

    monkeypatch.setattr(memory, "fetch_observations", counting)
    site.judge("a7", passed())
    assert site.tick().startswith("Sent 1 message. 299 open incidents")
    assert len(fetched) < 30
