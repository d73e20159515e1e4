"""What a batch adds to Dagster's event log, by the age of its table: python benchmarks/event_bytes.py

Ten assets of 12 columns are run daily under a moved clock. The bytes are the mean of the last runs, and include the
events that are stored outside the run. Set PYTHONPATH to measure another checkout of the package.
"""

import os
import warnings
from datetime import UTC, datetime, timedelta

import dagster as dg
import numpy as np
import pandas as pd
import time_machine
from overhead import CHAIN, QUIET, table

import sentinel_dagster as sentinel

RUNS, COUNTED, ROWS_A_DAY = 8, 4, 40
START = datetime(2024, 5, 1, 6, tzinfo=UTC)


def orders(days: int | None) -> pd.DataFrame:
    """Gives a table that held so many days when monitoring began, or one with no time column."""
    if days is None:
        return table(datetime.now(UTC).day, rows=5000, numbers=8, texts=4)
    whole = table(0, rows=ROWS_A_DAY * (days + RUNS), numbers=7, texts=4)
    seconds = np.sort(np.random.default_rng(0).integers(0, 86_400 * (days + RUNS), len(whole)))
    whole["ordered_at"] = pd.Timestamp(START.date() - timedelta(days=days)) + pd.to_timedelta(seconds, unit="s")
    return whole[whole.ordered_at < pd.Timestamp(datetime.now(UTC).date())]


def bytes_for_each_asset(days: int | None, *, monitored: bool) -> float:
    defs = dg.Definitions([dg.asset(name=f"a{n}")(lambda: orders(days)) for n in range(CHAIN)])
    job = (sentinel.monitor(defs) if monitored else defs).resolve_implicit_global_asset_job_def()
    sizes, runless = [], 0
    with dg.DagsterInstance.ephemeral() as instance:
        for day in range(RUNS):
            with time_machine.travel(START + timedelta(days=day)):
                run_id = job.execute_in_process(QUIET, instance=instance).run_id
            outside = instance.all_logs("")
            sizes.append(sum(len(dg.serialize_value(e)) for e in (*instance.all_logs(run_id), *outside[runless:])))
            runless = len(outside)
    return sum(sizes[-COUNTED:]) / COUNTED / CHAIN


def main() -> None:
    os.environ["DAGSTER_DISABLE_TELEMETRY"] = "1"
    warnings.simplefilter("ignore")
    plain = bytes_for_each_asset(None, monitored=False)
    print(f"{'Not monitored':<20}{plain / 1000:6.1f} kB")
    for name, days in (("No time column", None), ("90 days", 90), ("Ten years", 3650)):
        size = bytes_for_each_asset(days, monitored=True)
        print(f"{name:<20}{size / 1000:6.1f} kB = {size / plain:.1f}×", flush=True)


if __name__ == "__main__":
    main()
