"""Damaged and foreign input gives a clear result, and never passes a budget."""

import gzip
import io
import json
import zipfile
from contextlib import suppress

import pytest
import zstandard
from hypothesis import given, settings
from hypothesis import strategies as st

from sentinel_dagster import SparkBudget
from sentinel_dagster.features.spark.analysis.advice import advice_on
from sentinel_dagster.features.spark.analysis.budgets import enforce
from sentinel_dagster.features.spark.analysis.report import headline, report_json
from sentinel_dagster.features.spark.event_logs import event_log, replay
from sentinel_dagster.features.spark.event_logs.application import UnreadableLog
from tests.support.spark_logs import Log, healthy, scan, task

GENEROUS = SparkBudget(max_runtime=1e6, max_spill_gb=1e3, max_skew=1e3, max_failed_task_rate=1, min_efficiency=0)
STRICT = SparkBudget(max_runtime=0, max_spill_gb=0, max_skew=1, max_failed_task_rate=0, min_efficiency=1)
TASKS = [task(), task(), task(9000, records=50_000, spilled=10**9), task(reason="ExecutorLostFailure")]
LOG = Log().job(TASKS, plan=scan("db.orders")).end()
QUERY_START = f'{{"Event":"{replay.QUERY_START}","executionId":0,"sparkPlanInfo":'.encode()


def zipped(content):
    with zipfile.ZipFile(buffer := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("app-1", content)
    return buffer.getvalue()


def outcomes(work):
    return {result.outcome for result in enforce(GENEROUS, work)}


def analyse_fully(work):
    report = "".join(report_json(work, enforce(STRICT, work, [1.0]), advice_on(work)))
    strict_json = json.loads(report, parse_constant=pytest.fail)
    assert json.dumps(strict_json, ensure_ascii=False).encode(), "all of its text can be printed"
    assert headline(work)


@pytest.mark.parametrize(
    ("content", "reason"),
    [
        (b"", "it is empty"),
        (b"\n \n", "it is empty"),
        (zstandard.compress(b""), "it is empty"),
        (b"id,name\n1,ada\n", "it holds no Spark events"),
        (b'{"level": "INFO"}\n' * 100, "it holds no Spark events"),
        (b'{"Event": "click"}\n[1]\n', "it holds no Spark events"),
        (b"PAR1" + bytes(range(256)), "it holds no Spark events"),
        (b"LZ4Block\x25\x00", "it is compressed with lz4"),
        (b"PK\x03\x04cut", "BadZipFile"),
        (healthy().bytes() + healthy(start=5).bytes(), "it holds more than one application"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_what_is_no_event_log_is_refused_with_the_reason(work_in, content, reason):
    with pytest.raises(UnreadableLog, match=f"Can't read .*log as a Spark event log: {reason}"):
        work_in(content)


def test_unknown_events_and_fields_change_nothing(work_in):
    lines = LOG.lines()
    lines.insert(4, b'{"Event":"com.example.Custom","Stage ID":"?"}\n{ "Event" : "SparkListenerOfTheFuture" }\n')

    assert work_in(b"".join(lines).replace(b'"Job ID"', b'"Mood":[null],"Job ID"')) == work_in(LOG)


def test_a_damaged_line_is_named_and_leaves_every_budget_inconclusive(work_in):
    lines = LOG.lines()
    lines[6] = lines[6][:80] + b"\n"
    work = work_in(b"".join(lines))

    assert work.gaps == ("line 7 is damaged", "the log lacks the metrics of 1 task")
    assert outcomes(work) == {"inconclusive"}


def test_tasks_that_spark_dropped_from_the_log_are_noticed(work_in):
    assert work_in(b"".join(LOG.lines()[:6] + LOG.lines()[7:])).gaps == ("the log lacks the metrics of 1 task",)


def test_an_oversized_line_matters_only_as_much_as_its_event(work_in):
    def with_long(start):
        return work_in(b"".join([*LOG.lines()[:3], start + b" " * event_log.MAX_LINE_BYTES + b"}\n", *LOG.lines()[4:]]))

    plan, ended = with_long(QUERY_START), with_long(b'{"Event":"SparkListenerTaskEnd"')

    assert (outcomes(plan), plan.plans_missing) == ({"met"}, 1)
    assert ended.gaps == ("line 4 is longer than 16 MiB",)
    assert ended.tasks == len(TASKS)
    assert with_long(b'{"Event":"SparkListenerBlockUpdated"').gaps == ()


def test_a_deep_plan_is_read_and_an_absurd_one_is_missing(work_in):
    def nested(depth):
        plan = b'{"nodeName":"Project","children":[' * depth + json.dumps(scan("db.deep")).encode() + b"]}" * depth
        return work_in(b"".join([*LOG.lines()[:3], QUERY_START + plan + b"}\n", *LOG.lines()[4:]]))

    assert list(map(str, nested(300).reads)) == ["db.deep"]
    assert nested(100_000).plans_missing == 1


def test_a_log_with_too_many_jobs_is_refused(work_in, monkeypatch):
    monkeypatch.setattr(replay, "MAX_ITEMS", 2)

    with pytest.raises(UnreadableLog, match="it has more than 2 jobs"):
        work_in(Log().job([task()]).job([task()]).job([task()]))


@settings(max_examples=150)
@given(pack=st.sampled_from([bytes, zstandard.compress, gzip.compress, zipped]), share=st.floats(0, 0.97))
def test_a_log_cut_anywhere_passes_no_budget(work_in, pack, share):
    content = pack(LOG.bytes())

    with suppress(UnreadableLog):
        work = work_in(content[: int(share * len(content))])
        analyse_fully(work)
        assert outcomes(work) == {"inconclusive"}


@settings(max_examples=150)
@given(
    pack=st.sampled_from([bytes, zstandard.compress, gzip.compress, zipped]),
    share=st.floats(0, 1),
    noise=st.binary(min_size=1, max_size=30),
)
def test_noise_anywhere_gives_a_result_or_a_refusal(work_in, pack, share, noise):
    content = pack(LOG.bytes())
    at = int(share * len(content))

    with suppress(UnreadableLog):
        analyse_fully(work_in(content[:at] + noise + content[at + len(noise) :]))


def slots(value):
    """Every (container, key) within a JSON value."""
    for key, inner in value.items() if isinstance(value, dict) else enumerate(value) if isinstance(value, list) else ():
        yield value, key
        yield from slots(inner)


@pytest.mark.parametrize(
    "odd", [None, -1, 0, 2**59, 10**30, 1.5, float("nan"), True, "", "\ud800", [], [[]], {}], ids=ascii
)
def test_any_field_may_hold_any_value(work_in, odd):
    log = Log().job(TASKS[1:], plan=scan("db.orders")).end()

    for container, key in list(slots(log.events)):
        container[key], usual = odd, container[key]
        analyse_fully(work_in(log))
        container[key] = usual
