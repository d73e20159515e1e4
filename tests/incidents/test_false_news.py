"""No message says that something is over when it isn't, or leads with what is."""

import pytest

from sentinel_dagster.records.batch import Acceptance
from sentinel_dagster.records.finding import Finding, Severity
from tests.incidents.world import START, World
from tests.support.incidents import failed, passed


def unjudged(rule="skipped", status="pass", check="volume", **more):
    return Finding(check=check, rule=rule, status=status, message="Not judged.", **more)


def sentences(notification):
    return [anomaly.finding.message for anomaly in notification.findings]


@pytest.fixture
def world():
    return World()


@pytest.mark.parametrize(
    "between",
    [
        pytest.param([unjudged()], id="skipped, or an ignored date"),
        pytest.param([unjudged("excused")], id="a holiday, or a partition that has only begun"),
        pytest.param([unjudged("no_table")], id="no table"),
        pytest.param([unjudged("drop", "unchecked"), passed("schema")], id="unchecked"),
        pytest.param([unjudged("history", "learning")], id="learning"),
        pytest.param([Finding.unknown("volume", "No access.")], id="unknown"),
        pytest.param([failed(severity="LOW")], id="under the tracked severity"),
        pytest.param([unjudged(), passed(segment="eu")], id="only another segment was judged"),
    ],
)
def test_only_a_real_pass_ends_an_incident(world, between):
    events = []
    for findings in ([failed()], between, between, [failed()], [passed()]):
        world.judge("source", *findings)
        events.append([each.event for each in world.tick()])
    assert events == [["opened"], [], [], [], ["resolved"]]


def test_an_unknown_neither_hides_a_failure_from_reminders_nor_lets_a_skip_end_it(world):
    world.judge("source", failed(message="Half the rows."), hour=0)
    world.tick()
    world.judge("source", Finding.unknown("volume", "No access."))
    world.judge("source", unjudged())
    (reminder,) = world.tick(hour=25)
    assert (reminder.severity, sentences(reminder)) == ("HIGH", ["Half the rows."])


def test_a_failure_after_an_unknown_is_news_at_the_same_severity(world):
    world.judge("source", Finding.unknown("volume", "No access."))
    world.tick()
    world.judge("source", failed(severity="MEDIUM", message="Fewer rows."))
    assert [(each.event, sentences(each)) for each in world.tick()] == [("updated", ["Fewer rows."])]


@pytest.mark.parametrize(
    ("then", "ends"),
    [
        ([unjudged()], True),
        ([unjudged("no_table")], False),
        ([unjudged(status="unchecked"), passed("duration")], False),
        ([unjudged(status="unchecked"), passed("nulls")], True),
    ],
)
def test_an_unknown_ends_once_the_table_is_measured(world, then, ends):
    world.judge("source", Finding.unknown("volume", "No access."))
    world.tick()
    world.judge("source", *then)
    assert bool(world.tick()) is ends


def test_a_pass_of_one_budget_does_not_clear_another_that_is_learning(world):
    world.judge("source", failed("spark").model_copy(update={"rule": "max_regression"}))
    world.tick()
    world.judge("source", passed("spark"), unjudged("max_regression", "learning", "spark"))
    assert world.tick() == []


def test_accepting_a_batch_that_was_not_judged_still_ends_it(world):
    world.judge("source", failed())
    world.tick()
    world.judge("source", unjudged(), acceptance=Acceptance(by="ana", reason="", at=START))
    assert world.tick()[0].ending == "accepted"


def test_an_acceptance_of_one_check_ends_no_other_that_went_unjudged(world):
    world.judge("source", failed())
    world.tick()
    acceptance = Acceptance(by="ana", reason="", at=START, check="schema")
    world.judge("source", unjudged(status="unchecked"), passed("schema"), acceptance=acceptance)
    assert world.tick() == []


def test_an_update_a_recovery_and_a_headline_lead_with_the_latest_fault(world):
    world.judge("source", failed("volume", "CRITICAL", "Empty."), failed("schema", "MEDIUM", "Added."), hour=0)
    world.tick()
    world.judge("source", passed("volume"), failed("nulls", "HIGH", "Nulls."), hour=1)
    (update,) = world.tick()
    world.judge("source", passed("nulls"), passed("schema"), hour=2)
    (recovery,) = world.tick()
    assert (update.severity, sentences(update)) == ("HIGH", ["Nulls.", "Added."])
    assert sentences(recovery) == ["Nulls.", "Added.", "Empty."]
    assert world.incidents[recovery.incident].headline != "Empty."


def test_a_channel_is_not_paged_later_for_a_peak_that_is_long_over():
    world = World(Severity.CRITICAL, silenced={"source"})
    world.judge("source", failed(severity="CRITICAL"), hour=0)
    world.judge("source", failed(severity="MEDIUM"), hour=1)
    world.tick()
    world.channel_filter = World(Severity.CRITICAL).channel_filter
    assert world.tick(hour=5) == []


def test_rerunning_a_flagged_partition_is_news_only_if_the_fault_is_another(world):
    for day, finding in ((8, failed()), (9, passed())):
        world.judge("source", finding, day=day)
        world.tick()
    world.judge("source", failed(), day=8)
    assert world.tick() == []
    world.judge("source", failed(severity="CRITICAL"), day=8)
    assert world.events() == [("opened", "source")]
