"""A finding that blames another asset opens its incident there, and only there."""

from itertools import permutations

import pytest

from sentinel_dagster.channels.wording import plain_text, summary
from sentinel_dagster.records.batch import Acceptance
from tests.incidents.world import START, World
from tests.support.incidents import failed, passed

ORPHANS = failed("references", message="3% of sku are unknown.", column="sku", origin="other")
DEPLOYED = failed(severity="MEDIUM", message="5% fewer rows since the deploy.", origin="silver")


@pytest.fixture
def world():
    return World()


LOST_KEYS = [("silver", ORPHANS), ("other", failed()), ("gold", failed("nulls", column="name"))]
DEPLOY = [("gold", DEPLOYED), ("report", DEPLOYED), ("report", failed("nulls", column="name"))]


@pytest.mark.parametrize("between", [True, False], ids=["with ticks", "in one tick"])
@pytest.mark.parametrize(("origin", "results"), [("other", LOST_KEYS), ("silver", DEPLOY)])
def test_all_that_blames_an_asset_or_lies_below_is_one_incident_there_in_any_order(origin, results, between):
    for order in permutations(results):
        world, sent = World(), []
        for asset, finding in order:
            world.judge(asset, finding, run="a")
            sent += world.tick(running=["a"]) if between else []
        (alert,) = sent + world.tick()
        assert alert.asset == origin
        assert len([*alert.findings, *alert.symptoms]) == 3


@pytest.mark.parametrize(("of_rows", "of_column"), [("other", "source"), ("source", "other")])
def test_a_table_below_two_faults_gives_each_symptom_to_the_one_that_it_resembles(world, of_rows, of_column):
    nulls = failed("nulls", column="name")
    world.judge(of_rows, failed())
    world.judge(of_column, nulls)
    world.judge("gold", nulls, failed("restatement"))
    symptoms = {alert.asset: [each.finding.check for each in alert.symptoms] for alert in world.tick()}
    assert symptoms == {of_rows: ["restatement"], of_column: ["nulls"]}


def test_the_message_says_where_it_was_seen_and_offers_to_accept_the_origin(world):
    world.judge("silver", ORPHANS, day=8)
    (alert,) = world.tick()
    assert summary(alert).endswith("Seen in silver: 3% of sku are unknown.")
    assert (alert.asset, alert.partitions) == ("other", ())
    world.judge("gold", DEPLOYED, day=3)
    assert world.tick()[0].commands == ("sentinel accept silver --check volume",)


def test_one_check_may_blame_another_asset_for_one_column_and_its_own_for_another(world):
    world.judge("silver", ORPHANS, failed("references", column="shop"))
    assert world.events() == [("opened", "other"), ("opened", "silver")]
    world.judge("silver", ORPHANS, passed("references", column="shop"))
    assert world.events() == [("resolved", "silver")]


def test_it_is_reminded_of_and_ends_at_the_origin_even_if_later_batches_name_none(world):
    world.judge("gold", DEPLOYED, hour=0)
    world.tick()
    world.judge("gold", DEPLOYED.replace(origin=None), hour=24)
    (reminder,) = world.tick(hour=25)
    world.judge("gold", passed(resolution="adopted"))
    (end,) = world.tick()
    assert (reminder.event, reminder.asset, end.ending, end.asset) == ("reminder", "silver", "adopted", "silver")
    assert "Seen in gold: 5% fewer" in plain_text(end)


def test_keys_that_were_lost_further_upstream_are_one_incident_but_a_deploy_is_its_own():
    for order in permutations(
        [("other", ORPHANS.replace(origin="silver")), ("silver", failed()), ("source", failed())]
    ):
        world = World()
        for asset, finding in order:
            world.judge(asset, finding)
        assert world.events() == [("opened", "source")]
    world.judge("gold", DEPLOYED)
    assert world.events() == [("opened", "silver")]


def test_an_incident_moves_to_the_asset_that_a_later_batch_blames(world):
    world.judge("silver", ORPHANS.replace(origin=None), hour=0)
    (first,) = world.tick()
    world.judge("silver", ORPHANS, hour=2)
    (second,) = world.tick()
    assert (second.event, second.asset, second.incident) == ("updated", "other", first.incident)
    assert (len(second.findings), second.symptoms) == (1, ())


@pytest.mark.parametrize(
    ("wanted", "hears"),
    [
        ({"silenced": {"other"}}, False),
        ({"silenced": {"silver"}}, False),
        ({"assets": {"other"}}, True),
        ({"assets": {"silver"}}, True),
        ({"assets": {"source"}}, False),
    ],
)
def test_silences_and_routes_know_both_assets(wanted, hears):
    world = World(**wanted)
    world.judge("silver", ORPHANS)
    assert bool(world.tick()) is hears


def test_accepting_the_origin_ends_it(world):
    world.judge("silver", ORPHANS)
    world.judge("gold", failed("not_null"), foreign=True)
    world.tick()
    world.judge("silver", passed("references"), acceptance=Acceptance(by="ana", reason="", at=START, origin="other"))
    (end,) = world.tick()
    assert (end.asset, end.ending, end.notes) == ("other", "accepted", ("Accepted by ana.",))
