"""At least once, for each channel, across ticks."""

import threading
from datetime import timedelta

import dagster as dg
import pytest

import sentinel_dagster as sentinel
from sentinel_dagster.channels import delivery
from sentinel_dagster.orchestration.alerts.deliver import dispatch, sender
from sentinel_dagster.orchestration.store.reserved import INCIDENTS
from tests.orchestration.alerts.sites import Inbox, Site, blank
from tests.support.incidents import failed, passed
from tests.support.receivers import PagerDutyReceiver, Receiver, Reply, SlackReceiver, TeamsReceiver


def failing(instance, *channels, assets="a"):
    site = Site(instance, [blank(name) for name in assets], channels=channels)
    for name in assets:
        site.judge(name, failed())
    return site


def test_a_429_is_sent_once_after_its_retry_after(memory):
    with SlackReceiver() as slack:
        slack.script.append(Reply(429, headers={"Retry-After": "30"}))
        site = failing(memory, sentinel.Slack(url=slack.url))
        site.tick()
        site.judge("a", failed())
        site.tick(seconds=20)
        assert len(slack.attempts) == 1
        site.tick(seconds=31)
        site.tick(seconds=60)
    assert (len(slack.attempts), len(slack.received)) == (2, 1)


def test_while_teams_is_down_slack_is_not_told_twice(any_instance):
    with SlackReceiver() as slack, TeamsReceiver(fault=lambda _: Reply(503)) as teams:
        site = failing(any_instance, sentinel.Teams(url=teams.url), sentinel.Slack(url=slack.url))
        said = [site.tick(minutes=minutes) for minutes in range(3)]
        teams.fault = None
        assert "failed" not in site.tick(minutes=4)
    assert "failed, and will be tried again" in said[-1]
    assert (len(slack.attempts), len(teams.attempts), len(teams.received)) == (1, 4, 1)


def test_a_channel_that_is_down_is_tried_ever_less_often_and_then_gets_everything(memory):
    with Receiver(fault=lambda _: Reply(500)) as receiver:
        site = failing(memory, sentinel.Webhook(url=receiver.url), assets="abcdefgh")
        for seconds in range(0, 200, 5):
            site.tick(seconds=seconds)
        assert len(receiver.attempts) <= 5 * 9
        receiver.fault = None
        site.tick(hours=1)
    assert sorted(body["asset"] for body in receiver.received) == list("abcdefgh")


def test_messages_that_always_fail_hold_up_no_other(memory):
    with Receiver(fault=lambda body: body["asset"] != "z" and Reply(500)) as receiver:
        site = failing(memory, sentinel.Webhook(url=receiver.url), assets="abcdefz")
        site.tick()
        site.tick()
    assert [body["asset"] for body in receiver.received] == ["z"]


def test_an_incident_that_came_and_went_during_an_outage_is_triggered_and_then_resolved(memory):
    with PagerDutyReceiver(fault=lambda _: Reply(503)) as pager:
        site = failing(memory, sentinel.PagerDuty(routing_key="a" * 32, url=pager.url, min_severity="HIGH"))
        site.tick()
        site.judge("a", passed())
        site.tick()
        pager.fault = None
        site.tick(minutes=1)
    assert [body["event_action"] for body in pager.received] == ["trigger", "resolve"]
    assert len({body["dedup_key"] for body in pager.attempts}) == 1


def test_a_refusal_shows_blocks_nobody_and_is_made_good_at_the_next_reminder(memory):
    other = Inbox()
    with Receiver(fault=lambda _: Reply(404, "no_service")) as receiver:
        site = failing(memory, sentinel.Webhook(url=receiver.url, name="ops"), other)
        said = [site.tick(minutes=minutes) for minutes in (0, 1, 30)]
        assert (len(receiver.attempts), len(other)) == (1, 1)
        shown = memory.fetch_observations(INCIDENTS, limit=1).records[0].asset_observation
        receiver.fault = None
        site.tick(hours=25)
    trouble = shown.metadata["channels in trouble"].value
    assert all("ops refused a delivery" in each and "404" in each for each in [*said, trouble])
    assert "s3cr3t" not in repr((said, shown, site.cursor))
    assert [body["event"] for body in receiver.received] == ["opened"]


def test_a_channel_that_hangs_is_left_behind_and_delays_no_other(memory):
    other, unblock = Inbox(), threading.Event()

    class Stuck:
        timeout = 0.2

        def send(self, notification):
            unblock.wait()

    said = failing(memory, Stuck(), other).tick()
    unblock.set()
    assert "no answer within" in said
    assert len(other) == 1


def test_a_channel_that_always_hangs_keeps_few_threads_and_hears_once_it_recovers(memory, monkeypatch):
    class Stuck(Inbox):
        def send(self, notification):
            unblock.wait()
            super().send(notification)

    def hanging():
        return [thread for thread in threading.enumerate() if thread not in before]

    monkeypatch.setattr(delivery, "MAX_ABANDONED", 3)
    unblock, before = threading.Event(), set(threading.enumerate())
    stuck = Stuck(timeout=0.05, name="always stuck")
    site = failing(memory, stuck)
    said = [site.tick(minutes=10 * n) for n in range(8)]
    threads = [thread for thread in hanging() if thread.name == "sentinel-delivery"]
    unblock.set()
    for thread in threads:
        thread.join(1)
    assert len(threads) <= 3 + 1, "the log's thread may be just ending"
    assert "3 earlier calls still hang" in said[-1]
    assert len(stuck) == 3
    site.tick(hours=2)
    assert len(stuck) == 4


def test_what_does_not_fit_into_a_tick_goes_with_the_next(memory, monkeypatch):
    class Slow(Inbox):
        def send(self, notification):
            super().send(notification)
            clock[0] += 15

    clock, slow = [0], Slow()
    monkeypatch.setattr(sender, "monotonic", lambda: clock[0])
    monkeypatch.setattr(sender, "sleep", lambda _: None)
    site = failing(memory, slow, assets="abc")
    site.tick()
    assert len(slow) == 2
    site.tick()
    assert len(slow) == 3


def test_after_a_week_an_ended_incident_is_given_up_aloud(memory, capfd, monkeypatch):
    monkeypatch.setattr(dispatch, "MIN_TRIES", 2)
    with Receiver(fault=lambda _: Reply(500)) as receiver:
        site = failing(memory, sentinel.Webhook(url=receiver.url, name="ops"))
        site.judge("a", passed())
        for days in (0, 8, 9):
            site.tick(days=days)
    assert len(receiver.attempts) == 2
    assert "Gave up telling ops of a" in capfd.readouterr().err


class Book(list):
    """A recorder of a user's own."""

    down = False

    def record(self, judgements):
        if self.down:
            raise ConnectionError
        self.extend((each.asset, each.findings[0].check, each.findings[0].status) for each in judgements)


def test_a_recorder_gets_every_judgement_once_whatever_the_incidents_and_silences(any_instance):
    book = Book()
    site = Site(any_instance, [blank("a")], channels=[book])
    sentinel.silence(any_instance, "a", until=timedelta(days=1), reason="known")
    for finding in (failed(severity="LOW"), failed(), failed(), passed()):
        site.judge("a", finding)
        site.judge("elsewhere", finding)
        site.tick()
    site.tick(hours=1)
    assert [status for _, _, status in book] == ["fail", "fail", "fail", "pass"]


@pytest.mark.parametrize("days", [0, 3])
def test_a_recorder_that_was_down_catches_up_on_other_tools_checks_too(memory, days):
    book = Book()
    book.down = True
    check = dg.asset_check(asset="a", name="unique_id")(lambda: dg.AssetCheckResult(passed=False))
    site = Site(memory, [blank("a"), blank("b")], checks=[check], selection="b", channels=[book])
    site.judge("b", failed())
    site.run("a")
    site.tick()
    site.tick(days=days)
    book.down = False
    site.tick(days=days, minutes=1)
    site.tick(days=days, minutes=10)
    assert sorted(book) == [("a", "unique_id", "fail"), ("b", "volume", "fail")]
