"""What a run of a wide table costs once it has a history: python benchmarks/wide_table.py

To compare with another checkout, run it again with PYTHONPATH set to that one. Linux only.
"""

import os
import statistics
import tempfile
import time
import warnings
from concurrent.futures import ProcessPoolExecutor
from datetime import UTC, datetime
from multiprocessing import get_context
from pathlib import Path

import dagster as dg
from overhead import QUIET, table
from profiling_support import against, extra_memory_mb

import sentinel_dagster as sentinel

ROWS, NUMBERS, TEXTS, BATCHES = 300, 800, 200, 100


def fill(home: str) -> None:
    """Stores a history of judged batches as their runs would have. Ten different tables take turns, to save time."""
    from sentinel_dagster.orchestration.store import history
    from sentinel_dagster.orchestration.store.events import COLUMN_SCHEMA, JUDGEMENT, PROFILE, as_metadata
    from sentinel_dagster.records.judgement import Judgement

    watch, key = sentinel.Sentinel(), dg.AssetKey("wide")
    judged = [watch.record(table(seed, ROWS, NUMBERS, TEXTS), seconds=0.1) for seed in range(13)][3:]
    schema = dg.TableSchema([dg.TableColumn(name, column.type) for name, column in judged[0].profile.columns.items()])
    Path(home, "dagster.yaml").write_text("telemetry: {enabled: false}")
    with dg.DagsterInstance.from_config(home) as instance:
        batches = []
        for number in range(BATCHES):
            batch = judged[number % 10].model_copy(update={"at": datetime.now(UTC)})
            records = {PROFILE: as_metadata(batch.profile), JUDGEMENT: as_metadata(Judgement.of("wide", batch))}
            instance.report_runless_asset_event(
                dg.AssetMaterialization(key, metadata={**records, COLUMN_SCHEMA: schema})
            )
            if hasattr(history.History, "upkeep"):  # Older checkouts have no backups.
                from sentinel_dagster.orchestration.store.backups import backup_events

                storage_id = instance.fetch_materializations(key, limit=1).records[0].storage_id
                past = history.History(
                    batches, seen=storage_id - 1, since_checkpoint=BATCHES * (number == 92), detailed=28
                )
                batch = batch.model_copy(update={"storage_id": storage_id})
                for event in backup_events(instance, key, batch, past.upkeep()):
                    instance.report_runless_asset_event(event)
                batches.append(batch)


def run(home: str, seed: int, monitored: bool) -> tuple[float, float]:
    """Gives the CPU seconds and the extra megabytes of one run. Its process is new, as a step's is."""
    warnings.simplefilter("ignore")
    frame = table(seed, ROWS, NUMBERS, TEXTS)
    defs = dg.Definitions([dg.asset(name="wide" if monitored else "plain")(lambda: frame)])
    job = (sentinel.monitor(defs) if monitored else defs).resolve_implicit_global_asset_job_def()
    results = []
    with dg.DagsterInstance.from_config(home) as instance:
        started = time.process_time()
        megabytes = extra_memory_mb(lambda: results.append(job.execute_in_process(QUIET, instance=instance)))
        seconds = time.process_time() - started
    said = [evaluation.description for evaluation in results[0].get_asset_check_evaluations()]
    assert not monitored or any("Values are as usual in 1,000 columns" in each for each in said), said
    return seconds, megabytes


def main() -> None:
    os.environ["DAGSTER_DISABLE_TELEMETRY"] = "1"
    with (
        tempfile.TemporaryDirectory() as home,
        ProcessPoolExecutor(1, get_context("spawn"), max_tasks_per_child=1) as pool,
    ):
        pool.submit(fill, home).result()
        plain_seconds, plain_mb = pool.submit(run, home, 0, False).result()
        runs = [pool.submit(run, home, seed, True).result() for seed in range(100, 103)]
    print(f"{ROWS} rows by {NUMBERS + TEXTS:,} columns after {BATCHES} batches, with {Path(sentinel.__file__).parent}")
    print(f"CPU beyond a plain run: {statistics.median(seconds for seconds, _ in runs) - plain_seconds:.2f} s")
    print("Memory beyond a plain run:", against(max(mb for _, mb in runs) - plain_mb, 200, " MB"))


if __name__ == "__main__":
    main()
