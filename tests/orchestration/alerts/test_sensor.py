"""From a run to its alert."""

import logging
import time

import dagster as dg
import pandas as pd
import pytest

import sentinel_dagster as sentinel
from sentinel_dagster.orchestration.alerts.sensor import Cursor
from sentinel_dagster.orchestration.alerts.status import open_incidents
from sentinel_dagster.orchestration.store.events import JUDGEMENT, OUTBOX
from sentinel_dagster.orchestration.store.reserved import INCIDENTS, STATE
from sentinel_dagster.orchestration.store.state_store import StateStore
from sentinel_dagster.records.finding import Finding
from tests.orchestration.alerts.sites import QUIET, Inbox, Site, blank, chat, insert, judged, many
from tests.support.incidents import failed, passed
from tests.support.receivers import Receiver, Reply

DAY = 86_400


def pipeline(rows):
    @dg.asset(owners=["team:ingest"])
    def source():
        return pd.DataFrame({"id": range(rows["now"])})

    @dg.asset(owners=["ana@example.com"])
    def silver(source) -> dict:
        return {}

    return [source, silver, blank("gold", deps=["silver"], owners=["team:finance"])]


@pytest.mark.parametrize("blocking", [False, True])
def test_a_run_with_a_failed_check_gives_one_alert_on_the_first_tick(any_instance, blocking):
    with Receiver() as receiver:
        options = {"policy": {"blocking": blocking}, "channels": [sentinel.Webhook(url=receiver.url)]}
        site = Site(any_instance, pipeline({"now": 0}), selection="source", **options)
        assert site.run().success is not blocking
        sensor = site.defs.resolve_sensor_def("sentinel_alerts")
        for _ in range(2):
            tick = sensor.evaluate_tick(dg.build_sensor_context(instance=any_instance, definitions=site.defs))
    (alert,) = receiver.received
    assert (alert["event"], alert["asset"], alert["severity"]) == ("opened", "source", "CRITICAL")
    assert [(each["asset"], each["distance"], each["owners"], each["consumed"]) for each in alert["impact"]] == [
        ("silver", 1, ["ana@example.com"], not blocking),
        ("gold", 2, ["team:finance"], not blocking),
    ]
    assert tick.skip_message == "1 open incident: source (CRITICAL)."
    assert sensor.default_status == dg.DefaultSensorStatus.RUNNING


def test_fail_fail_pass_pass_gives_one_alert_and_one_recovery(memory):
    rows = {}
    site = Site(memory, pipeline(rows))
    for rows["now"] in (0, 0, 10, 10):
        site.run("source")
        site.tick()
    opened, resolved = site.inbox
    assert (opened.event, resolved.ending, resolved.incident) == ("opened", "recovered", opened.incident)


def test_by_hand_with_materialize_and_a_carried_cursor_a_failed_send_arrives_once(memory):
    """As users test their own definitions, with no wait between ticks."""
    with Receiver() as receiver:
        receiver.script.extend([Reply(500)] * 2)
        defs = sentinel.monitor(dg.Definitions(pipeline({"now": 0})), channels=[sentinel.Webhook(url=receiver.url)])
        dg.materialize([*defs.assets, *defs.asset_checks], resources=defs.resources, instance=memory, run_config=QUIET)
        cursor = None
        for _ in range(5):
            context = dg.build_sensor_context(instance=memory, definitions=defs, cursor=cursor)
            cursor = defs.resolve_sensor_def("sentinel_alerts").evaluate_tick(context).cursor
    assert len(receiver.attempts) == 3
    assert [(body["asset"], body["at_risk"]) for body in receiver.received] == [("source", ["silver", "gold"])]


def test_advice_to_accept_comes_only_where_accepting_would_help(memory):
    findings = {"bad": failed(), "slow": failed("duration"), "unmeasured": Finding.unknown("volume", "No table.")}
    site = Site(memory, [blank(name) for name in findings])
    for asset, finding in findings.items():
        site.judge(asset, finding)
    site.tick()
    site.judge("bad", passed())
    site.tick()
    assert [(each.event, each.asset) for each in site.inbox if each.advice] == [("opened", "bad")]


def test_accepting_the_batch_ends_the_incident(memory):
    site = Site(memory, pipeline({"now": 0}))
    site.run("source")
    site.tick()
    sentinel.accept(memory, "source", by="ana", reason="the feed is paused")
    assert site.tick() == "Sent 1 message. No open incident."
    assert site.inbox[-1].ending == "accepted"


def test_one_bad_source_that_trips_five_assets_is_one_incident_however_often_the_run_is_ticked(memory):
    def link(n):
        @dg.asset(name=f"a{n}", deps=[f"a{n - 1}"] if n else [])
        def asset():
            site.tick()
            return pd.DataFrame({"id": []})

        return asset

    site = Site(memory, [link(n) for n in range(6)], policy={"skip": ["distribution", "duration", "duplicates"]})
    site.run()
    assert site.inbox == []
    site.tick()
    (alert,) = site.inbox
    assert (alert.asset, [symptom.asset for symptom in alert.symptoms]) == ("a0", ["a1", "a2", "a3", "a4", "a5"])


def test_when_first_switched_on_it_sends_the_last_day_and_nothing_older(any_instance):
    site = Site(any_instance, [blank("old"), blank("new")])
    site.judge("old", failed(), at=time.time() - 365 * DAY)
    site.judge("old", failed(), at=time.time() - 1.1 * DAY)
    site.judge("new", failed(), at=time.time() - 0.9 * DAY)
    site.tick()
    assert site.inbox.events == [("opened", "new")]


def test_an_idle_sensor_wakes_for_a_reminder(memory):
    site = Site(memory, [blank("a")])
    site.judge("a", failed())
    for hours in (0, 1, 23.99, 24.01, 24.02):
        site.tick(hours=hours)
    assert site.inbox.events == [("opened", "a"), ("reminder", "a")]


def test_an_idle_tick_does_not_load_the_state(memory, monkeypatch):
    site = Site(memory, [blank("a")])
    site.judge("a", failed())
    site.tick()
    monkeypatch.setattr(StateStore, "load", None)
    assert site.tick() == "1 open incident: a (HIGH)."


def test_5000_failures_drain_in_short_ticks_with_a_small_cursor_and_people_get_a_digest(instance):
    names = [f"asset_{n}" for n in range(500)]
    people, program = Inbox(), Inbox()
    site = Site(instance, [many(map(dg.AssetSpec, names))], channels=[chat(people), program])
    insert(instance, [judged(name, failed()) for _ in range(10) for name in names])
    for _ in range(20):
        site.tick()
        assert len(site.cursor) < 1000
    (digest,) = people
    assert (digest.event, len(digest.entries) + digest.entries_left_out) == ("digest", 500)
    assert sorted(each.asset for each in program) == sorted(names)


def test_a_flood_that_trickles_in_reaches_people_as_a_digest_a_minute(memory):
    people, names = Inbox(), [f"a{n}" for n in range(20)]
    site = Site(memory, [many(map(dg.AssetSpec, names))], channels=[chat(people)])
    for first in range(0, 20, 5):
        insert(memory, [judged(name, failed()) for name in names[first : first + 5]])
        site.tick()
    assert len(people) == 10
    site.tick(minutes=1)
    assert [len(each.entries) for each in people[10:]] == [10]


def test_channels_are_limited_by_severity_selection_and_owners(memory):
    channels = {
        "all": Inbox(),
        "low": Inbox(min_severity="low"),
        "pager": Inbox(min_severity="CRITICAL"),
        "gold": Inbox(selection="group:gold"),
        "team": Inbox(owners="team:data"),
        "both": Inbox(owners="team:data", selection=dg.AssetSelection.groups("gold")),
    }
    assets = [blank("a", owners=["team:data"]), blank("b", group_name="gold"), blank("c")]
    site = Site(memory, assets, channels=list(channels.values()))
    for asset, severity in {"a": "MEDIUM", "b": "CRITICAL", "c": "LOW"}.items():
        site.judge(asset, failed(severity=severity))
    site.tick()
    got = {name: "".join(each.asset for each in inbox) for name, inbox in channels.items()}
    assert got == {"all": "ba", "low": "bac", "pager": "b", "gold": "b", "team": "a", "both": ""}


def test_a_misspelt_selection_or_owner_of_a_channel_shows_at_load(memory):
    assets = [blank("a", owners=["team:data"], group_name="gold")]
    with pytest.raises(ValueError, match="Did you mean 'group:gold'"):
        Site(memory, assets, channels=[Inbox(selection="group:glod")])
    with pytest.warns(UserWarning, match="Did you mean 'team:data'"):
        Site(memory, assets, channels=[Inbox(owners="team:dta")])


def test_the_log_is_coloured_by_severity(memory):
    severities = ["LOW", "MEDIUM", "HIGH", "CRITICAL"]
    site = Site(memory, [blank(name) for name in severities], channels=[], min_severity="LOW")
    for name in severities:
        site.judge(name, failed(severity=name, message="100% null"))
    records = []
    handler = logging.Handler()
    handler.emit = records.append
    with dg.build_sensor_context(instance=memory) as context:
        context.log.addHandler(handler)
        site.defs.resolve_sensor_def("sentinel_alerts")(context)
    assert [record.levelname for record in records] == ["CRITICAL", "ERROR", "WARNING", "INFO"]
    assert "100% null" in records[0].getMessage()


def test_a_preview_sends_nothing_and_leaves_the_alert_for_the_real_tick(instance):
    site = Site(instance, [blank("a")])
    site.judge("a", failed())
    sensor = site.defs.resolve_sensor_def("sentinel_alerts")
    preview = sensor.evaluate_tick(site.located("here"))
    assert "nothing was sent" in preview.skip_message
    assert "Inbox would get a (opened)" in preview.skip_message
    assert (site.inbox, preview.cursor, instance.has_asset_key(INCIDENTS)) == ([], None, False)
    sensor.evaluate_tick(site.located("here", last_sensor_start_time=time.time()))
    assert len(site.inbox) == 1


@pytest.mark.parametrize("under_daemon", [True, False])
def test_two_code_locations_do_not_take_each_others_alerts(instance, under_daemon):
    sites = {
        "first": Site(instance, [blank("a")]),
        "second": Site(instance, [dg.AssetSpec("a"), blank("b", deps=["a"])]),
    }
    for asset in "ab":
        sites["first"].judge(asset, failed())
    for name, site in sites.items():
        if under_daemon:
            site.defs.resolve_sensor_def("sentinel_alerts")(site.located(name, last_sensor_start_time=1.0))
        else:
            site.tick()
    assert [site.inbox.events for site in sites.values()] == [[("opened", "a")], [("opened", "b")]]
    assert [[i.asset for i in open_incidents(instance, site.project)] for site in sites.values()] == [["a"], ["b"]]
    assert "other code locations are not listed" in sites["second"].inbox[0].notes[0]


def test_a_cursor_that_was_reset_or_edited_repeats_nothing(memory):
    site = Site(memory, [blank("a")])
    site.judge("a", failed())
    for site.cursor in (None, None, "42", "{"):
        site.tick()
    assert len(site.inbox) == 1


def test_an_unreadable_event_or_state_is_reported_and_stops_nothing(memory, capfd):
    site = Site(memory, [blank("a")])
    memory.report_runless_asset_event(dg.AssetObservation(OUTBOX, metadata={JUDGEMENT: {"format": 99}}))
    site.judge("a", failed())
    site.tick()
    name = Cursor.model_validate_json(site.cursor).state_name + " (snapshots)"
    memory.wipe_assets([STATE])
    memory.report_runless_asset_event(
        dg.AssetObservation(STATE, partition=name, metadata={"sentinel/state": "garbage"})
    )
    site.tick(minutes=6)
    first, repeat = site.inbox
    assert first.id == repeat.id
    log = capfd.readouterr().err
    assert "newer format 99" in log
    assert "Starting afresh" in log


def test_an_asset_that_left_the_project_resolves(memory):
    before, after = Site(memory, [blank("a"), blank("b")]), Site(memory, [blank("b")])
    before.judge("a", failed())
    before.tick()
    after.cursor = before.cursor
    after.tick(minutes=6)
    assert [each.ending for each in after.inbox] == ["removed"]


def test_the_ui_gets_a_table_of_incidents_whenever_it_changes(memory):
    site = Site(memory, [blank("a")])
    for finding in (passed(), failed(), failed(), passed(), passed()):
        site.judge("a", finding)
        site.tick()
    ended, opened, first = (event.asset_observation for event in memory.fetch_observations(INCIDENTS, limit=9).records)
    assert [each.metadata["open incidents"].value for each in (first, opened, ended)] == [0, 1, 0]
    rows = [each.metadata["incidents"].records[0].data for each in (opened, ended)]
    assert [(row["status"], row["origin"]) for row in rows] == [("HIGH, open", "a"), ("HIGH, recovered", "a")]
    assert rows[0]["finding"].startswith(f"volume is off. Incident {site.inbox[0].incident}, opened 20")


def test_open_incidents_include_what_the_sensor_has_yet_to_read_and_take_nothing_from_it(memory):
    site = Site(memory, [blank("a"), blank("b")])
    site.judge("a", failed(severity="MEDIUM"))
    site.tick()
    site.judge("b", failed())
    assert [incident.asset for incident in open_incidents(memory, site.project)] == ["b", "a"]
    site.tick()
    assert len(site.inbox) == 2
