"""The demo: a bronze → silver → gold pipeline over New York's flights of 2013, and the blizzard that hit it.

dagster dev -w workspace.yaml    plays it in Dagster's UI
python definitions.py            plays it in the terminal

The data is nycflights13 (CC0), from the US Bureau of Transportation Statistics and Hadley Wickham.
"""

import os
import sys
import tempfile
from collections.abc import Iterator
from contextlib import redirect_stderr
from functools import cache
from importlib.metadata import distribution
from pathlib import Path
from typing import Literal

import dagster as dg
import pandas as pd
from dagster_deltalake import LocalConfig
from dagster_deltalake_pandas import DeltaLakePandasIOManager

import sentinel_dagster as sentinel

DAYS = dg.DailyPartitionsDefinition("2013-01-01", end_date="2014-01-01")
BY_DAY = {"partition_expr": "day"}
HISTORY = [f"{day:%F}" for day in pd.date_range("2013-01-01", "2013-02-06")]
BLIZZARD = ["2013-02-07", "2013-02-08"]
DAYS_AFTER = ["2013-02-09", "2013-02-10", "2013-02-11", "2013-02-12"]

RULES = {"departed": "dep_time IS NOT NULL", "has_distance": "distance > 0"}


@cache
def all_flights() -> pd.DataFrame:
    # The package no longer imports, so its file is read directly.
    file = distribution("nycflights13").locate_file("nycflights13/data/flights.csv.zip")
    table = pd.read_csv(str(file), dtype=dict.fromkeys(["carrier", "tailnum", "origin", "dest"], "string"))
    columns = ["carrier", "flight", "tailnum", "origin", "dest", "distance", "sched_dep_time", "dep_time", "dep_delay"]
    return table[columns].assign(
        half_day=(table["hour"] < 12).map({True: "AM", False: "PM"}).astype("string"),
        day=pd.to_datetime(table[["year", "month", "day"]]).astype("date32[pyarrow]"),
    )


def flights_on(day: str) -> pd.DataFrame:
    table = all_flights()
    return table[table["day"] == pd.Timestamp(day).date()].reset_index(drop=True)


class Fault(dg.Config):
    fault: Literal["none", "volume", "nulls", "duplicates", "schema"] = "none"


@dg.asset(key_prefix="bronze", group_name="bronze", partitions_def=DAYS, metadata=BY_DAY, owners=["team:ingest"])
def flights(context: dg.AssetExecutionContext, config: Fault) -> pd.DataFrame:
    """Every flight scheduled from New York that day. Set `fault` in the run's config to break it."""
    table = flights_on(context.partition_key)
    return {
        "none": table,
        "volume": table.iloc[::4],
        "nulls": table.assign(dest=table["dest"].mask(table["carrier"] == "DL")),
        "duplicates": pd.concat([table, table.iloc[::10]]),
        "schema": table.drop(columns="tailnum"),
    }[config.fault].reset_index(drop=True)


@dg.multi_asset(
    ins={"flights": dg.AssetIn(["bronze", "flights"])},
    outs={
        "departures": dg.AssetOut(
            key_prefix="silver", metadata={**BY_DAY, "sentinel": {"max_quarantine_rate": 0.2}}, owners=["team:ops"]
        ),
        "rejected": dg.AssetOut(key_prefix="silver", metadata=BY_DAY, owners=["team:ops"]),
    },
    group_name="silver",
    partitions_def=DAYS,
)
def departures(flights: pd.DataFrame) -> tuple[pd.DataFrame, pd.DataFrame]:
    """The flights that left, and apart from them the rows that break a rule."""
    split = sentinel.quarantine(flights, rules=RULES, by="origin")
    return split.valid.reset_index(drop=True), split.rejected.reset_index(drop=True)


GOLD = {"key_prefix": "gold", "group_name": "gold", "partitions_def": DAYS, "metadata": BY_DAY}
FROM_SILVER = {"departures": dg.AssetIn(["silver", "departures"])}


@dg.asset(**GOLD, ins=FROM_SILVER, owners=["team:analytics"])
def route_delays(departures: pd.DataFrame) -> pd.DataFrame:
    """How many flights each route had, and how late they left."""
    routes = departures.groupby(["day", "origin", "dest"], as_index=False)
    return routes.agg(flights=("flight", "size"), mean_delay=("dep_delay", "mean"))


@dg.asset(**GOLD, ins=FROM_SILVER, owners=["team:finance"])
def carrier_miles(departures: pd.DataFrame) -> pd.DataFrame:
    """The miles that each carrier flew."""
    return departures.groupby(["day", "carrier"], as_index=False).agg(miles=("distance", "sum"))


pipeline = dg.define_asset_job("pipeline", executor_def=dg.in_process_executor)


def load_history(instance: dg.DagsterInstance) -> None:
    """A warm start: the weeks before the blizzard, as history for each asset."""
    bronze = {day: flights_on(day) for day in HISTORY}
    silver = {day: departures(table)[0] for day, table in bronze.items()}
    sentinel.seed(instance, "bronze/flights", bronze)
    sentinel.seed(instance, "silver/departures", silver)
    for gold in (route_delays, carrier_miles):
        sentinel.seed(instance, gold.key, {day: gold(table) for day, table in silver.items()})


@dg.op
def seed_history(context: dg.OpExecutionContext) -> None:
    load_history(context.instance)


@dg.job(executor_def=dg.in_process_executor, resource_defs={"io_manager": dg.mem_io_manager})
def warm_start() -> None:
    seed_history()


def story(name: str, steps: list[dg.RunRequest], status: dg.DefaultSensorStatus) -> dg.SensorDefinition:
    @dg.sensor(name=name, jobs=[warm_start, pipeline], default_status=status, minimum_interval_seconds=3)
    def one_run_at_a_time(context: dg.SensorEvaluationContext) -> Iterator[dg.RunRequest]:
        played = int(context.cursor or 0)
        if played < len(steps) and all(run.is_finished for run in context.instance.get_runs(limit=1)):
            context.update_cursor(str(played + 1))
            yield steps[played]

    return one_run_at_a_time


def runs_of(days: list[str]) -> list[dg.RunRequest]:
    return [dg.RunRequest(job_name=pipeline.name, partition_key=day) for day in days]


class LocalDeltaIOManager(DeltaLakePandasIOManager):
    # The Launchpad drops an empty `storage_options` from its default config, so it needs a default here.
    storage_options: LocalConfig = LocalConfig()


def project(storage: str) -> dg.Definitions:
    plain = dg.Definitions(
        assets=[flights, departures, route_delays, carrier_miles],
        jobs=[pipeline],
        sensors=[
            story(
                "blizzard",
                [dg.RunRequest(job_name=warm_start.name), *runs_of(BLIZZARD)],
                dg.DefaultSensorStatus.RUNNING,
            ),
            story("days_after", runs_of(DAYS_AFTER), dg.DefaultSensorStatus.STOPPED),
        ],
        resources={"io_manager": LocalDeltaIOManager(root_uri=storage, overwrite_schema=True)},
    )
    webhooks = [sentinel.Webhook(url=dg.EnvVar("DEMO_WEBHOOK_URL"))] if "DEMO_WEBHOOK_URL" in os.environ else []
    return sentinel.monitor(plain, selection='not key:"silver/rejected"', channels=webhooks)


defs = project(os.environ.get("DEMO_STORAGE", str(Path(__file__).parent / ".demo")))


def play_in_terminal() -> None:
    from rich.console import Console
    from rich.progress import track

    console = Console(highlight=False, markup=False, soft_wrap=True)
    with tempfile.TemporaryDirectory() as storage, dg.DagsterInstance.ephemeral() as instance:
        played = project(storage)
        with console.status(f"Loading {len(HISTORY)} days of history"):
            load_history(instance)
        console.print(f"Loaded {HISTORY[0]} to {HISTORY[-1]} as history.")
        quiet = {"loggers": {"console": {"config": {"log_level": "CRITICAL"}}}}
        job = played.resolve_job_def(pipeline.name)
        for day in track(BLIZZARD, "Running the pipeline", console=console, transient=True):
            results = job.execute_in_process(quiet, instance=instance, partition_key=day).get_asset_check_evaluations()
            failed = [result for result in results if not result.passed]
            console.print(
                f"\n{day}: the run succeeded, and {len(failed)} of {len(results)} checks failed.", style="bold"
            )
            for result in failed:
                console.print(f"  ✗ {result.asset_key.to_user_string()} {result.check_name}", style="red")
                console.print(f"    {result.description}")
        console.print("\nThe alert:", style="bold")
        with dg.build_sensor_context(instance=instance, definitions=played) as context, redirect_stderr(sys.stdout):
            played.resolve_sensor_def("sentinel_alerts").evaluate_tick(context)


if __name__ == "__main__":
    play_in_terminal()
