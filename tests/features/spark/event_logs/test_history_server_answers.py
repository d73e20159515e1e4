"""Apache Spark's own test logs, against what its History Server answers for them."""

import json
from datetime import UTC, datetime
from pathlib import Path

import pytest

from sentinel_dagster.features.spark.event_logs.application import QUANTILES
from sentinel_dagster.features.spark.event_logs.event_log import read_log

FOLDER = Path(__file__).parents[5] / "shared" / "spark-logs"
pytestmark = pytest.mark.skipif(not FOLDER.is_dir(), reason="Apache Spark's test logs are not beside the repository")

TOTALS = {
    "run_ms": "executorRunTime",
    "gc_ms": "jvmGcTime",
    "memory_spilled_bytes": "memoryBytesSpilled",
    "disk_spilled_bytes": "diskBytesSpilled",
    "input_bytes": "inputBytes",
    "input_records": "inputRecords",
    "output_bytes": "outputBytes",
    "output_records": "outputRecords",
    "shuffle_read_bytes": "shuffleReadBytes",
    "shuffle_read_records": "shuffleReadRecords",
    "shuffle_write_bytes": "shuffleWriteBytes",
    "shuffle_write_records": "shuffleWriteRecords",
}
STATUSES = {"COMPLETE": "succeeded", "SUCCEEDED": "succeeded", "FAILED": "failed"}


def application(name):
    return read_log(str(FOLDER / "spark-events" / name))


def answer(name):
    return json.loads((FOLDER / "expectations" / f"{name}_expectation.json").read_text())


def moment(text):
    return round(1000 * datetime.fromisoformat(text.removesuffix("GMT")).replace(tzinfo=UTC).timestamp())


@pytest.mark.parametrize(
    ("log", "expectation"),
    [
        ("local-1422981780767", "stage_list_json"),
        ("app-20180109111548-0000", "excludeOnFailure_for_stage"),
        ("app-20200706201101-0003", "stage_list_with_peak_metrics"),
        ("app-20200706201101-0003", "stage_with_summaries"),
        ("application_1628109047826_1317105", "stage_with_speculation_summary"),
    ],
)
def test_stage_totals_match(log, expectation):
    app, answers = application(log), answer(expectation)
    stages = {(stage.id, stage.attempt): stage for stage in app.stages}

    assert not app.gaps
    assert not isinstance(answers, list) or len(answers) == len(stages)
    for expected in answers if isinstance(answers, list) else [answers]:
        stage = stages[expected["stageId"], expected["attemptId"]]
        assert {ours: getattr(stage.totals, ours) for ours in TOTALS} == {o: expected[t] for o, t in TOTALS.items()}
        assert (stage.name, stage.status) == (expected["name"], STATUSES[expected["status"]])
        assert stage.succeeded_tasks == expected["numCompleteTasks"]
        assert (stage.failed_tasks, stage.killed_tasks) == (expected["numFailedTasks"], expected["numKilledTasks"])
        assert stage.submitted == moment(expected["submissionTime"])
        assert stage.completed == moment(expected["completionTime"])


@pytest.mark.parametrize(
    ("log", "stage_id", "expectation"),
    [
        ("local-1430917381534", 0, "stage_task_summary_w_shuffle_write"),
        ("local-1430917381534", 1, "stage_task_summary_w_shuffle_read"),
        ("app-20200706201101-0003", 2, "stage_with_summaries"),
    ],
)
def test_quantiles_match(log, stage_id, expectation):
    expected = answer(expectation)
    expected = expected.get("taskMetricsDistributions", expected)
    spread = application(log).stages[stage_id].spread

    def at_theirs(quantiles):
        return [quantiles[QUANTILES.index(q)] for q in expected["quantiles"]]

    def read(from_input, from_shuffle):  # Each of these stages reads from only one of the two.
        return max(expected["inputMetrics"][from_input], expected["shuffleReadMetrics"][from_shuffle])

    assert at_theirs(spread.duration_ms) == expected["duration"]
    assert at_theirs(spread.run_ms) == expected["executorRunTime"]
    assert at_theirs(spread.read_bytes) == read("bytesRead", "readBytes")
    assert at_theirs(spread.read_records) == read("recordsRead", "readRecords")
    assert at_theirs(spread.shuffle_write_bytes) == expected["shuffleWriteMetrics"]["writeBytes"]


def test_jobs_match():
    jobs = {job.id: (job.status, sorted(job.stage_ids)) for job in application("local-1422981780767").jobs.values()}

    assert jobs == {job["jobId"]: (STATUSES[job["status"]], job["stageIds"]) for job in answer("job_list_json")}
