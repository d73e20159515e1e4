"""Parquet and Delta tables of 7.5 and 30 million flights, each profiled in a process of its own."""

import multiprocessing
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
from deltalake import convert_to_deltalake
from profiling_support import against, flights, memory_mb

from sentinel_dagster import Policy, profile

COPIES = {"small": 23, "large": 90}


def write(root):
    """Each table is one Parquet file, which is also the only file of a Delta table."""
    table = pa.Table.from_pandas(flights())
    for size, copies in COPIES.items():
        (root / size).mkdir()
        with pq.ParquetWriter(root / size / "flights.parquet", table.schema) as writer:
            for copy in range(copies):
                writer.write_table(table.set_column(0, "year", pa.repeat(2013 + copy, len(table))))
        convert_to_deltalake(root / size)


def measure(path, policy=None):
    profile(pa.table({"imports": [1]}))
    started = time.perf_counter()
    measured = profile(path, policy=policy)
    return measured.rows, time.perf_counter() - started, memory_mb("VmHWM")


def one_pass(path):
    started = time.perf_counter()
    for _ in pq.ParquetFile(path).iter_batches():
        pass
    return time.perf_counter() - started


def alone(function, *arguments):
    with ProcessPoolExecutor(1, mp_context=multiprocessing.get_context("spawn")) as process:
        return process.submit(function, *arguments).result()


def main(root):
    write(root)
    reading = one_pass(root / "large/flights.parquet")
    for name, inside in {"Parquet": "flights.parquet", "Delta": ""}.items():
        few, quick, _ = alone(measure, root / "small" / inside)
        rows, seconds, peak = alone(measure, root / "large" / inside)
        print(
            f"{name:8} {rows:,} rows in {seconds:.1f} s, {seconds / reading:.1f} times reading them; "
            f"peak memory {against(peak, 1500, ' MB')}; "
            f"time a row, against {few:,} rows, {against(seconds / rows / (quick / few), 1.25)}",
            flush=True,
        )
    counts_only = Policy(skip=["duplicates", "distribution"])
    print(f"Delta, counts only: {alone(measure, root / 'large', counts_only)[1]:.1f} s")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        main(Path(folder))
