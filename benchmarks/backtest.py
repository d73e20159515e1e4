"""A backtest of nycflights13 by day, against reading the same file and profiling it whole.

python benchmarks/backtest.py

The data is nycflights13 (CC0), from the US Bureau of Transportation Statistics and Hadley Wickham.
"""

import json
import subprocess
import sys
import sysconfig
import tempfile
import time
import zipfile
from importlib.metadata import distribution
from pathlib import Path

import polars as pl

import sentinel_dagster as sentinel
from sentinel_dagster.backtest.periods import row_times, split
from sentinel_dagster.backtest.replay import profiled, replay
from sentinel_dagster.backtest.table_files import read_table

TARGET = 20
ZONE = "America/New_York"
BLIZZARD = ["2013-02-08", "2013-02-09"]
PROFILE_WHOLE = (
    "import sys, pathlib, sentinel_dagster; from sentinel_dagster.backtest.table_files import read_table; "
    "sentinel_dagster.profile(read_table(pathlib.Path(sys.argv[1])).table)"
)


def write_files(folder):
    archive = distribution("nycflights13").locate_file("nycflights13/data/flights.csv.zip")
    with zipfile.ZipFile(archive) as zipped:
        csv = Path(zipped.extract("flights.csv", folder))
    pl.read_csv(csv, null_values="NA", try_parse_dates=True).write_parquet(folder / "flights.parquet")
    return [folder / "flights.parquet", csv]


def fastest(work, repeats):
    """The least of some wall times, and the last result."""
    seconds = []
    for _ in range(repeats):
        start = time.perf_counter()
        result = work()
        seconds.append(time.perf_counter() - start)
    return min(seconds), result


def as_commands(file):
    """Each in a process of its own, as a user runs it."""
    entry_point = Path(sysconfig.get_path("scripts")) / "sentinel"
    backtest = [entry_point, "backtest", file, "--time-column", "time_hour", "--timezone", ZONE, "--json"]
    whole, _ = fastest(lambda: subprocess.check_output([sys.executable, "-c", PROFILE_WHOLE, file]), 3)
    replayed, output = fastest(lambda: subprocess.check_output(backtest), 2)
    errors = [found for found in json.loads(output)["anomalies"] if found["severity"] in ("HIGH", "CRITICAL")]
    return whole, replayed, sorted({found["at"][:10] for found in errors})


def in_process(file):
    """With every import already paid for."""

    def profile_days():
        read = read_table(file)
        days = split(read.table, row_times(read, "time_hour", None, ZONE), "day").tables
        return list(profiled(days, sentinel.Policy()))

    whole, _ = fastest(lambda: sentinel.profile(read_table(file).table), 3)
    profiling, steps = fastest(profile_days, 2)
    judging, _ = fastest(lambda: replay(steps, sentinel.Policy()), 2)
    return whole, profiling, judging


def report(label, whole, replayed):
    verdict = "met" if replayed / whole < TARGET else "MISSED"
    print(f"{label:<36}{whole:>8.2f} s{replayed:>9.2f} s{replayed / whole:>8.1f}×   under {TARGET}×: {verdict}")


def main():
    print(f"{'':<36}{'whole':>10}{'backtest':>11}{'ratio':>9}")
    with tempfile.TemporaryDirectory() as folder:
        for file in write_files(Path(folder)):
            whole, replayed, days = as_commands(file)
            report(f"{file.name}, command", whole, replayed)
            whole, profiling, judging = in_process(file)
            report(f"{file.name}, without start-up", whole, profiling + judging)
            print(f"  reading and 365 profiles {profiling:.2f} s, three trials of 365 judgements {judging:.2f} s")
            print(f"  errors on {', '.join(days)}: the blizzard is {'found' if {*BLIZZARD} <= {*days} else 'MISSED'}")


if __name__ == "__main__":
    main()
