"""History outlives the runs that made it, and stays cheap for wide and large tables."""

from datetime import UTC, datetime, timedelta

import dagster as dg
import numpy as np
import pytest

import sentinel_dagster as sentinel
from sentinel_dagster.detection import judge
from sentinel_dagster.orchestration.definitions.partitions import timeline_of
from sentinel_dagster.orchestration.store.backups import Upkeep, backed_up_id, backup_events, restored
from sentinel_dagster.orchestration.store.events import PROFILE, as_metadata
from sentinel_dagster.orchestration.store.history import read_history
from sentinel_dagster.records.batch import Batch
from sentinel_dagster.records.finding import Finding
from sentinel_dagster.records.profile import ColumnProfile, Profile
from tests.support.instances import sqlite_instance
from tests.support.projects import DAYS, Source, checks, day, failed, monitored, orders, run

KEY = dg.AssetKey("orders")
POLICY = {"skip": ["duplicates", "distribution", "duration"]}
PASSED = (Finding(check="volume", rule="range", status="pass"),)
LATER = datetime(2100, 1, 1, tzinfo=UTC)


class Shop:
    """One asset whose runs are deleted, all but the last few, before each new one."""

    def __init__(self, instance, shape="unpartitioned", keep=0):
        self.instance, self.keep, self.runs = instance, keep, 0
        partitions = {"daily": DAYS, "static": dg.StaticPartitionsDefinition(["A", "B"])}.get(shape)
        self._key = {"daily": day, "static": lambda n: "A"}.get(shape, lambda n: None)
        self.source = Source(partitions_def=partitions)
        asset, policy = self.source.asset, POLICY
        if shape in ("shared step", "external"):
            asset = dg.AssetSpec("orders") if shape == "external" else dg.asset(name="orders")(lambda: None)
            policy = {**POLICY, "source": lambda: self.source.table}
        self.defs = monitored(asset, policy=policy)

    def delete_runs(self):
        for old in self.instance.get_runs()[self.keep :]:
            self.instance.delete_run(old.run_id)

    def run(self, table):
        self.delete_runs()
        self.source.table, self.runs = table, self.runs + 1
        return run(self.defs, self.instance, partition_key=self._key(self.runs))


def spoiled(seed):
    return orders(seed=seed).drop(columns="country").assign(amount=np.nan)


@pytest.mark.parametrize(
    ("shape", "keep"), [("unpartitioned", 0), ("daily", 0), ("static", 2), ("shared step", 0), ("external", 2)]
)
def test_checks_learn_fail_and_stay_accepted_while_runs_are_deleted(shape, keep, memory):
    shop = Shop(memory, shape, keep)
    results = [shop.run(orders(seed=n)) for n in range(4)]
    assert "from 3 earlier" in checks(results[-1])["volume"].description
    for n in range(3):
        assert failed(shop.run(spoiled(n))) == {"nulls", "schema"}

    shop.delete_runs()
    sentinel.accept(memory, KEY, by="Ann")
    shop.keep = 0
    assert not failed(shop.run(spoiled(3)))
    assert [batch.acceptance.by for batch in sentinel.history(memory, KEY) if batch.acceptance] == ["Ann"]


def test_an_acceptance_can_be_undone_after_its_run_is_gone_and_a_wipe_restarts_learning(tmp_path):
    with sqlite_instance(tmp_path) as instance:
        shop = Shop(instance)
        for n in range(3):
            shop.run(orders(seed=n))
        assert failed(shop.run(orders(100))) == {"volume"}
        sentinel.accept(instance, KEY)
        shop.delete_runs()
        assert [anomaly.check for anomaly in sentinel.accept(instance, KEY, undo=True).anomalies] == ["volume"]
        assert failed(shop.run(orders(100))) == {"volume"}

        instance.wipe_assets([KEY])
        assert "learning: 0 of 3" in checks(shop.run(orders(100)))["volume"].description


def test_batches_without_a_backup_get_one_from_the_next_check_less_what_has_become_private(memory):
    @dg.asset(name="orders")
    def unchecked():
        return dg.MaterializeResult(metadata={PROFILE: as_metadata(sentinel.profile(orders()))})

    for _ in range(3):
        dg.materialize([unchecked], instance=memory)
    shop = Shop(memory, keep=9)
    shop.defs = monitored(shop.source.asset, policy={**POLICY, "private": ["country"]})
    shop.run(orders())
    shop.keep = 0
    assert "from 4 earlier" in checks(shop.run(orders()))["volume"].description
    backups = [restored(event) for event in memory.fetch_observations(KEY, limit=99).records if backed_up_id(event)]
    assert len(backups) == 5
    assert not any('"DE"' in batch.as_json() for batch in backups)


def store(instance, profile, number, partitions=None, *, at=None, backup=True):
    """Stores a passing batch as a check would, and gives it with the history that it had."""
    partition = partitions and day(number)
    metadata = {PROFILE: as_metadata(profile)}
    instance.report_runless_asset_event(dg.AssetMaterialization(KEY, partition=partition, metadata=metadata))
    storage_id = instance.fetch_materializations(KEY, limit=1).records[0].storage_id
    at = at or DAYS.start_time_for_partition_key(day(number))
    batch = Batch(at=at, profile=profile, findings=PASSED, partition=partition, storage_id=storage_id)
    history = read_history(instance, KEY, batch, timeline_of(partitions, partition), sentinel.Policy())
    for event in backup_events(instance, KEY, batch, history.upkeep()) if backup else ():
        instance.report_runless_asset_event(event)
    return batch, history


@pytest.mark.parametrize("partitions", [None, DAYS], ids=["unpartitioned", "daily"])
def test_a_wide_table_is_read_from_a_few_backups_and_keeps_its_whole_volume_history(partitions, memory, monkeypatch):
    monkeypatch.setattr("sentinel_dagster.records.batch.MAX_DETAILED_COLUMNS", 10)
    columns = {"a": ColumnProfile(type="number", nulls=0)}
    for number in range(50):
        store(memory, Profile(rows=number, columns=columns), number, partitions)

    read, fetch = [], memory.fetch_materializations
    monkeypatch.setattr(memory, "fetch_materializations", lambda *a, **k: read.append(fetch(*a, **k)) or read[-1])
    _, history = store(memory, Profile(rows=50, columns=columns), 50, partitions)
    assert [batch.profile.rows for batch in history.batches] == list(range(50))
    assert sum(bool(batch.profile.columns) for batch in history.batches) == 28
    assert sum(len(page.records) for page in read) == 1  # That of `store` itself.


@pytest.mark.parametrize("partitions", [None, DAYS], ids=["unpartitioned", "daily"])
def test_a_late_backup_does_not_replace_what_a_concurrent_check_found(partitions, memory):
    first, _ = store(memory, Profile(rows=1), 0, partitions, backup=False)
    second, history = store(memory, Profile(rows=2), 1, partitions, at=None if partitions else LATER, backup=False)
    stale = first.model_copy(update={"run_id": "run", "findings": ()})
    remeasured = first.model_copy(update={"profile": Profile(rows=11)})
    for batch, upkeep in ((remeasured, Upkeep()), (second, Upkeep([stale], history.seen))):
        for event in backup_events(memory, KEY, batch, upkeep):
            memory.report_runless_asset_event(event)
    _, history = store(memory, Profile(rows=3), 2, partitions, at=None if partitions else LATER + timedelta(1))
    assert [batch.profile.rows for batch in history.batches] == [11, 2]


def test_an_hourly_table_that_is_scanned_once_a_day_learns_from_scans_beyond_the_newest_batches(memory, monkeypatch):
    monkeypatch.setattr("sentinel_dagster.records.batch.MAX_DETAILED_COLUMNS", 10)
    scan = Profile(rows=1000, columns={"a": ColumnProfile(type="number", nulls=0)})
    catalog = Profile(rows=1000, scan="counts", scanned_today=True, columns={"a": ColumnProfile(type="number")})
    for hour in range(97):
        batch, history = store(memory, catalog if hour % 24 else scan, 0, at=LATER + timedelta(hours=hour))
    nulls = scan.model_copy(update={"columns": {"a": ColumnProfile(type="number", nulls=500)}})
    (anomaly,) = [each for each in judge(nulls, history.batches, sentinel.Policy(), at=batch.at) if each.failed]
    assert anomaly.message.endswith("from 4 earlier days.")
