"""Reruns, backfills and batches that can't be judged, on a real instance."""

import time

import dagster as dg
import pandas as pd
import pytest

import sentinel_dagster as sentinel
from tests.orchestration.alerts.sites import Site, blank
from tests.support.incidents import failed, passed
from tests.support.receivers import PagerDutyReceiver, smtp_server

DAILY = dg.DailyPartitionsDefinition("2024-01-01")


def finished_run(instance, **fields):
    return instance.add_run(dg.DagsterRun("job", status=dg.DagsterRunStatus.SUCCESS, **fields)).run_id


def test_a_repeated_key_around_a_batch_that_cannot_be_judged_is_one_incident(memory):
    batches = [[1, 1], [], [1, 1]]
    orders = dg.asset(name="orders")(lambda: pd.DataFrame({"id": batches.pop(0)}, dtype="int64"))
    site = Site(memory, [orders], policy={"key": "id", "allow_empty": True})
    for _ in range(3):
        site.run()
        said = site.tick()
    assert (site.inbox.events, said) == ([("opened", "orders")], "1 open incident: orders (HIGH).")


@pytest.mark.parametrize("tags", [{"dagster/backfill": "abc"}, {}], ids=["a backfill", "runs by hand"])
def test_a_bad_partition_of_a_backfill_stays_open_until_it_is_rerun(memory, tags):
    site = Site(memory, [blank("a", partitions_def=DAILY)])

    def run(day, finding, **fields):
        site.judge("a", finding, partition=f"2024-01-0{day}", run_id=finished_run(memory, **fields))

    for day, finding in enumerate([passed(), failed(), passed(), passed()], start=1):
        run(day, finding, tags=tags)
        if tags:
            site.tick()
    site.tick()
    assert site.inbox.events == [("opened", "a")]
    run(2, passed())
    site.tick()
    assert (site.inbox[-1].ending, site.inbox[-1].partitions) == ("recovered", ())


def test_a_re_execution_hours_later_joins_the_incident_of_its_first_run(memory):
    site, first = Site(memory, [blank("a"), blank("b", deps=["a"])]), finished_run(memory)
    site.judge("a", failed(), run_id=first, at=time.time() - 9 * 3600)
    site.tick()
    site.judge("b", failed(), run_id=finished_run(memory, root_run_id=first, parent_run_id=first))
    assert site.tick() == "1 open incident: a (HIGH)."


def test_rerunning_a_partition_that_the_recovery_named_opens_no_second_incident(memory):
    site = Site(memory, [blank("a", partitions_def=DAILY)])
    for day, finding in [(1, failed()), (2, passed()), (1, failed()), (1, passed()), (1, failed())]:
        site.judge("a", finding, partition=f"2024-01-0{day}")
        site.tick()
    assert [event for event, _ in site.inbox.events] == ["opened", "resolved", "opened"]


def test_a_reminder_does_not_page_again_and_emails_keep_their_subject(memory):
    with PagerDutyReceiver() as pager, smtp_server() as mailbox:
        email = sentinel.Email(host="127.0.0.1", port=mailbox.port, security="none", sender="a@b.c", to="d@b.c")
        site = Site(memory, [blank("a")], channels=[sentinel.PagerDuty(routing_key="a" * 32, url=pager.url), email])
        for hours, finding in [(0, failed()), (25, failed()), (26, passed())]:
            site.judge("a", finding)
            site.tick(hours=hours)
    assert [body["event_action"] for body in pager.received] == ["trigger", "resolve"]
    first, *later = (message["Subject"] for message in mailbox.received)
    assert (first, later) == ("[Sentinel] HIGH: a (volume)", [f"Re: {first}"] * 2)
    assert mailbox.received[-1].get_body("plain").get_content().startswith("Recovered: a")
