"""Like is compared with like, on SQLite and on Postgres."""

from datetime import UTC, datetime

import dagster as dg
import pandas as pd
import pytest

import sentinel_dagster as sentinel
from sentinel_dagster.orchestration.definitions.partitions import timeline_of
from sentinel_dagster.orchestration.store.batches import batch_of
from sentinel_dagster.orchestration.store.events import CHECKPOINT, PROFILE, as_metadata
from sentinel_dagster.orchestration.store.history import read_history
from sentinel_dagster.records.profile import Profile
from tests.support.projects import (
    DAYS,
    Source,
    checks,
    day,
    failed,
    monitored,
    orders,
    report,
    report_usual,
    run,
    run_checks_only,
)

KEY = dg.AssetKey("orders")
REGIONS = dg.StaticPartitionsDefinition(["A", "B", "C"])


def count(instance, rows, partition=None):
    metadata = {PROFILE: as_metadata(Profile(rows=rows))}
    instance.report_runless_asset_event(dg.AssetMaterialization(KEY, partition=partition, metadata=metadata))


def history_of_latest(instance, partitions=None, most=720):
    event = instance.fetch_materializations(KEY, limit=1).records[0]
    timeline = timeline_of(partitions, event.partition_key)
    return read_history(instance, KEY, batch_of(event, timeline), timeline, sentinel.Policy(max_history=most))


def rows_of(history):
    return [batch.profile.rows for batch in history.batches]


def test_a_day_counts_once_and_only_against_earlier_days(any_instance):
    for number in (5, 4, 2, 1, 0):
        count(any_instance, number, day(number))
    for rerun in range(5):
        count(any_instance, 100 + rerun, day(1))
    count(any_instance, 3, day(3))
    assert rows_of(history_of_latest(any_instance, DAYS)) == [0, 104, 2]


def test_history_lists_each_batch_with_its_findings_newest_first(any_instance):
    source = Source()
    defs = monitored(source.asset)
    report_usual(any_instance, "orders", batches=4)
    source.table = orders(100)
    run(defs, any_instance)
    batches = sentinel.history(any_instance, "orders")
    assert [batch.profile.rows for batch in batches] == [100, 1000, 1002, 1001, 1000]
    assert [anomaly.check for anomaly in batches[0].anomalies] == ["volume"]
    assert sentinel.history(any_instance, KEY, limit=2) == batches[:2]

    any_instance.wipe_assets([KEY])
    assert "learning" in checks(run(defs, any_instance))["volume"].description.lower()


@pytest.mark.parametrize("partitions", [REGIONS, dg.DynamicPartitionsDefinition(name="regions")])
def test_a_static_or_dynamic_partition_is_judged_against_its_own_past(partitions, memory):
    memory.add_dynamic_partitions("regions", ["A", "B", "C"])
    source = Source(partitions_def=partitions)
    for n in range(4):
        report(memory, "orders", orders(1000 + n, n), "A")
        report(memory, "orders", orders(100 + n, n), "B")
    source.table = orders(100)
    defs = monitored(source.asset)
    assert failed(run(defs, memory, partition_key="A")) == {"volume"}
    assert not failed(run(defs, memory, partition_key="B"))
    last = checks(run(defs, memory, partition_key="C"))["volume"]
    assert "learning" in last.description.lower()
    assert last.partition == "C"


def test_a_check_judges_its_own_materialization_whatever_came_after(memory):
    @dg.asset(partitions_def=REGIONS, name="orders")
    def racing(context):
        yield dg.Output(orders(10))
        report(context.instance, "orders", orders(20), "B")
        report(context.instance, "orders", orders(30), "A")

    assert checks(run(monitored(racing), memory, partition_key="A"))["volume"].metadata["rows"].value == 10


def test_a_checks_only_run_reads_its_own_partition_alone(memory):
    defs = monitored(Source(partitions_def=REGIONS).asset)
    report(memory, "orders", orders(10), "A")
    assert checks(run_checks_only(defs, memory, partition_key="A"))["volume"].metadata["rows"].value == 10
    assert not failed(run_checks_only(defs, memory, partition_key="B"))
    assert [batch.partition for batch in sentinel.history(memory, "orders")] == ["A"]


def test_a_multi_partition_is_judged_against_the_same_other_dimension(memory):
    both = dg.MultiPartitionsDefinition({"region": REGIONS, "day": DAYS})
    for number in range(3):
        count(memory, 1000 + number, f"{day(number)}|A")
        count(memory, 10 + number, f"{day(number)}|B")
    source = Source(partitions_def=both)
    source.table = orders(11)
    defs = monitored(source.asset)
    assert not failed(run(defs, memory, partition_key=dg.MultiPartitionKey({"day": day(3), "region": "B"})))
    assert failed(run(defs, memory, partition_key=dg.MultiPartitionKey({"day": day(3), "region": "A"}))) == {"volume"}


@pytest.mark.parametrize(
    ("partitions", "key", "earlier"),
    [
        (
            dg.HourlyPartitionsDefinition("2024-03-09-00:00", timezone="America/New_York"),
            "2024-03-10-03:00",
            ["2024-03-10-01:00", "2024-03-10-00:00"],
        ),
        (dg.MonthlyPartitionsDefinition("2020-01-01"), "2024-03-01", ["2024-02-01", "2024-01-01"]),
        (
            dg.TimeWindowPartitionsDefinition(start="2024-01-01", fmt="%Y-%m-%d", cron_schedule="0 0 * * 1-5"),
            "2024-01-15",
            ["2024-01-12", "2024-01-11"],
        ),
        (DAYS, day(1), [day(0)]),
        (DAYS, day(0), []),
    ],
)
def test_earlier_partitions_follow_the_calendar(partitions, key, earlier):
    timeline = timeline_of(partitions, key)
    assert timeline.keys_before(timeline.start_of(key), 2) == earlier


def backfilled(**options):
    source = Source(partitions_def=DAYS, backfill_policy=dg.BackfillPolicy.single_run(), **options)
    sizes = [1000, 1001, 1002, 1000, 100]
    source.table = pd.concat(orders(rows, n).assign(day=pd.Timestamp(day(n))) for n, rows in enumerate(sizes))
    return source.asset


class Discard(dg.InMemoryIOManager):
    """The default manager refuses a range of partitions."""

    def handle_output(self, context, obj):
        pass


RANGES = {"io_manager": Discard()}


@pytest.mark.parametrize("metadata", [{"partition_expr": "day"}, {"sentinel": {"partition_column": "day"}}])
def test_a_single_run_backfill_is_judged_day_by_day(metadata, memory):
    result = run(monitored(backfilled(metadata=metadata), resources=RANGES), memory, partitions=(day(0), day(4)))
    assert result.success
    volume = {e.partition: e for e in result.get_asset_check_evaluations() if e.check_name == "sentinel_volume"}
    assert [volume[day(n)].passed for n in range(5)] == [True, True, True, True, False]
    assert volume[None].description.startswith(f"1 of 5 partitions failed. {day(4)}: ")
    batches = sentinel.history(memory, "orders")
    assert [(batch.at, batch.profile.rows) for batch in batches[:2]] == [
        (datetime(2024, 1, 5, tzinfo=UTC), 100),
        (datetime(2024, 1, 4, tzinfo=UTC), 1000),
    ]


def test_a_backfill_that_cannot_be_split_says_so_and_teaches_nothing(memory):
    result = run(
        monitored(backfilled(), resources=RANGES, policy={"blocking": True}), memory, partitions=(day(0), day(4))
    )
    assert result.success
    assert "partition_column" in checks(result)["volume"].description
    assert {batch.profile.rows for batch in sentinel.history(memory, "orders")} == {None}


def test_the_whole_tables_reported_count_is_no_partitions_count(memory):
    @dg.asset(name="orders", partitions_def=DAYS, backfill_policy=dg.BackfillPolicy.single_run())
    def loaded(context):
        return dg.MaterializeResult(metadata={"dagster/row_count": 1000 * len(context.partition_keys)})

    defs = monitored(loaded)
    run(defs, memory, partitions=(day(0), day(3)))
    assert not failed(run(defs, memory, partition_key=day(4)))
    batches = sentinel.history(memory, "orders")
    assert {batch.profile.rows for batch in batches} == {None}
    assert "report dagster/partition_row_count" in batches[0].profile.notes[0]


@pytest.mark.parametrize("partitions", [None, DAYS], ids=["unpartitioned", "daily"])
def test_a_checkpoint_gives_the_same_history_from_fewer_events(partitions, memory, monkeypatch):
    def write(number, rows):
        count(memory, rows, partitions and day(number))

    for number in range(260):
        write(number, number)
    whole = history_of_latest(memory, partitions)
    assert rows_of(whole) == list(range(259))
    metadata = {CHECKPOINT: as_metadata(whole.checkpoint())}
    memory.report_runless_asset_event(dg.AssetObservation(KEY, partition=partitions and day(259), metadata=metadata))
    expected = list(range(260))
    if partitions:
        write(3, 999)
        expected[3] = 999
    write(260, 260)

    read, fetch = [], memory.fetch_materializations
    monkeypatch.setattr(memory, "fetch_materializations", lambda *a, **k: read.append(fetch(*a, **k)) or read[-1])
    history = history_of_latest(memory, partitions)
    assert rows_of(history) == expected
    assert sum(len(page.records) for page in read) <= 115
    assert history.checkpoint() is None
    assert rows_of(history_of_latest(memory, partitions, most=20)) == expected[-20:]


def test_a_small_limit_still_gives_the_newest_partition_after_a_backfill(memory):
    defs = monitored(Source(partitions_def=DAYS).asset)
    for number in (8, 2, 1):
        run(defs, memory, partition_key=day(number))
    assert [batch.partition for batch in sentinel.history(memory, "orders", limit=1)] == [day(8)]


def test_a_real_batch_hides_the_seed_of_its_day_and_a_partitions_seeds_are_listed(memory):
    days = dg.DailyPartitionsDefinition("2024-01-01", timezone="America/New_York")
    run(monitored(Source(partitions_def=days).asset), memory, partition_key=day(1))
    sentinel.seed(memory, "orders", {day(0): orders(400), day(1): orders(500)})
    assert [batch.profile.rows for batch in sentinel.history(memory, "orders")] == [1000, 400]
    assert [batch.profile.rows for batch in sentinel.history(memory, "orders", partition=day(0))] == [400]
    with pytest.warns(UserWarning, match="Did you mean 'orders'"):
        sentinel.seed(memory, "ordrs", {})
