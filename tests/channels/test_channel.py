"""Options, identity, secrets and the deadline that every channel shares."""

import subprocess
import sys
import threading
from dataclasses import dataclass

import dagster as dg
import pytest

from sentinel_dagster import Apprise, DeltaLog, Email, PagerDuty, Slack, Teams, Webhook
from sentinel_dagster.channels.channel import routes
from sentinel_dagster.channels.delivery import send
from sentinel_dagster.channels.errors import RetryLater
from tests.channels.samples import notification
from tests.support.receivers import SECRET, Receiver

URL = f"http://127.0.0.1/{SECRET}"


@dataclass
class Own:
    send: object
    timeout: float = 5
    min_severity: str = "low"


def ids(*channels):
    return [route.id for route in routes(channels)]


def test_no_repr_or_id_shows_a_secret():
    channels = [
        Slack(url=URL),
        Teams(url=URL),
        Webhook(url=URL, headers={"Authorization": SECRET}),
        PagerDuty(routing_key=SECRET, url=URL),
        Email(host="127.0.0.1", sender="a@example.com", to="b@example.com", username="a", password=SECRET),
        DeltaLog(uri="anomalies", storage_options={"key": SECRET}),
        Apprise(url=f"json://127.0.0.1/{SECRET}"),
    ]

    assert SECRET not in repr(routes(channels)) + "".join(map(str, channels))


def test_settings_from_the_environment_can_be_printed():
    channel = Email(host=dg.EnvVar("SMTP"), sender=dg.EnvVar("FROM"), to=dg.EnvVar("TO"))

    assert "SMTP" in repr(channel)
    assert ids(channel)[0].startswith("Email-")


def test_an_id_survives_reordering_a_new_filter_and_a_rotated_secret(monkeypatch):
    first, second = Slack(url=dg.EnvVar("A")), Slack(url=dg.EnvVar("B"))
    before = ids(first, second)
    monkeypatch.setenv("A", URL)

    assert ids(second, Slack(url=dg.EnvVar("A"), min_severity="high", owners="team:x")) == before[::-1]
    assert ids(first, first, Slack(url=URL, name="ops")) == [before[0], f"{before[0]}-2", "ops"]


def test_a_users_own_channel_needs_only_send_and_may_have_options():
    got = []
    (route,) = routes([Own(got.append)])
    send(route, notification())

    assert (route.id, route.min_severity, route.timeout, got) == ("Own", "LOW", 5, [notification()])


@pytest.mark.parametrize(
    ("make", "error"),
    [
        (lambda: routes([URL]), "needs a send"),
        (lambda: routes([Slack]), "is a class"),
        (lambda: Slack(url=SECRET), "must start with https://"),
        (lambda: Slack(url=1), "expected text or a dg.EnvVar"),
        (lambda: Slack(url=URL, min_severty="HIGH"), "Did you mean 'min_severity'"),
        (lambda: Slack(url=URL, timeout=90), "less than or equal to 30"),
        (lambda: Email(host="h", sender="a@b", to="ana"), "'ana' is not an email address"),
        (lambda: Email(host="h", sender="a@b", to="a@b", password=SECRET), "go together"),
    ],
)
def test_a_mistake_fails_when_definitions_load(make, error):
    with pytest.raises((TypeError, ValueError), match=error) as caught:
        make()

    assert SECRET not in str(caught.value)


def test_an_async_channel_is_awaited():
    got = []

    async def deliver(message):
        got.append(message.id)

    send(routes([Own(deliver)])[0], notification())
    assert got == ["7f3a-opened"]


def test_a_missing_extra_is_named(monkeypatch):
    monkeypatch.setitem(sys.modules, "apprise", None)
    with pytest.raises(ImportError, match=r"sentinel-dagster\[apprise\]"):
        Apprise(url="json://127.0.0.1")


def test_any_error_of_a_users_channel_is_retried_and_loses_its_url():
    def fail(_):
        raise SystemExit(f"404 for url: {URL}")

    with pytest.raises(RetryLater, match=r"^SystemExit: 404 for url: \*\*\*$"):
        send(routes([Own(fail)])[0], notification())


def test_a_channel_or_a_server_that_hangs_is_left_behind():
    release = threading.Event()
    with Receiver(fault=lambda _: release.wait(30) and None) as receiver:
        for route in routes([Own(lambda _: release.wait(30), timeout=0.1), Webhook(url=receiver.url, timeout=0.1)]):
            with pytest.raises(RetryLater, match=r"no answer within 0.1 s|Timeout"):
                send(route, notification())
        release.set()


def test_constructing_channels_imports_no_client():
    program = """
import sys, sentinel_dagster as s
url = "http://127.0.0.1"
s.Slack(url=url), s.Teams(url=url), s.Webhook(url=url), s.PagerDuty(routing_key="k"), s.Apprise(url=url)
s.Email(host="h", sender="a@b", to="a@b"), s.DeltaLog(uri="x")
print(*{"requests", "smtplib", "apprise", "deltalake", "pyarrow", "numpy", "dagster"} & set(sys.modules))
"""
    assert subprocess.check_output([sys.executable, "-c", program], text=True).strip() == ""
