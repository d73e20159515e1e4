"""The scheduled summary, and that of each Spark run."""

import time

import dagster as dg
import pytest

import sentinel_dagster as sentinel
from sentinel_dagster.channels.wording import plain_text
from tests.orchestration.alerts.sites import QUIET, Inbox, Site, blank, chat
from tests.support.incidents import failed, passed
from tests.support.projects import Source
from tests.support.receivers import PagerDutyReceiver, Receiver, Reply, SlackReceiver
from tests.support.spark_logs import healthy, skewed

CRON = "0 9 * * 1-5"


def summarize(site):
    job = site.defs.resolve_schedule_def("sentinel_summary_schedule").job
    return job.execute_in_process(QUIET, instance=site.instance, raise_on_error=False)


def spark_site(instance, folder, logs, notify, partitions=None, **options):
    @dg.asset(partitions_def=partitions and dg.StaticPartitionsDefinition(partitions))
    def job():
        return dg.MaterializeResult(metadata={"sentinel/spark_log": logs.pop(0).write(folder / f"log{len(logs)}")})

    budget = sentinel.SparkBudget(max_skew=3, max_runtime=600, notify=notify)
    return Site(instance, [job], policy={"spark": budget, "lineage": False, "skip": ["duration"]}, **options)


def test_it_counts_assets_and_incidents_for_people_and_pages_nobody(memory):
    people, program = Inbox(), Inbox()
    with PagerDutyReceiver() as pager:
        pagerduty = sentinel.PagerDuty(routing_key="a" * 32, url=pager.url, min_severity="CRITICAL")
        assets = [Source().asset, blank("a"), blank("b")]
        site = Site(memory, assets, summary=CRON, channels=[chat(people), program, pagerduty])
        site.run()
        for asset, finding in [("a", failed()), ("b", failed()), ("b", passed())]:
            site.judge(asset, finding)
            site.tick()
        assert summarize(site).success and summarize(site).success
    first, second = (plain_text(each) for each in people[-2:])
    assert first.startswith("Summary: 1 open incident\n1 of 3 assets measured; 2 unchecked: a and b.")
    assert "1 incident ended since" in first and "UTC: 1 recovered." in first
    assert "- HIGH: a (volume): volume is off." in first
    assert "0 incidents ended since" in second
    assert pager.attempts == [] and "summary" not in {each.event for each in program}
    schedule = site.defs.resolve_schedule_def("sentinel_summary_schedule")
    assert (schedule.cron_schedule, schedule.default_status) == (CRON, dg.DefaultScheduleStatus.RUNNING)


def test_a_channel_for_some_assets_gets_the_summary_of_those(memory):
    everyone, team = Inbox(), Inbox(selection="b")
    site = Site(memory, [blank("a"), blank("b")], summary=CRON, channels=[everyone, team])
    site.judge("a", failed())
    site.tick()
    summarize(site)
    assert [each[-1].heading for each in (everyone, team)] == ["Summary: 1 open incident", "Summary: no open incident"]


@pytest.mark.parametrize("ran_once", [False, True])
def test_it_says_so_when_the_sensor_is_not_running(memory, ran_once):
    site = Site(memory, [blank("a")], summary=CRON)
    if ran_once:
        site.tick(hours=-5)
    site.judge("a", failed(), at=time.time() - 3 * 3600)
    summarize(site)
    assert plain_text(site.inbox[0]).startswith("Summary: 1 open incident\nNo alerts are being sent")


def test_a_busy_channel_is_tried_again_and_a_refusal_fails_the_job(memory):
    with Receiver() as busy, Receiver() as refusing:
        busy.script.append(Reply(429, headers={"Retry-After": "0.1"}))
        refusing.script.append(Reply(404))
        channels = [sentinel.Webhook(url=each.url) for each in (busy, refusing)]
        assert not summarize(Site(memory, [blank("a")], summary=CRON, channels=channels)).success
    assert ([each["event"] for each in busy.received], len(refusing.attempts)) == (["summary"], 1)


@pytest.mark.parametrize("cron", ["daily at nine", "", True])
def test_what_is_no_cron_expression_fails_at_load(cron):
    with pytest.raises(ValueError, match="summary takes a cron expression"):
        sentinel.monitor(dg.Definitions([blank("a")]), summary=cron)


def test_notify_always_sends_each_spark_run_once_pass_or_fail_and_the_summary_counts_them(memory, tmp_path):
    with SlackReceiver() as slack, PagerDutyReceiver() as pager:
        pagerduty = sentinel.PagerDuty(routing_key="a" * 32, url=pager.url, min_severity="LOW")
        channels = [sentinel.Slack(url=slack.url, min_severity="CRITICAL"), pagerduty]
        site = spark_site(memory, tmp_path, [healthy(), skewed()], "always", summary=CRON, channels=channels)
        site.run()
        site.tick()
        assert pager.attempts == []
        site.run()
        site.tick()
        site.tick(hours=1)
        summarize(site)
    met, missed, summary = slack.received
    assert met["text"].startswith("Spark run: job (budgets: 2 met)")
    assert "1 missed" in missed["text"] and "Skew is 20×" in str(missed)
    assert "3 met and 1 missed. Missed: job (max_skew)." in str(summary)


def test_accepting_an_old_breach_is_no_new_spark_run(memory, tmp_path):
    site = spark_site(memory, tmp_path, [skewed(), healthy()], "always", ["a", "b"], summary=CRON)
    site.run(partition_key="a")
    site.run(partition_key="b")
    site.tick()
    summarize(site)
    site.inbox.clear()

    sentinel.accept(memory, "job", check="spark")
    site.tick()
    summarize(site)
    assert [each.event for each in site.inbox] == ["resolved", "summary"]
    assert "Spark" not in plain_text(site.inbox[-1])


def test_by_default_a_spark_run_that_meets_its_budgets_is_no_message(memory, tmp_path):
    site = spark_site(memory, tmp_path, [healthy()], "failure")
    site.run()
    site.tick()
    assert site.inbox == []
