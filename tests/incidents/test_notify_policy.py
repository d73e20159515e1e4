"""When a channel hears of an incident."""

from dataclasses import replace
from datetime import timedelta

from sentinel_dagster.incidents.backoff import next_retry
from sentinel_dagster.records.code import Deploy
from sentinel_dagster.records.finding import Finding, Severity
from tests.incidents.world import START, World
from tests.support.incidents import failed, passed


def story(world, *batches):
    """What is sent after each (hour, finding)."""
    events = []
    for hour, finding in batches:
        world.judge("source", finding, hour=hour)
        events.append([each.event for each in world.tick()])
    return events


def test_fail_fail_pass_pass_gives_one_alert_and_one_recovery():
    assert story(World(), *enumerate([failed(), failed(), passed(), passed()])) == [["opened"], [], ["resolved"], []]


def test_failures_at_hours_0_1_and_25_give_messages_at_0_and_25():
    assert story(World(), *((hour, failed()) for hour in (0, 1, 25))) == [["opened"], [], ["reminder"]]


def test_reminders_can_be_switched_off():
    assert story(World(remind_after=None), (0, failed()), (900, failed())) == [["opened"], []]


def test_it_speaks_when_severity_passes_its_peak_and_not_when_it_wavers():
    batches = enumerate(failed(severity=each) for each in ("MEDIUM", "HIGH", "MEDIUM", "HIGH"))
    assert story(World(), *batches) == [["opened"], ["updated"], [], []]


def test_another_check_failing_at_the_origin_is_news_once():
    batches = enumerate([failed(), failed("schema"), passed("schema"), failed("schema")])
    assert story(World(), *batches) == [["opened"], ["updated"], [], []]


def test_one_more_symptom_is_no_news_unless_it_is_worse():
    world = World()
    story(world, (0, failed()))
    world.judge("silver", failed())
    assert world.tick() == []
    world.judge("gold", failed(severity="CRITICAL"))
    assert world.events() == [("updated", "source")]


def test_a_channel_first_hears_when_its_own_severity_is_reached():
    batches = enumerate([failed(severity="MEDIUM"), failed(severity="CRITICAL"), passed()])
    assert story(World(Severity.HIGH), *batches) == [[], ["opened"], ["resolved"]]


def test_a_recovery_goes_only_to_those_who_were_told():
    assert story(World(Severity.CRITICAL), (0, failed()), (1, passed())) == [[], []]


def test_a_peak_that_passed_before_the_tick_is_still_told():
    world = World(Severity.CRITICAL)
    world.judge("source", failed(severity="CRITICAL", message="Empty."))
    world.judge("source", failed(severity="MEDIUM"))
    assert world.tick()[0].findings[0].finding.message == "Empty."


def test_a_table_that_cannot_be_measured_alerts_once_in_one_sentence():
    world = World()
    unknown = [Finding.unknown(check, "No access.") for check in ("volume", "nulls")]
    world.judge("source", *unknown, hour=0)
    (alert,) = world.tick()
    assert (alert.severity, len(alert.findings)) == ("MEDIUM", 1)
    world.judge("source", *unknown, hour=30)
    assert world.tick() == []


def test_reminders_of_an_asset_that_never_comes_again_stop():
    world = World()
    world.judge("source", failed("late"), hour=0)
    assert [len(world.tick(hour=25 * day)) for day in range(1, 7)] == [1, 1, 1, 1, 0, 0]


def test_a_channel_for_some_assets_hears_when_one_of_them_is_a_symptom():
    world = World(assets={"gold"})
    world.judge("source", failed())
    assert world.tick() == []
    world.judge("gold", failed())
    assert world.events() == [("opened", "source")]


def test_a_silence_on_the_origin_covers_its_symptoms_and_what_outlasts_it_is_told():
    world = World(silenced={"source"})
    world.judge("source", failed())
    world.judge("silver", failed())
    assert world.tick() == []
    world.channel_filter = replace(world.channel_filter, silenced=())
    assert world.events() == [("opened", "source")]


def test_those_who_were_told_get_the_recovery_in_spite_of_a_silence():
    world = World()
    story(world, (0, failed()))
    world.channel_filter = replace(world.channel_filter, silenced={"source"})
    assert story(world, (30, failed(severity="CRITICAL")), (31, passed())) == [[], ["resolved"]]


def test_retries_back_off_to_five_minutes_and_obey_a_sane_retry_after():
    retry, waits = None, []
    for _ in range(100):
        retry = next_retry(retry, START)
        waits.append((retry.at - START).total_seconds())
    assert waits[:6] + waits[-1:] == [0, 0, 0, 10, 20, 40, 300]
    assert next_retry(retry, START, 30).at - START == timedelta(seconds=30)
    assert next_retry(None, START, 1e300).at - START == timedelta(hours=1)


def test_a_moderate_deploy_has_no_reminders_unless_something_grave_fails_below_it():
    world, shift = World(), failed().replace(deploy=Deploy(model="source", is_moderate=True))
    sent = []
    for hour, below in ((0, Severity.MEDIUM), (25, Severity.MEDIUM), (50, Severity.HIGH)):
        world.judge("source", shift.replace(severity=Severity.HIGH), hour=hour)
        world.judge("silver", failed().replace(severity=below))
        sent.append(world.events())
    assert sent == [[("opened", "source")], [], [("reminder", "source")]]
