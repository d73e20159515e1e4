"""What the first release stored."""

import json
from pathlib import Path

import dagster as dg
import pytest

from sentinel_dagster.orchestration.alerts.status import open_incidents
from sentinel_dagster.orchestration.internals import keep_value
from sentinel_dagster.orchestration.store.sensor_state import SensorState
from sentinel_dagster.orchestration.store.silences import SILENCE, SILENCES, active_silences
from sentinel_dagster.records.alerts.incident import Incident, Silence
from tests.orchestration.alerts.sites import Inbox, Site, blank
from tests.support.incidents import passed


def stored(name):
    return (Path(__file__).parents[2] / "fixtures" / f"{name}_v1.json").read_text()


@pytest.mark.parametrize(("name", "kind"), [("incident", Incident), ("ledger", SensorState), ("silence", Silence)])
def test_no_field_is_lost(name, kind):
    packed = json.loads(stored(name))
    data = packed["data"].replace('{"told":{"2c', '{"last_sent":{"2c').replace('"message"', '"note"')
    data = data.replace('"watches"', '"late_timers"').replace('"accounts"', '"channels"')
    assert json.loads(kind.unpack(packed).pack()["data"]) == json.loads(data)


def test_a_sensor_goes_on_where_the_first_release_stopped(memory):
    told, down = Inbox(name="told"), Inbox(name="down")
    site = Site(memory, [blank("a"), blank("b", deps=["a"])], channels=[told, down])
    keep_value(memory, "sentinel/alerts/shop/__repository__", stored("ledger"))
    keep_value(memory, "sentinel/ledgers", stored("ledger_directory"))
    site.cursor = stored("cursor")
    (incident,) = open_incidents(memory, site.project)
    for asset in "ab":
        site.judge(asset, passed())
    site.tick()
    assert [(each.event, each.incident) for each in told] == [("resolved", incident.id)]
    assert down.events == [("opened", "a"), ("resolved", "a")]


def test_a_silence_of_the_first_release_holds(memory):
    memory.report_runless_asset_event(dg.AssetObservation(SILENCES, metadata={SILENCE: json.loads(stored("silence"))}))
    assert [(each.asset, each.by) for each in active_silences(memory)] == [("c", "ana")]
