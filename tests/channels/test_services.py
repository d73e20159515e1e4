"""Slack, Teams, PagerDuty, Webhook and Apprise, against loopback servers that keep each service's rules."""

import html
import json
import re
import time
from email.utils import formatdate

import dagster as dg
import pytest
from hypothesis import given
from hypothesis import strategies as st

from sentinel_dagster import Apprise, PagerDuty, Slack, Teams, Webhook
from sentinel_dagster.channels.errors import Refused, RetryLater
from tests.channels.samples import AWKWARD, COMMAND, PREDICATE, QUERY, UI, anomaly, flood, notification, sliced
from tests.support.machine import free_port
from tests.support.receivers import (
    SECRET,
    PagerDutyReceiver,
    Receiver,
    Reply,
    SlackReceiver,
    TeamsReceiver,
    objects_in,
)

KEY = "k" * 32
SERVICES = {
    "slack": (SlackReceiver, lambda url: Slack(url=url)),
    "teams": (TeamsReceiver, lambda url: Teams(url=url)),
    "pagerduty": (PagerDutyReceiver, lambda url: PagerDuty(routing_key=KEY, url=url)),
    "webhook": (Receiver, lambda url: Webhook(url=url)),
}


@pytest.fixture(params=SERVICES)
def service(request):
    server, channel = SERVICES[request.param]
    with server() as receiver:
        yield receiver, channel(receiver.url)


def sent(name, message):
    server, channel = SERVICES[name]
    with server() as receiver:
        channel(receiver.url).send(message)
    return receiver.received[0]


@pytest.mark.parametrize("event", ["opened", "updated", "reminder", "resolved", "digest", "test", "summary"])
def test_every_kind_of_message_is_accepted_full_or_bare(service, event):
    receiver, channel = service
    full = notification(event=event, entries=[notification()])
    channel.send(full)
    channel.send(type(full)(id="1", event=event, incident="1", asset="", severity="LOW", at=full.at))

    unsent = isinstance(channel, PagerDuty) and event in ("reminder", "summary")
    assert len(receiver.received) == len(receiver.attempts) >= (0 if unsent else 2)


@pytest.mark.parametrize("text", ["x", "&" * 700, "😀" * 700], ids=["short", "escaped", "wide"])
@pytest.mark.parametrize("name", ["slack", "teams", "pagerduty"])
def test_500_assets_and_200_findings_fit_and_say_what_was_left_out(name, text):
    body = json.dumps(sent(name, flood(text)), ensure_ascii=False)

    findings, _queries, symptoms, at_risk = (int(n) for n in re.findall(r"… and (\d{3}) more, not shown", body))
    assert 199 - findings == 200 - symptoms == 500 - at_risk > 0
    assert "500 assets at risk" in body or (name, text[0]) == ("pagerduty", "😀")


def test_any_text_is_accepted(service):
    receiver, channel = service

    @given(st.text(st.characters(), max_size=50))
    def check(text):
        channel.send(notification(asset=text, findings=[anomaly(text)], notes=[text], owners=[text]))

    check()
    assert receiver.received == receiver.attempts != []


def test_slack_gets_users_text_escaped_and_verbatim():
    body = sent("slack", notification(asset=AWKWARD, findings=[anomaly(AWKWARD)] * 2, notes=[AWKWARD]))
    texts = [each for each in objects_in(body) if isinstance(each.get("text"), str)]

    assert all(control.startswith(UI) for each in texts for control in re.findall("<([^>]*)", each["text"]))
    assert all(each["verbatim"] for each in texts if each.get("type") == "mrkdwn")
    assert body["mrkdwn"] is False
    assert re.sub("[\r\n\u2028]+", " ", AWKWARD) in html.unescape(body["blocks"][1]["text"]["text"])


@pytest.mark.parametrize(("column", "kind"), [("dep_time", "mrkdwn"), ("_at_", "plain_text"), ("a *b*", "plain_text")])
def test_slack_gives_up_a_link_rather_than_format_a_name(column, kind):
    text = sent("slack", notification(findings=[anomaly(), anomaly(f"{column} is null.")]))["blocks"][3]["text"]

    assert text["type"] == kind
    assert (f"<{UI}/bronze/flights?view=checks&amp;x=1|nulls" in text["text"]) == (kind == "mrkdwn")


def test_teams_gets_users_text_only_where_no_markdown_is_read():
    body = sent("teams", notification(asset=AWKWARD, findings=[anomaly(AWKWARD)]))
    holders = [each for each in objects_in(body) if "[x](http://y)" in each.get("text", "")]

    assert {each["type"] for each in holders} == {"TextRun"}
    assert not any("\n" in each["text"] for each in holders)


def test_pagerduty_holds_one_alert_for_an_incident_until_it_is_resolved():
    with PagerDutyReceiver() as receiver:
        channel = PagerDuty(routing_key=KEY, url=receiver.url)
        channel.send(notification(asset=AWKWARD))
        channel.send(notification(event="updated", severity="CRITICAL"))
        channel.send(notification(event="test", incident="test"))
        assert {key: alert["severity"] for key, alert in receiver.open.items()} == {(KEY, "7f3a"): "critical"}
        channel.send(notification(event="resolved", ending="recovered"))

    assert receiver.open == {}
    assert "\n" not in receiver.received[0]["payload"]["summary"]


def test_pagerduty_keeps_a_refused_routing_key_out_of_the_error():
    with PagerDutyReceiver() as receiver, pytest.raises(Refused, match=r"400: Invalid routing key \*\*\*"):
        PagerDuty(routing_key="too-short", url=receiver.url).send(notification())


def test_the_webhook_keeps_its_first_version(request):
    stored = json.loads((request.config.rootpath / "tests/fixtures/webhook_v1.json").read_text())

    def as_stored(new, old):
        if isinstance(old, dict):
            return {name: as_stored(new[name], old[name]) for name in old}
        return [as_stored(*pair) for pair in zip(new, old, strict=True)] if isinstance(old, list) else new

    assert as_stored(sent("webhook", notification()), stored) == stored, "fields may only be added"


def test_every_service_gets_the_query_and_the_command_whole(service):
    receiver, channel = service
    channel.send(sliced())
    texts = [v for each in objects_in(receiver.received[0]) for v in each.values() if isinstance(v, str | list)]
    said = html.unescape("\n".join(str(line) for each in texts for line in ([each] if isinstance(each, str) else each)))

    assert QUERY in said
    assert COMMAND in said


def test_the_webhook_gets_the_slice_as_fields():
    (finding,) = sent("webhook", sliced())["findings"]

    assert (finding["where"], finding["predicate"], finding["query"]) == ({"shop": "<o'neil>"}, PREDICATE, QUERY)


def test_the_webhook_gets_whole_lists_exact_text_and_strict_json():
    body = sent("webhook", flood().model_copy(update={"symptoms": (anomaly(AWKWARD, high=float("inf")),) * 1003}))

    assert (len(body["findings"]), len(body["at_risk"]), body["left_out"]["at_risk"]) == (200, 500, 0)
    assert (len(body["symptoms"]), body["left_out"]["symptoms"]) == (1000, 3)
    assert (body["symptoms"][0]["message"], body["symptoms"][0]["high"]) == (AWKWARD, None)


def test_secrets_are_read_when_a_message_is_sent(monkeypatch):
    channel = Webhook(url=dg.EnvVar("HOOK"), headers={"Authorization": dg.EnvVar("TOKEN")})
    with pytest.raises(Refused, match="environment variable HOOK is not set"):
        channel.send(notification())

    with Receiver() as receiver:
        monkeypatch.setenv("HOOK", receiver.url + "\n")
        monkeypatch.setenv("TOKEN", "Bearer abc")
        channel.send(notification())

    assert receiver.headers[0]["Authorization"] == "Bearer abc"
    assert receiver.headers[0]["Idempotency-Key"] == "7f3a-opened"


@pytest.mark.parametrize(
    ("reply", "wait"),
    [
        (Reply(429, headers={"Retry-After": "30"}), 30),
        (Reply(429, headers={"Retry-After": "99999999"}), 3600),
        (Reply(429, headers={"Retry-After": "soon"}), None),
        (Reply(503), None),
    ],
)
def test_a_busy_service_is_not_asked_again_at_once_and_its_wait_is_passed_on(service, reply, wait):
    receiver, channel = service
    receiver.script.append(reply)
    with pytest.raises(RetryLater) as caught:
        channel.send(notification())

    assert (caught.value.retry_after, len(receiver.attempts)) == (wait, 1)


def test_retry_after_may_be_a_date():
    busy = Reply(503, headers={"Retry-After": formatdate(time.time() + 600, usegmt=True)})
    with Receiver(fault=lambda _: busy) as receiver, pytest.raises(RetryLater) as caught:
        Webhook(url=receiver.url).send(notification())

    assert 500 < caught.value.retry_after <= 600


@pytest.mark.parametrize("status", [302, 400, 403, 404, 410])
def test_a_refusal_gives_the_services_reason_but_not_the_url(status):
    reply = Reply(status, f"no_service at /hooks/{SECRET}, token {SECRET}", {"Location": "/moved"})
    with SlackReceiver(fault=lambda _: reply) as receiver, pytest.raises(Refused) as caught:
        Slack(url=receiver.url).send(notification())

    assert f"127.0.0.1 answered {status}: no_service" in str(caught.value)
    assert SECRET not in str(caught.value)


def test_a_service_that_is_down_is_retried_and_its_url_stays_secret():
    with pytest.raises(RetryLater, match=r"^could not reach 127.0.0.1 \(ConnectionError\)$") as caught:
        Teams(url=f"http://127.0.0.1:{free_port()}/{SECRET}").send(notification())

    assert caught.value.__suppress_context__


@pytest.mark.parametrize("url", [SECRET, f"http://[{SECRET}", f"http://127.0.0.1:{SECRET}/"])
def test_a_malformed_url_in_the_environment_is_refused_without_quoting_it(monkeypatch, url):
    monkeypatch.setenv("HOOK", url)
    with pytest.raises(Refused, match="URL") as caught:
        Slack(url=dg.EnvVar("HOOK")).send(notification())

    assert SECRET not in str(caught.value)


def test_apprise_delivers_text_that_mentions_nobody_and_reports_a_failure():
    with Receiver() as receiver:
        channel = Apprise(url=receiver.url.replace("http:", "json:"))
        channel.send(notification(findings=[anomaly(AWKWARD)]))
        receiver.script.append(Reply(500))
        with pytest.raises(RetryLater, match="could not deliver to JSON"):
            channel.send(notification())

    (body,) = receiver.received
    assert (body["title"], body["type"]) == ("HIGH: bronze/flights, 2013-02-08 (nulls)", "failure")
    assert "ana@example.com" in body["message"]
    assert not re.search("<!channel|<script|@everyone", body["message"])


def test_apprise_gives_code_unchanged_and_whole_or_not_at_all(monkeypatch):
    with Receiver() as receiver:
        for room in range(400, 700, 20):
            monkeypatch.setattr("apprise.plugins.custom_json.NotifyJSON.body_maxlen", room)
            Apprise(url=receiver.url.replace("http:", "json:")).send(sliced())

    code = {tuple(re.findall("(?:SELECT|sentinel accept).*", each["message"])) for each in receiver.received}
    assert code == {(), (COMMAND,)}


def test_apprise_refuses_a_url_that_it_does_not_know():
    with pytest.raises(Refused, match=r"^the URL is not one valid Apprise URL$"):
        Apprise(url=f"nonesuch://{SECRET}").send(notification())
