"""The SQL engine on 3.4 million flights in DuckDB, against its SUMMARIZE, and its memory as the table grows."""

import multiprocessing
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from dataclasses import replace

import duckdb
from profiling_support import against, extra_memory_mb, flights, median_seconds

from sentinel_dagster import Policy, SqlTable, profile

COPIES = {"small": 10, "large": 40}
ROUNDS = 3
MEMORY_LIMIT = "128MB"
"""DuckDB runs in our process, and fills with cached pages whatever memory it is given."""


def write(path):
    with duckdb.connect(path) as connection:
        connection.execute("set enable_progress_bar = false")
        connection.register("flights", flights())
        for name, copies in COPIES.items():
            rows = f"select flights.* replace (year + copy as year) from range({copies}) as copies(copy), flights"
            connection.execute(f"create table {name} as {rows}")


def statements_that_read(connection):
    statements = []

    def run(sql):
        statements.append(sql)
        return connection.execute(sql).fetchall()

    policy = Policy(segment_by="origin", metrics={"miles": "sum(distance)"})
    profile(SqlTable("small", run, dialect="duckdb"), policy=policy)
    return sum('FROM "small"' in sql for sql in statements)


def connect(path):
    connection = duckdb.connect(path, read_only=True, config={"memory_limit": MEMORY_LIMIT, "threads": 1})
    return connection.execute("set enable_progress_bar = false")


def query(path, sql):
    with connect(path) as connection:
        return connection.execute(sql).fetchall()


def process():
    return ProcessPoolExecutor(1, mp_context=multiprocessing.get_context("spawn"))


def memory(path, name, apart):
    """With the database `apart`, in a process of its own, the memory is the engine's alone."""
    with process() as server, connect(path) as connection:

        def run(sql):
            # Each statement has a new session there, so none is in a transaction.
            return [(object(),)] if "txid_current" in sql else server.submit(query, path, sql).result()

        table = SqlTable(name, run if apart else connection, dialect="duckdb")
        profile(replace(table, where="false"))
        return extra_memory_mb(lambda: profile(table))


def main(path):
    write(path)
    with duckdb.connect(path, read_only=True) as connection:
        table = SqlTable("small", connection.execute("set enable_progress_bar = false"))
        rows = profile(table).rows
        contenders = {
            "ours": lambda: profile(table),
            "SUMMARIZE": lambda: connection.execute("summarize small").fetchall(),
        }
        ours, summarize = median_seconds(contenders, ROUNDS, time.process_time).values()
        print(
            f"{rows:,} rows in {ours:.2f} s of CPU; of SUMMARIZE's {summarize:.2f} s, {against(ours / summarize, 0.25)}"
        )
        reads = statements_that_read(connection)
        print(f"Statements that read the table, with segments and a metric: {against(reads, 3, '')}")
    for apart in (True, False):
        used = []
        for name in COPIES:
            with process() as alone:
                used.append(alone.submit(memory, path, name, apart).result())
        whose = "of the engine" if apart else f"with DuckDB's own, limited to {MEMORY_LIMIT}"
        growth = against(used[1] / used[0], 1.1) if apart else f"{used[1] / used[0]:.2f}x"
        print(f"Extra memory {whose}: {used[0]:.0f} MB, and {used[1]:.0f} MB for four times the rows, {growth}")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        main(f"{folder}/flights.duckdb")
