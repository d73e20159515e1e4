"""Small Dagster projects, and ways to run them."""

import dagster as dg
import numpy as np
import pandas as pd

import sentinel_dagster as sentinel
from sentinel_dagster.orchestration.store.events import PROFILE, as_metadata

DAYS = dg.DailyPartitionsDefinition("2024-01-01")


def day(number):
    return (pd.Timestamp("2024-01-01") + pd.Timedelta(days=number)).strftime("%Y-%m-%d")


def orders(rows=1000, seed=0):
    random = np.random.default_rng(seed)
    return pd.DataFrame(
        {"id": np.arange(rows), "amount": random.normal(50, 5, rows), "country": random.choice(["DE", "FR"], rows)}
    )


def monitored(*assets, resources=None, **options):
    return sentinel.monitor(dg.Definitions(assets=list(assets), resources=resources), **options)


def run(defs, instance, *, partitions=None, **options):
    """Runs every asset and check. `partitions` is the first and last key of a single-run backfill."""
    if partitions:
        start, end = partitions
        options["tags"] = {"dagster/asset_partition_range_start": start, "dagster/asset_partition_range_end": end}
    job = defs.resolve_implicit_global_asset_job_def()
    return job.execute_in_process(instance=instance, raise_on_error=False, **options)


def run_checks_only(defs, instance, **options):
    job = defs.resolve_implicit_global_asset_job_def()
    job = job.get_subset(asset_selection=set(), asset_check_selection=defs.resolve_asset_graph().asset_check_keys)
    return job.execute_in_process(instance=instance, raise_on_error=False, **options)


def catch_up(defs, instance):
    """One tick of the catch-up sensor. Gives the results of the runs that it asked for."""
    sensor = defs.resolve_sensor_def("sentinel_catch_up")
    cursor = vars(instance).get("catch_up_cursor")
    tick = sensor.evaluate_tick(dg.build_sensor_context(instance=instance, definitions=defs, cursor=cursor))
    instance.catch_up_cursor, requests = tick.cursor, tick.run_requests
    job = defs.resolve_job_def(sensor.job_name)
    return [
        job.get_subset(asset_selection=set(), asset_check_selection=set(each.asset_check_keys)).execute_in_process(
            each.run_config, instance=instance, tags=each.tags, raise_on_error=False
        )
        for each in requests
    ]


def checks(result, asset=None):
    """The last evaluation of each check, by its short name."""
    return {
        evaluation.check_name.removeprefix("sentinel_"): evaluation
        for evaluation in result.get_asset_check_evaluations()
        if asset in (None, evaluation.asset_key.to_user_string())
    }


def measured(result, asset=None):
    """The short names of the checks that had something to measure."""
    return {name for name, each in checks(result, asset).items() if not each.description.startswith("Not measured")}


def failed(result, asset=None):
    return {name for name, evaluation in checks(result, asset).items() if not evaluation.passed}


def report(instance, asset, table, partition=None, policy=None):
    """A materialization with its profile, as a run without checks leaves it."""
    metadata = {PROFILE: as_metadata(sentinel.profile(table, policy=policy))}
    instance.report_runless_asset_event(dg.AssetMaterialization(asset, partition=partition, metadata=metadata))


def report_usual(instance, asset, batches=8, partitions=None):
    for n, partition in enumerate(partitions or [None] * batches):
        report(instance, asset, orders(1000 + n % 3, seed=n), partition)


class Source:
    """An asset named `orders` that returns whatever `table` holds."""

    def __init__(self, **options):
        self.table = orders()

        @dg.asset(name="orders", **options)
        def asset():
            return self.table

        self.asset = asset
