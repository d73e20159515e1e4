"""Orphans and matching totals over time, from counts alone."""

from datetime import datetime, timedelta

import sentinel_dagster as sentinel
from sentinel_dagster.records.relations import OrphanCount, Reference, Total

POLICY = sentinel.Policy(
    references={}, skip=["volume", "nulls", "duplicates", "schema", "distribution", "restatement", "duration"]
)


def orphans(rows=0, values=None, *, keys=2000, table=100_000, lag=None):
    values = rows // 2 if values is None else values
    count = OrphanCount(rows=table, values=1900 + values, orphan_rows=rows, orphan_values=values, parent_keys=keys)
    reference = Reference(
        columns=["sku"], parent="products", parent_columns=["sku"], found_by="join", count=count, lag=lag
    )
    return sentinel.Profile(rows=table, references=[reference])


def total(ratio):
    return sentinel.Profile(rows=90, references=[], totals=[Total(column="total", parent="orders", ratio=ratio)])


def failures(profiles, *, hours=24):
    watcher, start = sentinel.Sentinel(policy=POLICY), datetime(2024, 1, 1)
    batches = (watcher.record(each, at=start + n * timedelta(hours=hours)) for n, each in enumerate(profiles))
    return [next((finding.rule for finding in batch.anomalies), None) for batch in batches]


def test_orphans_wait_for_a_parent_that_is_loaded_later_but_not_for_ever():
    growing = [orphans(keys=2000 + 20 * n) for n in range(5)]
    assert failures([*growing, orphans(40, keys=2080), orphans(keys=2100)])[-2:] == [None, None]
    assert failures([*growing, orphans(40, keys=2080), orphans(80, keys=2080)])[-2:] == [None, "orphans"]


def test_a_parent_that_hardly_ever_grows_excuses_nothing():
    assert failures([*[orphans(100, 1)] * 5, orphans(40_000, 1)])[-1] == "orphans"
    assert failures([orphans(keys=1800), *[orphans()] * 8, orphans(600, 300)])[-1] == "orphans"


def test_orphans_that_nobody_mends_never_become_normal():
    found = failures([*[orphans()] * 3, *[orphans(3000)] * 60, orphans(3000, lag=60), *[orphans(3000)] * 60], hours=1)
    assert found[3:] == [*["orphans"] * 60, None, *["orphans"] * 60]


def test_erasing_a_few_parents_of_a_large_table_is_no_fault():
    assert not any(failures([*[orphans(table=10**7)] * 5, orphans(6, keys=1997, table=10**7)]))


def test_a_total_that_has_crept_a_little_still_fails_when_it_parts():
    assert failures(map(total, [1, 1, 1, 0.993, 0.9, 0.9, 0.993])) == [*[None] * 4, "total", "total", None]
    assert not any(failures(map(total, [1, 0.9, 0.5])))
