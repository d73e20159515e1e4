"""Judges a history again, with the checks' own code, and asks the sensor's own code what it would have sent."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from concurrent.futures import ProcessPoolExecutor
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from multiprocessing import get_context

import polars as pl

from ..csv_files.column_types import Warn
from ..detection import judge, trimmed
from ..incidents.check_event import CheckEvent
from ..incidents.notify_policy import ChannelFilter, LastSent, Message, due
from ..incidents.tracker import Tracker
from ..profiling import profile
from ..records.alerts.graph import Graph
from ..records.alerts.incident import Incident
from ..records.backtest import Backtest, OpenFinding, Step, Trial, last_day
from ..records.batch import DETAILED_BATCHES, Batch
from ..records.errors import safe_cause
from ..records.finding import Severity
from ..records.judgement import Judgement
from ..records.profile import Profile
from ..records.settings.policy import Policy
from ..slices import has_suspect_rows, located
from .periods import column_named

SENSITIVITIES = ("low", "medium", "high")

MAX_STEPS_IN_ONE_PROCESS = 120
"""The longest history that is replayed without a process for each sensitivity."""

_ASSET = "table"


def with_columns_of(policy: Policy, columns: Sequence[str]) -> Policy:
    """Respells the policy's column names as the table has them, and raises on one that the table lacks."""
    lists = {field: getattr(policy, field) for field in ("key", "ignore", "private")}
    spelt: dict[str, object] = {field: tuple(column_named(n, columns) for n in names) for field, names in lists.items()}
    spelt["segment_by"] = policy.segment_by and column_named(policy.segment_by, columns)
    return policy.model_copy(update=spelt)


def profiled(tables: Mapping[datetime, pl.DataFrame], policy: Policy) -> Iterator[Step]:
    return (Step(Batch(at=at, profile=profile(table, policy=policy))) for at, table in tables.items())


def stored(timelines: Mapping[str, Sequence[Batch]]) -> list[Step]:
    """Lists the stored batches that measured a table as steps to replay, oldest first."""
    steps = (Step(batch, name) for name, batches in timelines.items() for batch in batches)
    tables = (step for step in steps if step.batch.profile.rows is not None or step.batch.profile.columns)
    return sorted(tables, key=lambda step: step.batch.at)


def replay(
    steps: Sequence[Step],
    policy: Policy,
    *,
    source: str = "",
    period: str | None = None,
    min_severity: Severity = Severity.MEDIUM,
    remind_after: timedelta | None = timedelta(hours=24),
    progress: Callable[[Sequence[Step]], Iterable[Step]] = iter,
) -> Backtest:
    """Judges the steps, which come oldest first, once under each sensitivity.

    Each learns for itself, because a batch that it flags doesn't teach it.
    """
    channel = ChannelFilter(min_severity=min_severity, remind_after=remind_after)
    # A source is never called here, and may be a function that can't be sent to another process.
    policies = {name: policy.model_copy(update={"sensitivity": name, "source": None}) for name in SENSITIVITIES}
    if len(steps) <= MAX_STEPS_IN_ONE_PROCESS:
        trials = {name: _trial(progress(steps), each, channel) for name, each in policies.items()}
    else:
        with ProcessPoolExecutor(2, get_context("spawn")) as pool:
            others = {name: pool.submit(_trial, steps, policies[name], channel) for name in ("low", "high")}
            medium = _trial(progress(steps), policies["medium"], channel)
            trials = {"low": others["low"].result(), "medium": medium, "high": others["high"].result()}
    first, last = steps[0].batch.at.date(), last_day(steps[-1].batch.at, period)
    return Backtest(source, period, policy.sensitivity, min_severity, trials, first, last)


def with_slices(backtest: Backtest, tables: Iterable[pl.DataFrame], policy: Policy, warn: Warn) -> Backtest:
    """Adds to each anomaly the slice of rows that explains it. `tables` has one table for each step."""
    steps, batches = list(backtest.own.steps), [step.batch for step in backtest.own.steps]
    for place, (batch, table) in enumerate(zip(batches, tables, strict=True)):
        if has_suspect_rows(batch):
            past = batches[max(0, place - DETAILED_BATCHES) : place]
            try:
                steps[place] = replace(steps[place], batch=located(batch, table, past, policy))
            except Exception as error:  # The alerts matter more than their slices.
                warn(f"Could not tell where the anomaly of {batch.at.date()} lies. {safe_cause(error, policy)}.")
    return replace(backtest, trials={**backtest.trials, backtest.sensitivity: Trial(steps)})


def _trial(steps: Iterable[Step], policy: Policy, channel: ChannelFilter) -> Trial:
    histories: dict[str, list[Batch]] = defaultdict(list)
    judged = []
    for step in steps:
        measured, past = step.batch.profile, histories[step.timeline]
        findings = judge(
            measured, past, _without_later_metrics(policy, measured), at=step.batch.at, window=step.batch.window
        )
        batch = step.batch.model_copy(update={"findings": tuple(findings), "acceptance": None})
        judged.append(replace(step, batch=batch))
        if step.batch.acceptance:  # A change that somebody accepted still alerts, and is the new normal from then on.
            batch = batch.accepted(step.batch.acceptance)
        histories[step.timeline] = trimmed([*past, batch], policy)
    return Trial(_with_alerts(judged, channel))


def _without_later_metrics(policy: Policy, measured: Profile) -> Policy:
    """Removes the metrics that the policy gained after this batch, each of which would otherwise alert."""
    metrics = {
        name: each for name, each in policy.metrics.items() if name in measured.metrics | measured.metric_problems
    }
    return policy if len(metrics) == len(policy.metrics) else policy.model_copy(update={"metrics": metrics})


def _with_alerts(steps: Sequence[Step], channel: ChannelFilter) -> list[Step]:
    incidents: dict[str, Incident] = {}
    told: dict[str, LastSent] = {}
    severities: dict[str, Severity] = {}
    graph, least, alerted = Graph({_ASSET: ()}), min(Severity.MEDIUM, channel.min_severity), []
    for step in steps:
        now = step.batch.at.astimezone(UTC)
        if incidents or step.batch.anomalies:
            tracker = Tracker(incidents, graph=graph, reach=lambda *_: {}, min_severity=least, now=now)
            tracker.observe(CheckEvent(judgement=Judgement.of(_ASSET, step.batch), seen_at=now, series=step.timeline))
            tracker.release(running=lambda _: False)
        for incident in incidents.values():
            for message in due(incident, told.get(incident.id), channel, now):
                told[incident.id] = message.sent
                if message.event != "resolved":
                    is_worse = incident.severity > severities.get(incident.id, incident.severity)
                    severities[incident.id] = incident.severity
                    step = _with_alert(step, message, is_worse)
        incidents = {name: incident for name, incident in incidents.items() if not incident.resolved_at}
        alerted.append(step)
    return alerted


def _with_alert(step: Step, message: Message, is_worse: bool) -> Step:
    """Adds a message to a step. If several are due at once, they count as one, and news comes before a reminder."""
    earlier = [
        OpenFinding(finding, failure.latest.at, failure.series)
        for failure in message.incident.active
        if (failure.latest.at, failure.series) != (step.batch.at, step.timeline)
        for finding in failure.latest.findings
    ]
    event = step.alert if step.alert and message.event == "reminder" else message.event
    return replace(step, alert=event, is_worse=step.is_worse or is_worse, still_open=(*step.still_open, *earlier))
