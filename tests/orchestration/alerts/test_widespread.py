"""One event that touches many unrelated tables is one message, and hides no other fault."""

from datetime import timedelta

import pytest

import sentinel_dagster as sentinel
from sentinel_dagster.channels.wording import plain_text, title
from sentinel_dagster.orchestration.alerts.deliver import sender
from tests.orchestration.alerts.sites import Site, blank
from tests.support.incidents import failed, passed
from tests.support.receivers import PagerDutyReceiver, Receiver, Reply, SlackApi

SHOPS = [f"shop_{n:02}" for n in range(14)]


def site_of(instance, **options):
    return Site(instance, [blank(name) for name in (*SHOPS, "ledger", "users")], **options)


def quiet(site, shops, severity="HIGH"):
    for shop in shops:
        site.judge(shop, failed(severity=severity, value=30, expected=100))


def recover(site, shops):
    for shop in shops:
        site.judge(shop, passed())


def test_a_holiday_is_one_message_one_reminder_and_one_recovery_however_its_tables_trickle_in(memory):
    site = site_of(memory)
    quiet(site, SHOPS[:2], "MEDIUM")
    quiet(site, SHOPS[2:4])
    site.tick()
    for hours, shop in enumerate(SHOPS[4:], start=1):
        quiet(site, [shop])
        site.tick(hours=hours)
    recover(site, SHOPS[:3])
    for hours in (23, 25, 27, 36):
        site.tick(hours=hours)
    for hours, shop in enumerate(SHOPS[3:], start=37):
        recover(site, [shop])
        site.tick(hours=hours)
    site.tick(days=5)
    assert list(map(title, site.inbox)) == [
        "HIGH: 4 tables at once",
        "Still open, HIGH: 14 tables at once",
        "Recovered: 14 tables at once",
    ]
    opened, reminder, _ = site.inbox
    assert [entry.asset for entry in opened.entries] == [*SHOPS[2:4], *SHOPS[:2]]
    assert [entry.asset for entry in reminder.entries] == SHOPS[3:]
    assert "11 of them still fail" in plain_text(reminder)
    assert len({each.incident for each in site.inbox}) == 1


@pytest.mark.parametrize("hours", [0, 3])
@pytest.mark.parametrize(
    "fault",
    [
        failed(severity="CRITICAL", value=0, expected=100),
        failed(value=900, expected=100),
        failed("schema"),
        failed("nulls").replace(rule="rate"),
        failed(value=30, expected=100).replace(rule="min_rows"),
    ],
    ids=["empty", "spike", "schema", "nulls", "declared"],
)
def test_an_unrelated_fault_of_that_day_has_its_own_message(memory, fault, hours):
    site = site_of(memory)
    quiet(site, SHOPS)
    if hours:
        site.tick()
    site.judge("ledger", fault)
    site.tick(hours=hours)
    assert [(each.event, each.heading or each.asset) for each in site.inbox] == [
        ("opened", "14 tables at once"),
        ("opened", "ledger"),
    ]


def test_a_table_leaves_the_group_with_a_fault_of_its_own_and_tomorrows_drop_never_joins_it(memory):
    site = site_of(memory)
    quiet(site, SHOPS[:3])
    site.tick()
    site.judge(SHOPS[0], failed("schema"))
    site.tick(hours=1)
    quiet(site, ["users"])
    site.tick(hours=21)
    recover(site, SHOPS[1:3])
    site.tick(hours=22)
    assert site.inbox.events[1:3] == [("opened", SHOPS[0]), ("opened", "users")]
    assert plain_text(site.inbox[3]).startswith("Resolved: 3 tables at once\n1 reported apart and 2 recovered.")


def test_tables_that_come_one_at_a_time_are_told_until_they_are_many(memory):
    site = site_of(memory)
    for minutes, shop in enumerate(SHOPS):
        quiet(site, [shop])
        site.tick(minutes=minutes)
    assert [each.heading or each.asset for each in site.inbox] == [*SHOPS[:2], "3 tables at once"]
    recover(site, SHOPS[2:])
    site.tick(hours=1)
    assert title(site.inbox[-1]) == "Recovered: 12 of 14 tables at once"


def test_without_reminders_no_table_joins_unnamed(memory):
    site = site_of(memory, remind_after=None)
    for minutes, shops in enumerate((SHOPS[:3], SHOPS[3:4])):
        quiet(site, shops)
        site.tick(minutes=minutes)
    assert [entry.asset for each in site.inbox for entry in each.entries or [each]] == SHOPS[:4]


def test_each_service_takes_a_group_for_one_incident_also_after_an_outage(memory, monkeypatch):
    monkeypatch.setattr(sender, "sleep", lambda _: None)
    with SlackApi() as slack, PagerDutyReceiver() as pager, Receiver() as hook:
        channels = [
            sentinel.Slack(token=slack.TOKEN, channel="#alerts", api_url=slack.url),
            sentinel.PagerDuty(routing_key="a" * 32, url=pager.url),
            sentinel.Webhook(url=hook.url, selection=SHOPS[:5]),
        ]
        site = site_of(memory, channels=channels, remind_after=timedelta(days=9))
        for minutes, change in ((0, quiet), (10, recover)):
            change(site, SHOPS)
            pager.script.append(Reply(503))
            site.tick(minutes=minutes)
            site.tick(minutes=minutes + 1)
    assert slack.threads == [["Recovered: 14 tables at once. 14 recovered."] * 2]
    assert ([body["event_action"] for body in pager.received], pager.open) == (["trigger", "resolve"], {})
    assert [body["event"] for body in hook.received] == ["opened", "resolved"]
    assert [finding["asset"] for finding in hook.received[0]["findings"]] == SHOPS[:5]
