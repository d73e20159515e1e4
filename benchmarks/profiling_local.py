"""The full profile against pipeline-sentinel's rows, nulls and duplicates, and against DuckDB's SUMMARIZE.

"One pass" reads every value once: `count()` in pandas, `hash_rows()` in Polars.
"""

import time

import duckdb
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
from profiling_support import against, extra_memory_mb, flights, median_seconds, peer

from sentinel_dagster import profile


def compare(name, table, target, *, rounds, peer_seconds=None):
    contenders = {"ours": lambda: profile(table), "one pass": table.count if peer_seconds is None else table.hash_rows}
    if peer_seconds is None:
        contenders["peer"] = lambda: peer(table)
    seconds = {"peer": peer_seconds} | median_seconds(contenders, rounds)
    with duckdb.connect() as connection:
        connection.register("measured", table)
        seconds |= median_seconds({"duckdb": lambda: connection.execute("summarize measured").fetchall()}, 1)
    ours, theirs = seconds["ours"], seconds["peer"]
    print(
        f"{name:24} {ours * 1000:6,.0f} ms = {against(ours / theirs, target)} of the peer's {theirs * 1000:,.0f} ms; "
        f"SUMMARIZE {seconds['duckdb'] / theirs:.2f}x; we cost {ours / seconds['one pass']:.1f} passes",
        flush=True,
    )
    return theirs


def compare_paths(name, table):
    """Shows in CPU time what pandas' own path saves, against converting the frame whole or reading it as a stream."""
    paths = {
        "own path": lambda: profile(table),
        "converted": lambda: profile(pl.from_pandas(table)),
        "streamed": lambda: profile(pa.table(table)),
    }
    seconds = median_seconds(paths, 3, time.process_time)
    print(f"{name:24}", ", ".join(f"{path} {each / seconds['own path']:.2f}x" for path, each in seconds.items()))


def main():
    short = flights()
    profile(short), peer(short[:100])  # Imports.
    long = pd.concat([short.assign(year=2013 + n) for n in range(10)], ignore_index=True)
    print(f"{'flights x 10, pandas':24} extra memory {against(extra_memory_mb(lambda: profile(long)), 300, ' MB')}")
    compare("flights, pandas", short, 0.7, rounds=7)
    peer_seconds = compare("flights x 10, pandas", long, 0.33, rounds=3)
    compare("flights x 10, Polars", pl.from_pandas(long), 0.1, rounds=5, peer_seconds=peer_seconds)
    wide = pd.DataFrame(np.random.default_rng(0).normal(size=(10_000, 1_000))).add_prefix("c")
    compare("10,000 x 1,000, pandas", wide, 1.2, rounds=5)
    compare_paths("flights, pandas", short)
    compare_paths("10,000 x 1,000, pandas", wide)
    day = pl.from_pandas(short[:900])
    print(f"{'900 flights, Polars':24} {median_seconds({'': lambda: profile(day)}, 200)[''] * 1000:6.1f} ms")


if __name__ == "__main__":
    main()
