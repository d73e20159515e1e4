"""What monitoring costs a Dagster project, as ratios in one run: python benchmarks/overhead.py"""

import gc
import os
import statistics
import tempfile
import time
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import date, timedelta
from pathlib import Path

import dagster as dg

CHECKS = ("volume", "nulls", "duplicates", "schema", "distribution", "duration")
QUIET = {"loggers": {"console": {"config": {"log_level": "ERROR"}}}}
DAYS = dg.DailyPartitionsDefinition("1995-01-01")
EVERYTHING = dg.define_asset_job("everything")


def table(seed: int) -> object:
    import numpy as np
    import pandas as pd

    random = np.random.default_rng(seed)
    rows = 1000 + seed % 7
    numbers = {f"number_{n}": random.lognormal(n % 4, 1, rows) for n in range(14)}
    return pd.DataFrame(numbers | {f"text_{n}": random.choice(list("abcdefgh"), rows) for n in range(6)})


def orders(partitions: dg.PartitionsDefinition[str] | None = None) -> dg.AssetsDefinition:
    return dg.asset(name="orders", partitions_def=partitions)(lambda: table(0))


def no_op_checks(key: dg.AssetKey) -> dg.AssetChecksDefinition:
    specs = [dg.AssetCheckSpec(f"sentinel_{check}", asset=key) for check in CHECKS]

    @dg.multi_asset_check(name=f"{key.path[-1]}_sentinel", specs=specs, can_subset=True)
    def checks() -> Iterator[dg.AssetCheckResult]:
        for spec in specs:
            yield dg.AssetCheckResult(check_name=spec.name, passed=True)

    return checks


def monitored(assets: list[dg.AssetsDefinition]) -> dg.Definitions:
    import sentinel_dagster as sentinel

    return sentinel.monitor(dg.Definitions(assets, jobs=[EVERYTHING]))


def by_hand(assets: list[dg.AssetsDefinition]) -> dg.Definitions:
    return dg.Definitions(assets, jobs=[EVERYTHING], asset_checks=[no_op_checks(asset.key) for asset in assets])


def monitored_job() -> dg.JobDefinition:
    return monitored([orders()]).resolve_job_def(EVERYTHING.name)


def no_op_job() -> dg.JobDefinition:
    return by_hand([orders()]).resolve_job_def(EVERYTHING.name)


def day(number: int) -> str:
    return str(date(1995, 1, 1) + timedelta(days=number))


@contextmanager
def instance_with_history(batches: int, partitioned: bool = False) -> Iterator[dg.DagsterInstance]:
    """The newest 100 batches also have the findings that their checks would have left."""
    import sentinel_dagster as sentinel
    from sentinel_dagster.orchestration.store.events import COLUMN_SCHEMA, PROFILE, as_metadata, judgement_events
    from sentinel_dagster.records.judgement import Judgement

    watch = sentinel.Sentinel()
    judged = [watch.record(table(seed), seconds=0.1) for seed in range(30)][-10:]
    schema = dg.TableSchema([dg.TableColumn(name) for name in judged[0].profile.columns])
    key = dg.AssetKey("orders")
    with tempfile.TemporaryDirectory() as home:
        Path(home, "dagster.yaml").write_text("telemetry: {enabled: false}")
        with dg.DagsterInstance.from_config(home) as instance:
            for number in range(batches):
                batch, partition = judged[number % 10], day(number) if partitioned else None
                metadata = {PROFILE: as_metadata(batch.profile), COLUMN_SCHEMA: schema}
                instance.report_runless_asset_event(
                    dg.AssetMaterialization(key, partition=partition, metadata=metadata)
                )
                if number >= batches - 100:
                    (stored,) = sentinel.history(instance, key, partition=partition, limit=1)
                    at = DAYS.start_time_for_partition_key(partition) if partition else stored.at
                    judgement = Judgement.of("orders", stored.model_copy(update={"findings": batch.findings, "at": at}))
                    instance.report_runless_asset_event(next(judgement_events(instance, key, judgement)))
            yield instance


def step_seconds(instance: dg.DagsterInstance, run_id: str, first: str) -> float:
    """From an event of the check step to its success."""
    entries = [
        entry for entry in instance.all_logs(run_id) if entry.step_key == "orders_sentinel" and entry.dagster_event
    ]
    times = {entry.get_dagster_event().event_type_value: entry.timestamp for entry in entries}
    return times["STEP_SUCCESS"] - times[first]


def checks_after(ages: tuple[int, int], partitioned: bool) -> list[float]:
    """The two histories take turns, so that a busy moment slows both alike."""
    job = monitored([orders(DAYS if partitioned else None)]).resolve_job_def(EVERYTHING.name)

    def check(instance: dg.DagsterInstance, number: int) -> float:
        run = job.execute_in_process(QUIET, instance=instance, partition_key=day(number) if partitioned else None)
        return step_seconds(instance, run.run_id, "STEP_START")

    with instance_with_history(ages[0], partitioned) as old, instance_with_history(ages[1], partitioned) as young:
        pairs = [(check(old, ages[0] + n), check(young, ages[1] + n)) for n in range(16)]
    # The first check finds no checkpoint, and writes one.
    return [statistics.median(times) for times in zip(*pairs[1:], strict=True)]


def step_in_own_process(job: Callable[[], dg.JobDefinition], instance: dg.DagsterInstance) -> float:
    with dg.execute_job(dg.reconstructable(job), instance, run_config=QUIET) as result:
        return step_seconds(instance, result.run_id, "STEP_WORKER_STARTING")


def load(build: Callable[[list[dg.AssetsDefinition]], dg.Definitions]) -> float:
    gc.collect()
    start = time.perf_counter()
    assets = [dg.asset(name=f"a{n}", deps=[f"a{n // 2}"] if n else [])(lambda: None) for n in range(2000)]
    dg.Definitions.validate_loadable(build(assets))
    return time.perf_counter() - start


def show(what: str, ours: float, base: float, target: str) -> None:
    print(f"{what:<62}{ours:7.2f} s /{base:6.2f} s = {ours / base:5.2f}×  (target: {target})", flush=True)


def main() -> None:
    os.environ["DAGSTER_DISABLE_TELEMETRY"] = "1"
    warnings.simplefilter("ignore")
    with instance_with_history(100) as instance:
        pairs = [[step_in_own_process(job, instance) for job in (monitored_job, no_op_job)] for _ in range(11)]
    # The fastest of each: a process's start varies by more than the checks cost.
    ours, base = map(min, zip(*pairs, strict=True))
    show("check step in its own process, against a no-op step", ours, base, "1.4×")
    for kind, partitioned in (("unpartitioned", False), ("daily", True)):
        times = checks_after((10_000, 100), partitioned)
        show(f"check after 10,000 batches, against 100 ({kind})", *times, "flat")
    show("loading 2,000 assets, against hand-written no-op checks", load(monitored), load(by_hand), "3×")


if __name__ == "__main__":
    main()
