"""Silences, and the jobs for the UI."""

from datetime import UTC, date, datetime, timedelta

import dagster as dg
import pytest

import sentinel_dagster as sentinel
from sentinel_dagster.orchestration.store.silences import active_silences, lift
from tests.orchestration.alerts.sites import QUIET, Site, blank
from tests.support.incidents import failed, passed
from tests.support.receivers import Receiver, Reply


@dg.io_manager(config_schema={"needed": str})
def unusable_manager(_):
    raise AssertionError("our jobs must not start the user's resources")


def launch(site, job, **config):
    run_config = {**QUIET, "ops": {"sentinel_silence_asset": {"config": config}}} if config else QUIET
    return site.defs.resolve_job_def(job).execute_in_process(run_config, site.instance, raise_on_error=False)


def test_a_silence_mutes_until_it_expires_and_then_only_what_still_fails_is_told(any_instance):
    site = Site(any_instance, [blank("lasting"), blank("passing"), blank("loud")])
    for asset in ("lasting", "passing"):
        sentinel.silence(any_instance, asset, until=timedelta(hours=2), reason="migration")
    for asset in ("lasting", "passing", "loud"):
        site.judge(asset, failed())
    site.tick()
    site.judge("passing", passed())
    site.tick(minutes=119)
    assert site.inbox.events == [("opened", "loud")]
    site.tick(minutes=121)
    assert site.inbox.events[1:] == [("opened", "lasting")]


def test_a_silence_can_be_lifted(memory):
    site = Site(memory, [blank("a")])
    sentinel.silence(memory, dg.AssetKey("a"), until=date(2999, 1, 1), reason="known", by="ana")
    assert [(each.by, each.until) for each in active_silences(memory)] == [("ana", datetime(2999, 1, 1, tzinfo=UTC))]
    site.judge("a", failed())
    site.tick()
    lift(memory, "a")
    site.tick()
    assert (len(site.inbox), active_silences(memory)) == (1, [])


@pytest.mark.parametrize(("until", "cause"), [(datetime(2020, 1, 1), "in the past"), (24, "takes a datetime")])
def test_a_silence_that_would_mute_nothing_is_refused(memory, until, cause):
    with pytest.raises((ValueError, TypeError), match=cause):
        sentinel.silence(memory, "a", until=until, reason="")


def test_a_silence_on_a_misspelt_asset_warns(memory):
    memory.report_runless_asset_event(dg.AssetMaterialization("orders"))
    with pytest.warns(UserWarning, match="Did you mean 'orders'"):
        sentinel.silence(memory, "ordres", until=timedelta(hours=1))


def test_the_ui_silences_through_a_job_that_needs_none_of_the_users_resources(memory):
    site = Site(memory, [blank("orders")], resources={"io_manager": unusable_manager})
    misspelt = launch(site, "sentinel_silence", asset="ordres", reason="known")
    assert "Did you mean 'orders'" in misspelt.failure_data_for_node("sentinel_silence_asset").error.cause.message
    assert launch(site, "sentinel_silence", asset="orders", reason="known", hours=2).success
    site.judge("orders", failed())
    site.tick()
    assert site.inbox == []
    assert launch(site, "sentinel_silence", asset="orders", reason="fixed", hours=0).success
    site.tick()
    assert len(site.inbox) == 1


def test_the_test_alert_goes_through_every_channel_and_the_job_names_those_that_fail(memory):
    with Receiver() as good, Receiver(fault=lambda _: Reply(403)) as bad:
        channels = [sentinel.Webhook(url=bad.url, name="bad"), sentinel.Webhook(url=good.url, min_severity="CRITICAL")]
        site = Site(memory, [blank("a")], channels=channels)
        first = launch(site, "sentinel_test_alert")
        bad.fault = None
        assert launch(site, "sentinel_test_alert").success
    assert "bad: " in first.failure_data_for_node("sentinel_send_test_alert").error.message
    assert [body["event"] for body in good.received] == ["test", "test"]


def test_the_reserved_assets_are_no_part_of_the_users_graph(memory):
    site = Site(memory, [blank("a")])
    assert [spec.key for spec in site.defs.resolve_all_asset_specs()] == [dg.AssetKey("a")]
    everything = dg.Definitions(jobs=[dg.define_asset_job("everything", 'key:"*"')])
    assert dg.Definitions.merge(site.defs, everything).resolve_job_def("everything")
