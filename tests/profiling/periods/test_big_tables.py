"""A table above the size limit is read by its recent days, and its older periods in turn."""

import json
from datetime import date, timedelta

import numpy as np
import pytest

from sentinel_dagster import SqlTable
from sentinel_dagster.profiling.sql import dialects
from sentinel_dagster.profiling.sql.metering import METER, Meter, Refusal
from tests.profiling.periods.tables import NOW, by_day, measured
from tests.support.databases import Spy

DAYS = 300
DAILY = {"duckdb": 4_000, "postgres": 200, "snowflake": 200}


def on(*names):
    return pytest.mark.parametrize("database", names, indirect=True)


@pytest.fixture
def big(database, monkeypatch):
    """A table that ends yesterday, in the order of `day`, with two and a half times the rows that may be scanned."""
    daily = DAILY[database.dialect]
    for module in (dialects.base, dialects.duckdb):
        monkeypatch.setattr(module, "MAX_SCANNED_ROWS", DAYS * daily * 2 // 5)
    ago = f"cast(cast('{NOW.date()}' as date) - ({{}}) * interval '1 day' as date)".format
    database.run(
        f"create table t as select {ago(f'n * 7919 % {DAYS}')} as shuffled, "
        f"{ago(f'{DAYS} - cast(floor(n / {daily}) as int)')} as day, cast(n % 10 + 0.5 as float) as amount, "
        f"nullif(n % 4, 0) as sometimes from generate_series(cast(0 as bigint), {DAYS * daily - 1}) as g(n)"
    )
    return SqlTable("t", database.connection)


def read_now(periods):
    """The days that each period has which was not carried forward."""
    return int(periods.table.days[~periods.table.carried].sum())


@on("duckdb")
def test_the_recent_days_are_read_by_the_column_that_orders_the_table(database, big):
    found = measured((spy := Spy(database)).table())
    assert (found.scan, found.rows, found.periods.column) == ("counts", DAYS * 4_000, "day")
    assert by_day(found.periods) == {NOW.date() - timedelta(days=n): 4_000 for n in range(1, 65)}
    assert set(found.periods.table.nulls["sometimes"]) == {1_000} and set(found.periods.table.sums["amount"]) == {
        20_000
    }
    assert "recent days were read" in found.notes[0]
    assert all('"day" >=' in sql for sql in spy.reads() if "amount" in sql)


@on("duckdb")
def test_older_periods_are_read_in_turn_and_a_loss_among_them_is_found(database, big):
    batches = [measured(big)]
    while batches[-1].periods.next_turn is None:
        batches.append(measured(big, batches[-1]))
    whole, known = measured(big, batches[-1], scan="full").periods.table, batches[-1].periods.table
    assert 8 <= len(batches) <= 12 and known.carried.any()
    assert (known.on(whole.bounds).rows == whole.rows).all() and (known.nulls["sometimes"] == known.rows / 4).all()

    database.run("delete from t where day = '2023-10-10'")
    for _ in range(10):
        batches.append(measured(big, batches[-1]))
    assert max(read_now(each.periods) for each in batches) < 110
    lost = known.rows - batches[-1].periods.table.rows
    assert (known.starts[lost != 0].tolist(), lost.sum()) == ([date(2023, 10, 8)], 4_000)


@on("duckdb")
def test_days_are_carried_forward_as_time_passes_and_a_load_that_stopped_still_shows(big):
    first = measured(big)
    later = measured(big, first, now=NOW + timedelta(days=50)).periods
    assert later.newest == first.periods.newest and by_day(later).items() > by_day(first.periods).items()
    assert np.array_equal(later.table.carried[-64:], [True] * 27 + [False] * 37)


@on("duckdb")
def test_the_daily_limits_hold_for_the_recent_days_and_for_the_turn(big):
    class Allowing(Meter):
        def __init__(self, scans):
            self.scans = scans

        def reserve(self, size, passes=2):
            self.scans -= size > 0
            return Refusal("a limit is reached") if self.scans < 0 else None

    def within(scans):
        token = METER.set(Allowing(scans))
        try:
            return measured(big)
        finally:
            METER.reset(token)

    assert within(0).periods is None and "a limit is reached" in within(0).notes[0]
    assert (read_now(within(1).periods), within(1).periods.next_turn) == (36, None)


@on("duckdb")
def test_a_table_that_no_day_has_room_for_is_read_by_its_recent_days(big, monkeypatch):
    class Small(Meter):
        def reserve(self, size, passes=2):
            return Refusal("no day has room for it", too_large=True) if size > 20_000_000 else None

    for module in (dialects.base, dialects.duckdb):
        monkeypatch.setattr(module, "MAX_SCANNED_ROWS", 50_000_000)
    token = METER.set(Small())
    found = measured(big)
    METER.reset(token)
    assert found.periods.table.carried is not None and "since no day has room for it" in found.notes[0]


@on("postgres")
def test_postgres_reads_recent_days_only_through_an_index(database, big):
    database.run("analyze t")
    assert measured((spy := Spy(database)).table()).periods is None and spy.reads() == []
    database.run("create index on t (day)")
    assert set(by_day(measured(big).periods).values()) == {200}


@on("snowflake")
@pytest.mark.parametrize(("assigned", "is_read"), [(10, True), (95, False)])
def test_snowflake_asks_how_many_micro_partitions_would_be_read(database, big, assigned, is_read):
    def run(sql):
        sizes = {"partitionsTotal": 100, "partitionsAssigned": assigned if '"DAY"' in sql else 100, "bytesAssigned": 9}
        return [(json.dumps({"GlobalStats": sizes}),)] if sql.startswith("EXPLAIN USING JSON") else database.run(sql)

    periods = measured(SqlTable("t", run, dialect="snowflake")).periods
    assert (periods and set(by_day(periods).values())) == ({200} if is_read else None)
