"""What follows a deploy, day by day, in assets that have a code version."""

from datetime import UTC, datetime, timedelta

import dagster as dg
import numpy as np
import pandas as pd
import pytest
import time_machine

import sentinel_dagster as sentinel
from sentinel_dagster.orchestration.judging import ancestors
from tests.orchestration.alerts.sites import Site
from tests.slices.test_slices import COLUMN, priced, sales
from tests.support.projects import DAYS, day, monitored, orders, run

START = datetime(2025, 3, 10, 6, tzinfo=UTC)


class Shop:
    """`raw` feeds `clean`, whose code is deployed, and that feeds `report`."""

    def __init__(self, instance):
        self.instance, self.cursor, self.days = instance, None, 0
        self.version, self.code, self.fault = "1", lambda table: table, lambda table: table

    def deploy(self, code):
        self.version, self.code = self.version + "1", code

    def play(self, days=1, hours=0, only=()):
        """Builds on the next day, or again some hours later, and gives the messages."""

        @dg.asset
        def raw():
            ids = np.arange(100 * (40 + self.days))
            day = pd.Timestamp(START.date()) + pd.to_timedelta(ids // 100 - 40, "D")
            return self.fault(pd.DataFrame({"id": ids, "day": day, "amount": 10.5 + ids % 13}))

        clean = dg.asset(name="clean", code_version=self.version)(lambda raw: self.code(raw))
        report = dg.asset(name="report")(lambda clean: clean)
        self.days += days
        resources = {"io_manager": vars(self).setdefault("tables", dg.InMemoryIOManager())}
        with time_machine.travel(START + timedelta(days=self.days, hours=hours)):
            site = Site(self.instance, [raw, clean, report], resources=resources, remind_after=timedelta(hours=12))
            site.cursor = self.cursor
            assert site.run(*only).success
            site.tick()
        self.cursor = site.cursor
        return site.inbox

    def newest(self, asset, check="restatement"):
        return [each for each in sentinel.history(self.instance, asset)[0].findings if each.check == check]


@pytest.fixture
def shop(memory):
    shop = Shop(memory)
    assert not shop.play()
    return shop


def filtered(table):
    return table[table.id % 20 > 0]


def test_a_moderate_shift_is_announced_once_and_adopted_after_three_batches_below_too(shop):
    shop.deploy(filtered)
    assert shop.play().events == [("opened", "clean")]
    assert not shop.play(days=0, hours=1)  # A rerun is no new batch.
    assert not shop.play() and not shop.play()
    assert [(each.status, each.origin) for each in shop.newest("report")] == [("fail", "clean")]
    assert [(each.event, each.ending) for each in shop.play()] == [("resolved", "adopted")]
    assert [each.resolution for each in shop.newest("report")] == ["adopted"]
    assert not shop.play()
    assert [each.rule for each in shop.newest("report")] == ["unchanged"]


def test_a_change_of_unit_names_the_deploy_and_keeps_its_reminders(shop):
    shop.deploy(lambda table: table.assign(amount=table.amount * 100))
    (opened,) = shop.play()
    assert opened.causes[0] == "The code of clean changed, and its own data moved, as did report below it."
    assert "adopted" not in " ".join(opened.causes)
    assert "reminder" in [each.event for _ in range(3) for each in shop.play()]
    assert [(each.status, each.deploy.model) for each in shop.newest("clean")] == [("fail", "clean")]


def test_a_new_unit_in_one_slice_is_no_moderate_shift(memory):
    def build(number, version, factor):
        table = sales(number)
        table = priced(table, table[COLUMN] == "south", factor)
        clean = dg.asset(name="clean", code_version=version, partitions_def=DAYS)(lambda: table)
        run(monitored(clean), memory, partition_key=day(number))
        return sentinel.history(memory, "clean")[0].anomalies

    for number in range(10):
        build(number, "1", 1)
    for number in range(10, 14):
        (found,) = build(number, "2", 100)
        assert (found.severity, found.deploy.is_moderate) == ("HIGH", False)


def test_a_fault_above_the_deploy_is_not_blamed_on_it_or_adopted(shop):
    shop.deploy(lambda table: table)
    shop.fault = filtered
    assert shop.play().events == [("opened", "raw")]
    for _ in range(3):
        shop.play()
    assert [(each.status, each.deploy) for each in shop.newest("report")] == [("fail", None)]


def test_a_deploy_that_moves_nothing_says_nothing_and_takes_no_later_blame(shop, monkeypatch):
    shop.deploy(lambda table: table)
    with monkeypatch.context() as patch:
        reads = []
        patch.setattr(ancestors, "last_written", lambda *arguments: reads.append(arguments))
        assert not shop.play() and not reads
    shop.code = filtered
    assert shop.play().events == [("opened", "clean")]
    assert [each.deploy for asset in ("clean", "report") for each in shop.newest(asset)] == [None, None]


def test_a_table_that_is_built_days_after_the_deploy_still_names_it(shop):
    shop.deploy(lambda table: table[table.id % 5 > 0])
    shop.play(only=["raw", "clean"])
    shop.play(only=["raw", "clean"])
    assert not shop.play()
    assert [(each.status, each.origin) for each in shop.newest("report")] == [("fail", "clean")]


def test_a_partition_names_the_deploy_above_it(memory):
    def build(version, rows, number):
        clean = dg.asset(name="clean", code_version=version, partitions_def=DAYS)(lambda: orders(rows))
        report = dg.asset(name="report", partitions_def=DAYS)(lambda clean: clean)
        run(monitored(clean, report), memory, partition_key=day(number))

    build("1", 100, 0)
    build("2", 0, 1)
    (empty,) = sentinel.history(memory, "report")[0].anomalies
    assert (empty.rule, empty.origin, empty.deploy.is_moderate) == ("empty", "clean", False)


def test_an_added_column_is_a_note_only_if_a_deploy_brought_it(shop):
    shop.deploy(lambda table: table.assign(vat=1))
    assert not shop.play()
    assert [(each.rule, each.status) for each in shop.newest("report", "schema")] == [("added", "pass")]
    shop.code = lambda table: table.assign(vat=1, surprise=2)
    assert shop.play().events == [("opened", "clean")]
