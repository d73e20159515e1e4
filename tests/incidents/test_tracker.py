"""Which failures share an incident, and how one ends."""

from itertools import permutations

import pytest
from hypothesis import given
from hypothesis import strategies as st

from sentinel_dagster.records.batch import Acceptance
from sentinel_dagster.records.finding import Finding
from tests.incidents.world import GRAPH, START, World
from tests.support.incidents import failed, passed


@pytest.fixture
def world():
    return World()


@pytest.mark.parametrize("order", list(permutations(["source", "silver", "report"])), ids="-".join)
def test_the_origin_is_the_most_upstream_asset_in_whatever_order_checks_ran(world, order):
    for asset in order:
        world.judge(asset, failed(), day=8)
    (alert,) = world.tick()
    assert (alert.asset, {symptom.asset for symptom in alert.symptoms}) == ("source", {"silver", "report"})


def test_an_incident_that_people_know_keeps_its_id_when_its_origin_moves_up(world):
    world.judge("silver", failed())
    (first,) = world.tick()
    world.judge("source", failed())
    (second,) = world.tick()
    assert (second.event, second.asset, second.incident) == ("updated", "source", first.incident)
    assert second.notes == ("It starts further upstream, at source.",)


@pytest.mark.parametrize(
    ("above", "below"),
    [
        pytest.param({"day": 8}, {"day": 3}, id="another partition"),
        pytest.param({"hour": 0}, {"hour": 7}, id="long after"),
        pytest.param({"static": "eu"}, {"static": "us"}, id="another static partition"),
    ],
)
def test_a_failure_below_that_does_not_share_the_cause_stays_apart(world, above, below):
    world.judge("source", failed(), **above)
    world.judge("silver", failed(), **below)
    assert world.events() == [("opened", "source"), ("opened", "silver")]


def test_a_later_failure_upstream_does_not_take_over_an_older_one_below(world):
    world.judge("silver", failed(), hour=0)
    world.tick()
    world.judge("silver", failed(), hour=3)
    world.judge("source", failed())
    assert world.events() == [("opened", "source")]


def test_one_long_run_is_close_in_time(world):
    world.judge("source", failed(), hour=0, run="a")
    world.judge("silver", failed(), hour=9, run="a")
    assert world.events() == [("opened", "source")]


def test_two_bad_sources_with_one_child_are_two_incidents(world):
    for asset in ("source", "gold", "other"):
        world.judge(asset, failed())
    assert world.events() == [("opened", "source"), ("opened", "other")]


@pytest.mark.parametrize("harmless", [failed("duration"), Finding.unknown("volume", "No access."), failed("late")])
def test_a_slow_unmeasured_or_late_asset_does_not_explain_nulls_below_it(world, harmless):
    world.judge("source", harmless)
    world.judge("silver", failed("nulls"))
    assert len(world.tick()) == 2


def test_a_late_source_explains_a_late_asset_below_it_however_much_later(world):
    world.judge("source", failed("late"), hour=0)
    world.judge("gold", failed("late"), hour=20)
    assert world.events() == [("opened", "source")]


def test_a_run_in_progress_is_waited_for_but_not_for_long(world):
    world.judge("source", failed(), hour=0, run="a")
    assert world.events(running=["a"]) == []
    assert world.events(hour=0.05, running=["a"]) == [("opened", "source")]


def test_a_later_partition_that_passes_ends_it_and_the_flagged_ones_are_named(world):
    for day in (8, 9):
        world.judge("source", failed(), day=day)
        world.judge("silver", failed(), day=day)
    world.tick()
    for asset in ("source", "silver"):
        world.judge(asset, passed(), day=10)
    (recovery,) = world.tick()
    assert (recovery.ending, recovery.partitions) == ("recovered", ("2024-02-08", "2024-02-09"))
    assert recovery.notes == ("Below it, flagged data is still in silver 2024-02-08 and silver 2024-02-09.",)


def test_a_rerun_clears_its_own_partition_and_ends_nothing_while_a_later_one_fails(world):
    for day in (9, 8):
        world.judge("source", failed(), day=day)
    world.tick()
    world.judge("source", passed(), day=8)
    assert world.tick() == []
    world.judge("source", passed(), day=9)
    (recovery,) = world.tick()
    assert recovery.partitions == ()


def test_one_static_partition_passing_does_not_hide_another_that_fails(world):
    world.judge("source", failed(), static="eu")
    world.judge("source", passed(), static="us")
    assert world.events() == [("opened", "source")]


def test_only_the_check_that_failed_can_end_it(world):
    world.judge("source", failed("volume"))
    world.judge("source", passed("nulls"))
    world.judge("source", passed("volume"), foreign=True)
    assert world.events() == [("opened", "source")]


def test_a_change_that_lasted_is_adopted_and_never_recovered(world):
    world.judge("source", failed("volume"), failed("nulls"))
    world.judge("source", passed("volume", resolution="adopted"), passed("nulls"))
    assert world.tick()[-1].ending == "adopted"


def test_accepting_the_origin_ends_its_symptoms_too_and_accepting_a_symptom_does_not_end_it(world):
    acceptance = Acceptance(by="ana", reason="new market", at=START)
    for asset in ("source", "silver", "gold"):
        world.judge(asset, failed(), day=8)
    world.tick()
    world.judge("gold", passed(), day=8, acceptance=acceptance)
    assert world.tick() == []
    world.judge("source", passed(), day=8, acceptance=acceptance)
    (end,) = world.tick()
    assert (end.ending, end.notes[0]) == ("accepted", "Accepted by ana: new market")


def test_it_stays_open_while_a_symptom_fails_and_the_reminder_says_so(world):
    world.judge("source", failed(), hour=0)
    world.judge("silver", failed())
    world.tick()
    world.judge("source", passed(), hour=1)
    assert world.tick() == []
    (reminder,) = world.tick(hour=25)
    assert (reminder.asset, reminder.findings[0].asset, reminder.symptoms) == ("silver", "silver", ())
    assert reminder.notes == (
        "It began at source, which no longer fails (recovered). silver still holds the bad data: run it again.",
    )
    world.judge("silver", passed(resolution="adopted"))
    (end,) = world.tick()
    assert (end.asset, end.ending) == ("source", "recovered")
    assert end.notes == ("Below it, the data did not go back in silver (adopted).",)


def test_a_relapse_is_a_new_incident_even_while_an_old_symptom_lingers(world):
    world.judge("source", failed(), hour=0)
    world.judge("silver", failed())
    (first,) = world.tick()
    world.judge("source", passed(), hour=1)
    world.tick()
    world.judge("source", failed(), hour=2)
    (second,) = world.tick()
    assert second.event == "opened"
    assert second.incident != first.incident


def test_the_failure_of_a_removed_asset_ends(world):
    world.judge("source", failed())
    world.tick()
    world.tracker.end_removed(lambda failure: False)
    assert world.tick()[0].ending == "removed"


steps = st.tuples(st.sampled_from(list(GRAPH.parents)), st.integers(1, 4), st.booleans(), st.booleans())


@given(st.lists(steps, max_size=30))
def test_every_failure_is_told_and_every_incident_opens_once_and_ends_once(script):
    world = World()
    sent = []
    for asset, day, fails, ticks in script:
        world.judge(asset, failed() if fails else passed(), day=day)
        sent += world.tick() if ticks else []
    sent += world.tick()
    for asset in GRAPH.parents:
        world.judge(asset, passed(), day=20)
    sent += world.tick()

    for incident in {each.incident for each in sent}:
        first, *middle, last = (each.event for each in sent if each.incident == incident)
        assert (first, set(middle) - {"updated"}, last) == ("opened", set(), "resolved")
    told = {f.asset for name in world.told for f in world.incidents[name].failures}
    assert told == {asset for asset, _, fails, _ in script if fails}
