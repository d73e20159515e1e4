"""Turns Dagster's events into signals."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from datetime import datetime
from functools import lru_cache
from typing import Any

import dagster as dg

from ....channels.wording import one_line
from ....incidents.check_event import LATE, CheckEvent
from ....records.checks import CHECK_PREFIX
from ....records.finding import Finding, Severity
from ....records.incident import Failure
from ....records.judgement import Judgement
from ...definitions.partitions import timeline_of
from ...definitions.project import Project
from ...store.events import JUDGEMENT, stored_in, time_of

_MAX_SENTENCE = 500
_PARTITION_TAG = "dagster/partition"


def own_judgement(event: dg.EventLogRecord, project: Project) -> Judgement | None:
    """The one in an outbox event, unless it is another code location's. Raises `UnreadableRecord`."""
    judgement = stored_in(event, JUDGEMENT, Judgement)
    return judgement if judgement and project.checks.get(judgement.asset) else None


def check_event_of(
    judgement: Judgement, event: dg.EventLogRecord, project: Project, *, foreign: bool = False
) -> CheckEvent:
    return CheckEvent(
        judgement=judgement,
        seen_at=time_of(event),
        series=series_and_start(project, judgement.asset, judgement.partition)[0],
        run_id=event.run_id or None,
        foreign=foreign,
    )


@lru_cache(maxsize=8)
def other_checks(project: Project) -> frozenset[tuple[str, str]]:
    """The asset and name of each check that the user defined."""
    keys = (key for definition in project.assets for key in definition.check_keys)
    return frozenset((key.asset_key.to_user_string(), key.name) for key in keys if project.settings.other_checks)


def still_defined(failure: Failure, project: Project) -> bool:
    ours = failure.check.removeprefix(CHECK_PREFIX)
    if failure.check == CHECK_PREFIX + LATE:
        return project.settings.late_data and failure.asset in project.policies
    return (failure.asset, failure.check) in other_checks(project) or (
        ours != failure.check and ours in project.checks.get(failure.asset, ())
    )


def other_check_events(
    events: Iterable[dg.EventLogRecord], run: dg.DagsterRun, project: Project
) -> Iterator[CheckEvent]:
    """One for each batch that other tools' checks judged in a run. Of a retried check, the last result counts."""
    batches: dict[tuple[str, str | None], dict[str, dg.EventLogRecord]] = defaultdict(dict)
    for event in events:
        evaluation = _evaluation(event)
        asset = evaluation.asset_key.to_user_string()
        if (asset, evaluation.check_name) in other_checks(project):
            partitioned = asset in project.specs and project.specs[asset].partitions_def is not None
            partition = evaluation.partition or (run.tags.get(_PARTITION_TAG) if partitioned else None)
            batches[asset, partition][evaluation.check_name] = event
    for (asset, partition), by_check in batches.items():
        *_, last = by_check.values()
        target = _evaluation(last).target_materialization_data
        judgement = Judgement(
            asset=asset,
            at=series_and_start(project, asset, partition)[1] or time_of(last),
            findings=tuple(_finding(_evaluation(event)) for event in by_check.values()),
            partition=partition,
            run_id=run.run_id,
            storage_id=target.storage_id if target else None,
        )
        yield check_event_of(judgement, last, project, foreign=True)


def _evaluation(event: dg.EventLogRecord) -> Any:
    return event.event_log_entry.get_dagster_event().event_specific_data


def _finding(evaluation: dg.AssetCheckEvaluation) -> Finding:
    name = evaluation.check_name
    if evaluation.passed:
        return Finding(check=name, rule="asset_check", status="pass", message=f"The check {name} passed.")
    # Only the first line: tools such as pandera go on to print the rows that failed.
    said = one_line((evaluation.description or "").strip().partition("\n")[0], _MAX_SENTENCE)
    return Finding(
        check=name,
        rule="asset_check",
        status="fail",
        severity=Severity.HIGH if evaluation.severity == dg.AssetCheckSeverity.ERROR else Severity.MEDIUM,
        message=f"The check {name} failed" + (f": {said}" if said else "."),
    )


def series_and_start(project: Project, asset: str, partition: str | None) -> tuple[str, datetime | None]:
    """A partition's series, and its start if it has one."""
    spec = project.specs.get(asset)
    try:
        timeline = timeline_of(spec.partitions_def if spec else None, partition)
    except ValueError:  # The key is of an earlier partitioning.
        timeline = None
    if timeline is None or partition is None:
        return partition or "", None
    return timeline.before + timeline.after, timeline.start_of(partition)
