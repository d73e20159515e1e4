"""What monitoring costs a Dagster project, as ratios in one run: python benchmarks/overhead.py"""

import gc
import os
import resource
import statistics
import tempfile
import time
import warnings
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import date, timedelta
from pathlib import Path

import dagster as dg

CHECKS = ("volume", "nulls", "duplicates", "schema", "distribution", "duration")
QUIET = {"loggers": {"console": {"config": {"log_level": "ERROR"}}}}
DAYS = dg.DailyPartitionsDefinition("1995-01-01")
CHAIN = 10
EVERYTHING = dg.define_asset_job("everything")


def table(seed: int, rows: int = 1000, numbers: int = 14, texts: int = 6) -> object:
    import numpy as np
    import pandas as pd

    random, rows = np.random.default_rng(seed), rows + seed % 7
    columns = {f"number_{n}": random.lognormal(n % 4, 1, rows) for n in range(numbers)}
    return pd.DataFrame(columns | {f"text_{n}": random.choice(list("abcdefgh"), rows) for n in range(texts)})


def chain() -> list[dg.AssetsDefinition]:
    """Ten assets of 5,000 rows and 12 columns, each loading the one before."""

    def link(n: int) -> dg.AssetsDefinition:
        @dg.asset(name=f"a{n}", ins={"above": dg.AssetIn(f"a{n - 1}")} if n else None)
        def asset(context: dg.AssetExecutionContext, **inputs: object) -> object:
            return table(int(context.run.tags["seed"]), rows=5000, numbers=8, texts=4)

        return asset

    return [link(n) for n in range(CHAIN)]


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
    return monitored(chain()).resolve_job_def(EVERYTHING.name)


def plain_job() -> dg.JobDefinition:
    return dg.Definitions(chain(), jobs=[EVERYTHING]).resolve_job_def(EVERYTHING.name)


def day(number: int) -> str:
    return str(date(1995, 1, 1) + timedelta(days=number))


@contextmanager
def new_instance() -> Iterator[dg.DagsterInstance]:
    with tempfile.TemporaryDirectory() as home:
        Path(home, "dagster.yaml").write_text("telemetry: {enabled: false}")
        with dg.DagsterInstance.from_config(home) as instance:
            yield instance


@contextmanager
def instance_with_history(batches: int, partitioned: bool = False) -> Iterator[dg.DagsterInstance]:
    """The newest 100 batches also have the findings that their checks would have left."""
    import sentinel_dagster as sentinel
    from sentinel_dagster.orchestration.store.events import COLUMN_SCHEMA, JUDGEMENT, PROFILE, as_metadata
    from sentinel_dagster.records.judgement import Judgement

    watch = sentinel.Sentinel()
    judged = [watch.record(table(seed), seconds=0.1) for seed in range(30)][-10:]
    schema = dg.TableSchema([dg.TableColumn(name) for name in judged[0].profile.columns])
    key = dg.AssetKey("orders")
    with new_instance() as instance:
        for number in range(batches):
            batch, partition = judged[number % 10], day(number) if partitioned else None
            metadata = {PROFILE: as_metadata(batch.profile), COLUMN_SCHEMA: schema}
            instance.report_runless_asset_event(dg.AssetMaterialization(key, partition=partition, metadata=metadata))
            if number >= batches - 100:
                (stored,) = sentinel.history(instance, key, partition=partition, limit=1)
                at = DAYS.start_time_for_partition_key(partition) if partition else stored.at
                judgement = Judgement.of("orders", stored.model_copy(update={"findings": batch.findings, "at": at}))
                instance.report_runless_asset_event(
                    dg.AssetObservation(key, metadata={JUDGEMENT: as_metadata(judgement)})
                )
        yield instance


def checks_after(ages: tuple[int, int], partitioned: bool) -> list[float]:
    """The two histories take turns, so that a busy moment slows both alike."""
    job = monitored([orders(DAYS if partitioned else None)]).resolve_job_def(EVERYTHING.name)

    def check(instance: dg.DagsterInstance, number: int) -> float:
        gc.collect()  # Otherwise a full collection can fall into every other run, and so on one side.
        start = time.process_time()
        job.execute_in_process(QUIET, instance=instance, partition_key=day(number) if partitioned else None)
        return time.process_time() - start

    with instance_with_history(ages[0], partitioned) as old, instance_with_history(ages[1], partitioned) as young:
        pairs = [(check(old, ages[0] + n), check(young, ages[1] + n)) for n in range(16)]
    # The first check finds no checkpoint, and writes one.
    return [statistics.median(times) for times in zip(*pairs[1:], strict=True)]


def cpu_seconds() -> float:
    """Of this process, and of the steps' processes that have ended."""
    return sum(sum(resource.getrusage(who)[:2]) for who in (resource.RUSAGE_SELF, resource.RUSAGE_CHILDREN))


def run_chain(job: Callable[[], dg.JobDefinition], instance: dg.DagsterInstance, seed: int) -> dict[str, float]:
    start = cpu_seconds()
    with dg.execute_job(dg.reconstructable(job), instance, run_config=QUIET, tags={"seed": str(seed)}) as result:
        cpu, events = cpu_seconds() - start, instance.all_logs(result.run_id)
    assert result.success
    kinds = Counter(event.dagster_event_type for event in events)
    return {
        "cpu": cpu,
        "steps": kinds[dg.DagsterEventType.STEP_START],
        "results": kinds[dg.DagsterEventType.ASSET_CHECK_EVALUATION],
        "events for each asset": len(events) / CHAIN,
    }


def chains(turns: int) -> None:
    """Runs the chain under the default executor, monitored and plain in turn, after 30 batches of history."""
    with new_instance() as ours, new_instance() as base:
        job = monitored_job()
        for seed in range(30):
            job.execute_in_process(QUIET, instance=ours, tags={"seed": str(seed)})
        pairs = [(run_chain(monitored_job, ours, 30 + n), run_chain(plain_job, base, 30 + n)) for n in range(turns)]
    medians = {name: [statistics.median(pair[side][name] for pair in pairs) for side in (0, 1)] for name in pairs[0][0]}
    show("CPU of ten chained assets, against the same unmonitored", *medians.pop("cpu"), "1.3×")
    print("  each turn:", *(f"{with_us['cpu'] / without['cpu']:.2f}×" for with_us, without in pairs))
    for name, (with_us, without) in medians.items():
        print(f"  {name:<60}{with_us:7,.0f}   /{without:6,.0f}", flush=True)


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
    chains(turns=5)
    for kind, partitioned in (("unpartitioned", False), ("daily", True)):
        times = checks_after((10_000, 100), partitioned)
        show(f"run after 10,000 batches, against 100 ({kind})", *times, "flat")
    show("loading 2,000 assets, against hand-written no-op checks", load(monitored), load(by_hand), "3×")


if __name__ == "__main__":
    main()
