"""What a DuckDB table above the size limit costs, as ratios in one run: python benchmarks/big_table.py

The table is judged by its recent days. That is compared with a table of a quarter of its age and the same rows a day,
which should cost about as much, and with a scan of every row. Then yesterday loses most of its rows.
"""

import argparse
import tempfile
import time
from datetime import UTC, datetime, timedelta
from pathlib import Path

import duckdb
from profiling_support import against

import sentinel_dagster as sentinel
from sentinel_dagster.profiling.sql import dialects

DAYS = 1_500
BATCHES = 3


def create(database: duckdb.DuckDBPyConnection, name: str, days: int, daily: int) -> sentinel.SqlTable:
    """Creates a table of events that ends yesterday, in the order of their times."""
    database.execute(f"""
        create table {name} as
        select n as id, current_date - {days} + to_microseconds(n * (86400000000 // {daily})) as happened_at,
            n % 97 * 1.5 as amount, nullif(n % 20, 0) as quantity, n % 3 = 0 as paid
        from range({days * daily}) as t(n)
    """)
    return sentinel.SqlTable(name, database)


def seconds_a_batch(watch: sentinel.Sentinel, table: sentinel.SqlTable, batches: int) -> float:
    """Gives the least CPU time that it takes to measure and judge the table."""
    times = []
    for _ in range(batches):
        started = time.process_time()
        batch = watch.record(table)
        times.append(time.process_time() - started)
        assert batch.profile.periods and not batch.anomalies, (batch.profile.notes, batch.anomalies)
    return min(times)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=100_000_000)
    options = parser.parse_args()
    # Both tables are to be above the limit, whatever their size.
    dialects.base.MAX_SCANNED_ROWS = dialects.duckdb.MAX_SCANNED_ROWS = min(50_000_000, options.rows // 5)
    with tempfile.TemporaryDirectory() as scratch, duckdb.connect(Path(scratch, "big.duckdb")) as database:
        database.execute("set timezone = 'UTC'")
        old = create(database, "old", DAYS, options.rows // DAYS)
        young = create(database, "young", DAYS // 4, options.rows // DAYS)
        recent = seconds_a_batch(watch := sentinel.Sentinel(), old, BATCHES)
        younger = seconds_a_batch(sentinel.Sentinel(), young, BATCHES)
        whole = seconds_a_batch(sentinel.Sentinel(policy=sentinel.Policy(scan="full", skip="duplicates")), old, 1)
        database.execute("delete from old where happened_at >= current_date - 1 and id % 5 > 0")
        anomalies = watch.check(old).anomalies
    print(f"{options.rows:,} rows in {DAYS:,} days: {recent:.2f} s of CPU a batch")
    print(f"against a quarter of its age   {against(recent / younger, 1.3)}")
    print(f"against a scan of every row    {against(recent / whole, 0.2)}")
    yesterday = str(datetime.now(UTC).date() - timedelta(days=1))
    print(next((each.message for each in anomalies if yesterday in each.message), "MISSED: yesterday's loss"))


if __name__ == "__main__":
    main()
