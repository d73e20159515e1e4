"""Partitions whose plain predecessors are no fair comparison: open, new, or of another grain."""

from datetime import UTC, datetime, timedelta

import dagster as dg
import pytest

from sentinel_dagster.orchestration.judging import settle
from tests.support.projects import DAYS, Source, checks, day, failed, monitored, orders, report, report_usual, run


def set_clock(monkeypatch, now):
    class Clock(datetime):
        @classmethod
        def now(cls, tz=None):
            return now

    monkeypatch.setattr(settle, "datetime", Clock)


@pytest.fixture
def today():
    """An asset with a partition for today, and the starts of its windows, the newest last."""
    midnight = datetime.now(UTC).replace(hour=0, minute=0, second=0, microsecond=0)
    starts = [midnight - timedelta(days=n) for n in range(9, -1, -1)]
    return Source(partitions_def=dg.DailyPartitionsDefinition(f"{starts[0]:%F}", end_offset=1)), starts


def test_an_open_partition_passes_with_its_share_of_the_rows_and_fails_once_closed(memory, monkeypatch, today):
    source, (*earlier, start) = today
    defs = monitored(source.asset)
    report_usual(memory, "orders", partitions=[f"{each:%F}" for each in earlier])
    source.table = orders(375)
    set_clock(monkeypatch, start + timedelta(hours=9))
    morning = run(defs, memory, partition_key=f"{start:%F}")
    assert not failed(morning)
    assert "38% of the partition's window" in checks(morning)["volume"].description
    source.table = orders(375).drop(columns="country")
    assert failed(run(defs, memory, partition_key=f"{start:%F}")) == {"schema"}
    source.table = orders(375)
    set_clock(monkeypatch, start + timedelta(hours=25))
    assert failed(run(defs, memory, partition_key=f"{start:%F}")) == {"volume"}


def test_partitions_that_always_run_in_the_morning_are_compared_with_each_other(memory, monkeypatch, today):
    source, starts = today
    defs, found = monitored(source.asset), []
    for start, rows in zip(starts[-5:], [375, 380, 370, 377, 40], strict=True):
        source.table = orders(rows)
        set_clock(monkeypatch, start + timedelta(hours=9))
        found.append(failed(run(defs, memory, partition_key=f"{start:%F}")))
    assert found == [set()] * 4 + [{"volume"}]


def after_eleven(memory, sizes):
    """Gives a way to run a twelfth dynamic partition."""
    source, keys = Source(partitions_def=dg.DynamicPartitionsDefinition(name="files")), list("abcdefghijkl")
    memory.add_dynamic_partitions("files", keys)
    for n, rows in enumerate(sizes):
        report(memory, "orders", orders(rows, seed=n), keys[n])
    defs = monitored(source.asset)

    def twelfth(table):
        source.table = table
        return failed(run(defs, memory, partition_key="l"))

    return twelfth


def test_a_new_delivery_is_compared_with_earlier_ones_however_often_it_is_rerun(memory):
    twelfth = after_eleven(memory, [1000 + 30 * (n % 3) for n in range(11)])
    assert [twelfth(orders(100).drop(columns="country")) for _ in range(4)] == [{"volume", "schema"}] * 4
    assert not twelfth(orders(1000))


def test_partitions_that_differ_by_nature_raise_nothing(memory):
    twelfth = after_eleven(memory, [40, 9000, 300, 1200, 75, 5000, 800, 150, 2500, 20, 600])
    assert not twelfth(orders(50_000).drop(columns="country"))


@pytest.mark.parametrize(
    ("days", "month"), [([0, 1, 2], "2024-02-01"), ([10, 11], "2024-01-01"), ([0, 31, 60], day(91))]
)
def test_a_changed_grain_learns_its_volume_anew_and_keeps_its_schema(memory, days, month):
    daily = monitored(Source(partitions_def=DAYS).asset)
    for n in days:
        run(daily, memory, partition_key=day(n))
    source = Source(partitions_def=dg.MonthlyPartitionsDefinition("2024-01-01"))
    source.table = orders(30_000).drop(columns="country")
    result = run(monitored(source.asset), memory, partition_key=month)
    assert failed(result) == {"schema"}
    assert "learning: 0 of 3" in checks(result)["volume"].description
