"""`sentinel_spark` on event logs that the assets name, which needs no JVM."""

import json
import time
from pathlib import Path

import dagster as dg
import pytest

import sentinel_dagster as sentinel
from sentinel_dagster import Policy, SparkBudget
from tests.support.s3 import SECRET_KEY, s3_server
from tests.support.spark import stop_session
from tests.support.spark_logs import Log, healthy, skewed, task

WARN, ERROR = dg.AssetCheckSeverity.WARN, dg.AssetCheckSeverity.ERROR


@pytest.fixture
def submitting(tmp_path):
    """An asset that stands for a spark-submit: it names the log of the application that it ran."""

    def submitting(log, **options):
        @dg.asset(name="job", retry_policy=dg.RetryPolicy(max_retries=2), **options)
        def job():
            return dg.MaterializeResult(metadata={"sentinel/spark_log": log.write(tmp_path / "log")})

        return job

    return submitting


@dg.asset(deps=["job"])
def below() -> None: ...


def budgeted(*, blocking=False, **budget):
    return {"overrides": {"job": Policy(spark=SparkBudget(**budget), lineage=False, blocking=blocking)}}


def test_a_breach_warns_with_numbers_to_plot_and_the_run_goes_on(run, submitting):
    done = run([submitting(skewed()), below], **budgeted(max_skew=3, max_runtime=60))
    check = done.check("job")

    assert done.result.success
    assert (check.passed, check.severity) == (False, WARN)
    assert check.description.startswith("Skew is 20×; the budget is at most 3×. Stage 0")
    assert check.description.endswith("1 asset at risk.")
    assert [done.number("job", entry) for entry in ("skew", "spill_gb", "runtime_seconds")] == [20, 2, 20]
    assert {rule: f.high for rule, f in done.findings("job").items() if f.metric} == {"max_runtime": 60, "max_skew": 3}
    assert done.findings("job")["spill"].evidence["stage"] == "0"


def test_a_blocking_breach_stops_downstream_and_spends_no_retry(run, submitting):
    done = run([submitting(skewed()), below], **budgeted(max_spill_gb=1, blocking=["spark"]))

    assert done.check("job").severity == ERROR
    assert [event.asset_key.path for event in done.result.get_asset_materialization_events()] == [["job"]]
    assert not any(event.is_step_up_for_retry for event in done.result.all_events)


@pytest.mark.parametrize(
    ("metadata", "words"),
    [
        ({}, "no Spark session running in its process"),
        ({"sentinel/spark_log": dg.MetadataValue.path("/no/such/log")}, "there is no such file or folder"),
    ],
)
def test_missing_evidence_never_passes_and_never_blocks(run, metadata, words):
    stop_session()

    @dg.asset
    def job():
        return dg.MaterializeResult(metadata=metadata)

    done = run([job, below], **budgeted(max_runtime=60, blocking=True))

    assert done.result.success
    assert (done.check("job").passed, done.check("job").severity) == (False, WARN)
    assert words in done.check("job").description


def test_an_application_that_the_step_launched_must_have_ended(run, submitting):
    unfinished = Log(start=int(1000 * time.time()) + 60_000).job([task()])

    assert "the log ends before" in run([submitting(unfinished)], **budgeted(max_skew=3)).check("job").description


def test_on_a_shared_cluster_only_the_jobs_of_the_steps_own_time_count(run, tmp_path):
    cluster = Log(app_id="cluster").job([task(spilled=2**32)] * 9)

    @dg.asset(resource_defs={"io_manager": dg.mem_io_manager})  # With its own manager, the step isn't watched.
    def job() -> None:
        cluster.now = int(1000 * time.time())
        cluster.job([task(1)] * 2).write(tmp_path / "job.log")

    done = run([job], **budgeted(max_spill_gb=1, log=f"{tmp_path}/{{asset}}.log"))

    assert done.check("job").passed, done.check("job").description
    assert done.number("job", "tasks") == 2


def test_a_regression_is_learned_is_never_adopted_by_time_and_passes_once_accepted(run, submitting, memory):
    def status(seconds):
        return (
            run([submitting(healthy(1000 * seconds))], **budgeted(max_regression=0.2))
            .findings("job")["max_regression"]
            .status
        )

    assert [status(seconds) for seconds in (100, 104, 96, 110)] == ["learning"] * 3 + ["pass"]
    assert [status(130) for _ in range(5)] == ["fail"] * 5
    sentinel.accept(memory, "job", by="ada")
    assert [status(seconds) for seconds in (135, 170)] == ["pass", "fail"]


def test_a_range_run_is_noted_once_and_judged_for_each_partition(run, submitting, tmp_path):
    days = dg.DailyPartitionsDefinition("2024-01-01", end_date="2024-01-04")
    job = submitting(skewed(), partitions_def=days, backfill_policy=dg.BackfillPolicy.single_run())
    tags = {"dagster/asset_partition_range_start": "2024-01-01", "dagster/asset_partition_range_end": "2024-01-03"}
    done = run([job], tags=tags, **budgeted(max_skew=3))

    assert done.check("job").description.startswith("3 of 3 partitions failed.")
    assert done.findings("job")["summary"].evidence == {"partitions": 3}
    assert len(done.instance.fetch_observations(dg.AssetKey(["sentinel", "spark"]), limit=9).records) == 1


@pytest.mark.parametrize("spell", [str, Path.as_uri])
def test_the_report_is_saved_locally_and_linked(run, submitting, tmp_path, spell):
    done = run([submitting(skewed())], **budgeted(max_skew=3, report=spell(tmp_path / "my reports")))
    path = tmp_path / "my reports" / "job" / f"{done.result.run_id}.json"

    assert done.check("job").metadata["report"] == dg.MetadataValue.path(str(path))
    report = json.loads(path.read_text())
    assert (report["format"], report["asset"], report["budgets"][0]["outcome"]) == (1, "job", "breached")


def test_logs_are_read_from_s3_and_reports_saved_there_with_a_secret_from_the_environment(run, monkeypatch):
    monkeypatch.setenv("LAKE_SECRET", SECRET_KEY)
    with s3_server() as s3:

        @dg.asset
        def job(context) -> None:
            key = f"logs/{context.run.run_id}/eventlog_v2_app-1/events_1_app-1"
            s3.client().put_object(Bucket=s3.bucket, Key=key, Body=skewed().bytes())

        settings = {
            "log": f"s3a://{s3.bucket}/logs/{{run_id}}",
            "storage_options": {**s3.fsspec_options, "secret": dg.EnvVar("LAKE_SECRET")},
        }
        done = run([job], **budgeted(max_skew=30, report=f"s3://{s3.bucket}/{{asset}}/latest.json", **settings))
        saved = json.load(s3.client().get_object(Bucket=s3.bucket, Key="job/latest.json")["Body"])
        lost = run([job], **budgeted(max_skew=30, report="s3://no-such-bucket/reports", blocking=True, **settings))

    assert done.check("job").passed, done.check("job").description
    assert done.check("job").metadata["report"] == dg.MetadataValue.url(f"s3://{s3.bucket}/job/latest.json")
    assert (saved["run_id"], saved["measures"]["skew"]) == (done.result.run_id, 20)
    assert lost.result.success
    assert lost.check("job").description.startswith("The Spark report could not be saved.")
    assert SECRET_KEY not in str(done.instance.all_logs(lost.result.run_id))


def test_a_budget_can_be_set_in_the_assets_metadata(run, submitting):
    done = run([submitting(skewed(), metadata={"sentinel": {"spark": {"max_spill_gb": 1}}})])

    assert done.findings("job")["max_spill_gb"].status == "fail"
