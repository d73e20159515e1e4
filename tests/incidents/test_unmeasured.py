"""Tables that could not be measured alert once for each cause."""

import pytest

from sentinel_dagster.channels.wording import plain_text
from sentinel_dagster.records.finding import Finding
from tests.incidents.world import World
from tests.support.incidents import failed, passed

TABLES = [f"table_{n}" for n in range(40)]
CHECKS = ("volume", "nulls")


def unknown(cause="The server is silent."):
    return [Finding.unknown(check, cause) for check in CHECKS]


def measured():
    return [passed(check) for check in CHECKS]


@pytest.fixture
def world():
    return World()


def test_forty_unrelated_tables_over_several_runs_are_one_incident_until_the_last_is_measured(world):
    sent = []
    for findings in (unknown(), measured()):
        for run in range(4):
            for table in TABLES[run::4]:
                world.judge(table, *findings, run=str(run))
            sent.append(world.tick(hour=10 * len(sent) + 1))
    (opened,), *between, (resolved,) = sent
    assert (opened.severity, len(opened.symptoms), between, resolved.ending) == ("MEDIUM", 9, [[]] * 6, "recovered")
    assert "Also not measured" in plain_text(opened)


def test_each_cause_is_told_once(world):
    for table, cause in zip(TABLES, ["Silent.", "Wrong password."] * 2, strict=False):
        world.judge(table, *unknown(cause))
    assert world.events() == [("opened", "table_0"), ("opened", "table_1")]
    for expected in ([("updated", "table_0")], []):
        world.judge("table_2", *unknown("No such table."))
        assert world.events() == expected


def test_an_error_whose_text_always_differs_soon_falls_quiet(world):
    events = []
    for attempt in range(20):
        world.judge("source", *unknown(f"Query {attempt} failed."))
        events += world.events()
    assert len(events) == 5


@pytest.mark.parametrize("table", TABLES[:2])
def test_bad_data_in_one_of_them_is_an_incident_of_its_own(world, table):
    for each in TABLES[:3]:
        world.judge(each, *unknown())
    world.tick()
    world.judge(table, failed("volume", "MEDIUM"), passed("nulls"))
    assert world.events() == [("opened", table)]
    for each in set(TABLES[:3]) - {table}:
        world.judge(each, *measured())
    assert world.events() == [("resolved", "table_0")]


def test_tables_with_open_incidents_share_the_new_cause_too(world):
    for table in TABLES[:3]:
        world.judge(table, failed())
    world.tick()
    for table in TABLES[:3]:
        world.judge(table, *unknown())
    assert world.events() == [("opened", "table_0")]


def test_silencing_the_first_table_does_not_mute_the_others():
    world = World(silenced={"table_0"})
    for table in TABLES[:2]:
        world.judge(table, *unknown())
    assert len(world.tick()) == 1
