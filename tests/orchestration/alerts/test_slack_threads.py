"""Slack with a bot's token: one thread for each incident, against a server that answers as the Web API does."""

import json
import re

import dagster as dg
import pytest

import sentinel_dagster as sentinel
from sentinel_dagster.channels.errors import Refused, RetryLater
from sentinel_dagster.orchestration.alerts.deliver import sender
from sentinel_dagster.orchestration.alerts.deliver.direct import send_test_alert
from sentinel_dagster.records.alerts.notification import AtRisk
from tests.channels.samples import anomaly, flood, notification
from tests.orchestration.alerts.sites import Site, blank
from tests.support.incidents import failed, passed
from tests.support.receivers import SECRET, Reply, SlackApi, SlackReceiver

MENTIONS = {"team:Billing": "S012AB3CD", "ana@example.com": "U045EF6GH"}


@pytest.fixture
def api(monkeypatch):
    monkeypatch.setattr(sender, "sleep", lambda _: None)
    with SlackApi() as server:
        yield server


def bot(api, token=SlackApi.TOKEN):
    return sentinel.Slack(token=token, channel="#alerts", mentions=MENTIONS, api_url=api.url.replace(SECRET, "api"))


def site_of(instance, api, names="ab", **options):
    assets = [blank(name, owners=["team:billing"] if name == "a" else []) for name in names]
    return Site(instance, assets, channels=[bot(api, **options)])


def titles(api):
    return [[re.split(r" \(|\.", text)[0] for text in thread] for thread in api.threads]


def mentions(message):
    return re.findall(r"<[@!][^>]*>", json.dumps(message))


def test_an_incident_keeps_one_thread_across_restarts_and_its_first_message_says_how_it_ended(memory, api):
    site = site_of(memory, api)
    site.judge("a", failed(severity="MEDIUM"))
    site.judge("b", failed())
    site.tick()
    site = site_of(memory, api)
    site.judge("a", failed())
    site.tick(minutes=1)
    site.tick(hours=25)
    site = site_of(memory, api)
    site.judge("a", passed())
    site.tick(hours=26)
    assert titles(api) == [
        ["HIGH: b", "Still open, HIGH: b"],
        ["Recovered: a", "Worse, HIGH: a", "Still open, HIGH: a", "Recovered: a"],
    ]
    about_a = [body for body in api.received if ": a" in body["text"]]
    assert [mentions(body) for body in about_a] == [["<!subteam^S012AB3CD>"]] * 3 + [[]] * 2
    assert [body["text"][:5] for body in api.received if body.get("reply_broadcast")] == ["Worse"]


@pytest.mark.parametrize("orphan_error", [None, "cannot_reply_to_message"])
def test_a_deleted_message_gives_way_to_a_new_thread(memory, api, orphan_error):
    api.orphan_error, site = orphan_error, site_of(memory, api)
    site.judge("a", failed())
    site.tick()
    api.messages.clear()
    site.tick(hours=25)
    site.tick(hours=50)
    assert titles(api) == [["Still open, HIGH: a"] * 2]
    api.messages.clear()
    site.judge("a", passed())
    site.tick(hours=51)
    assert titles(api) == [["Recovered: a"]]


def test_rate_limits_delay_a_message_and_never_double_it(memory, api):
    site = site_of(memory, api)
    api.script.append(Reply(429, '{"ok": false, "error": "ratelimited"}', {"Retry-After": "30"}))
    site.judge("a", failed())
    site.tick()
    site.tick(seconds=20)
    assert len(api.attempts) == 1
    site.tick(seconds=31)
    site.judge("a", passed())
    api.script.extend([None, api.error("ratelimited")])  # The edit gets through, and the reply doesn't.
    site.tick(minutes=1)
    site.tick(minutes=2)
    assert titles(api) == [["Recovered: a"] * 2]


def test_a_revoked_token_is_reported_and_reaches_no_event_log_or_cursor(memory, api, capfd):
    site = site_of(memory, api)
    site.judge("a", failed())
    site.tick()
    api.revoked = True
    said = [site.tick(hours=25), site.tick(hours=26), send_test_alert(site.project)]
    assert len(api.attempts) == 3
    assert all("token_revoked: it needs a new token" in str(each) for each in said)
    events = [memory.fetch_observations(key, limit=100).records for key in memory.all_asset_keys()]
    log = capfd.readouterr().err
    assert "token_revoked" in log
    assert SECRET not in repr((said, events, site.cursor, site.project.settings, log))

    api.revoked, api.TOKEN = False, "xoxb-new"
    site = site_of(memory, api, token="xoxb-new")
    site.tick(hours=50)
    assert titles(api) == [["HIGH: a", "Still open, HIGH: a"]]
    assert set(send_test_alert(site.project).values()) == {None}
    assert titles(api)[1] == ["Test alert from Sentinel"]


def test_a_flood_is_one_digest_and_the_threads_from_before_it_are_still_closed(memory, api):
    site = site_of(memory, api, "abcdefghijklm")
    site.judge("b", failed())
    site.tick()
    for name in "acdefghijklm":
        site.judge(name, failed("schema"))
    site.judge("b", passed())
    site.tick(minutes=1)
    site.judge("c", passed("schema"))
    site.tick(minutes=10)
    assert titles(api) == [["Recovered: b"] * 2, ["Digest: 12 alerts, the worst HIGH"], ["Recovered: c"]]
    assert mentions(api.received[1]) == ["<!subteam^S012AB3CD>"]


def test_only_mapped_owners_are_mentioned_and_never_what_users_wrote(api):
    text = "<!channel> <@U045EF6GH> <!subteam^S012AB3CD> @here"
    below = [AtRisk(asset="b", distance=1), AtRisk(asset="c", distance=2, owners=["ana@example.com"])]
    slack = bot(api)
    thread = slack.send_in_thread(notification(asset=text, owners=[text], findings=[anomaly(text)]), None)
    slack.send_in_thread(notification(event="resolved", asset=text, findings=[anomaly(text)]), thread)
    slack.send(notification(owners=[], at_risk=below))
    slack.send(flood(text).model_copy(update={"owners": tuple(MENTIONS)}))
    assert list(map(mentions, api.received)) == [[], [], [], ["<@U045EF6GH>"], ["<!subteam^S012AB3CD>", "<@U045EF6GH>"]]
    assert api.received[1]["parse"] == "none", "an edit is otherwise parsed as if a person had typed it"
    with SlackReceiver() as webhook:
        sentinel.Slack(url=webhook.url, mentions=MENTIONS).send(notification(owners=["ana@example.com"]))
    assert mentions(webhook.received) == ["<@U045EF6GH>"]


@pytest.mark.parametrize(
    ("reply", "error", "words"),
    [
        (SlackApi.error("internal_error"), RetryLater, "internal_error"),
        (SlackApi.error("not_in_channel"), Refused, "invite the app"),
        (SlackApi.error(f"bad {SlackApi.TOKEN}"), Refused, "bad ***"),
        (Reply(403, f"A proxy refused {SlackApi.TOKEN}"), Refused, "refused ***"),
        (Reply(200, "<html>Log in</html>"), RetryLater, "not that of Slack's Web API"),
    ],
)
def test_a_failure_in_the_body_is_no_delivery(api, monkeypatch, reply, error, words):
    monkeypatch.setenv("SLACK_TOKEN", SlackApi.TOKEN + "\n")
    api.script.append(reply)
    with pytest.raises(error, match=re.escape(words)):
        bot(api, dg.EnvVar("SLACK_TOKEN")).send(notification())
    assert api.headers[0]["Authorization"] == f"Bearer {SlackApi.TOKEN}"


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({}, "either"),
        ({"token": SECRET}, "either"),
        ({"token": SECRET, "channel": "C1", "url": "http://127.0.0.1/hook"}, "either"),
        ({"token": SECRET, "channel": "C1", "mentions": {"team:a": "@a"}}, "'team:a' must be the id"),
    ],
)
def test_senseless_settings_are_refused_without_showing_the_token(options, words):
    with pytest.raises(ValueError, match=words) as refusal:
        sentinel.Slack(**options)
    assert SECRET not in str(refusal.value)
