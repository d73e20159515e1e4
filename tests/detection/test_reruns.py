"""Case 49: rerunning a bad batch never makes it the new normal."""

from datetime import timedelta

import dagster as dg
import pytest

import sentinel_dagster as sentinel
from tests.detection.batches import Daily, about, counts, day, failures
from tests.support.projects import Source, checks, monitored, orders, report_usual, run

FAULTS = {
    "volume": lambda n: counts(700 + n),
    "nulls": lambda n: counts(x=100 + n),
    "duplicates": lambda n: counts(duplicates=50 + n),
    "schema": lambda n: counts(x=0, added=0),
    "duration": lambda n: counts(seconds=300 + n),
}


@pytest.mark.parametrize("check", FAULTS)
def test_no_number_of_reruns_passes(check):
    watch = Daily(counts(rows, seconds=60) for rows in about(1000)).watch
    results = [watch.record(FAULTS[check](n), at=day(30) + timedelta(minutes=n)) for n in range(45)]
    assert all(failures(result) == {check} for result in results)


def test_reruns_of_changed_values_and_of_a_table_that_stopped_growing_never_pass():
    for history, bad in (
        ([orders(seed=n) for n in range(8)], orders().assign(country="XX")),
        ([100_000 + 500 * n for n in range(8)], counts(103_500)),
    ):
        watch = Daily(history).watch
        assert all(watch.record(bad, at=day(8) + timedelta(minutes=n)).anomalies for n in range(12))


def test_a_change_that_is_rerun_every_day_is_adopted_on_the_fourth_day_as_ever():
    watch = Daily(about(1000)).watch
    times = [day(30 + n) + timedelta(minutes=minutes) for n in range(5) for minutes in (0, 5, 10)]
    assert [bool(watch.record(counts(1400), at=at).anomalies) for at in times] == [True] * 9 + [False] * 6


def test_an_asset_that_starts_to_run_more_often_adopts_its_smaller_batches():
    watch = Daily(about(1000)).watch
    failing = [bool(watch.record(counts(500), at=day(30 + n / 2)).anomalies) for n in range(12)]
    assert failing[0]
    assert not any(failing[7:])


@pytest.mark.parametrize("partition", [None, "eu"])
def test_a_blocking_asset_blocks_every_rerun_of_a_bad_batch(memory, partition):
    partitions = partition and dg.StaticPartitionsDefinition([partition])
    source = Source(partitions_def=partitions)

    @dg.asset(deps=["orders"], partitions_def=partitions)
    def below() -> int:
        return 1

    defs = monitored(source.asset, below, policy=sentinel.Policy(blocking=True))
    report_usual(memory, "orders", partitions=[partition] * 8)
    source.table = orders(250)
    for _ in range(12):
        result = run(defs, memory, partition_key=partition)
        assert not checks(result)["volume"].passed
        assert not result.asset_materializations_for_node("below")
