"""The SQL engine on 3.4 million flights in DuckDB, against DuckDB's own SUMMARIZE, and its memory as the table grows."""

import multiprocessing
import statistics
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor

import duckdb
from profiling_support import against, extra_memory_mb, flights

from sentinel_dagster import Policy, SqlTable, profile

COPIES = {"small": 10, "large": 40}
ROUNDS = 3
MEMORY_LIMIT = "128MB"
"""DuckDB runs in our process, and fills with cached pages whatever memory it is given."""


def write(path):
    with duckdb.connect(path) as connection:
        connection.register("flights", flights())
        for name, copies in COPIES.items():
            rows = f"select flights.* replace (year + copy as year) from range({copies}) as copies(copy), flights"
            connection.execute(f"create table {name} as {rows}")


def cpu_seconds(contenders):
    seconds = {name: [] for name in contenders}
    for _ in range(ROUNDS):
        for name, run in contenders.items():
            started = time.process_time()
            run()
            seconds[name].append(time.process_time() - started)
    return [statistics.median(times) for times in seconds.values()]


def statements_that_read(connection):
    statements = []

    def run(sql):
        statements.append(sql)
        return connection.execute(sql).fetchall()

    policy = Policy(segment_by="origin", metrics={"miles": "sum(distance)"})
    profile(SqlTable("small", run, dialect="duckdb"), policy=policy)
    return sum('FROM "small"' in sql for sql in statements)


def memory(path, name):
    with duckdb.connect(path, read_only=True, config={"memory_limit": MEMORY_LIMIT, "threads": 1}) as connection:
        connection.execute("create temp table imports as select 1 as n")
        profile(SqlTable("imports", connection))
        return extra_memory_mb(lambda: profile(SqlTable(name, connection)))


def main(path):
    write(path)
    with duckdb.connect(path, read_only=True) as connection:
        table = SqlTable("small", connection)
        rows = profile(table).rows
        ours, summarize = cpu_seconds(
            {"ours": lambda: profile(table), "SUMMARIZE": lambda: connection.execute("summarize small").fetchall()}
        )
        print(f"{rows:,} rows in {ours:.2f} s of CPU; of SUMMARIZE's {summarize:.2f} s, {against(ours / summarize, 0.25)}")
        print(f"Statements that read the table, with segments and a metric: {against(statements_that_read(connection), 3, '')}")
    used = []
    for name in COPIES:
        with ProcessPoolExecutor(1, mp_context=multiprocessing.get_context("spawn")) as process:
            used.append(process.submit(memory, path, name).result())
    print(
        f"Extra memory with DuckDB limited to {MEMORY_LIMIT}: {used[0]:.0f} MB, and {used[1]:.0f} MB for four times "
        f"the rows, {against(used[1] / used[0], 1.25)}"
    )


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        main(f"{folder}/flights.duckdb")
