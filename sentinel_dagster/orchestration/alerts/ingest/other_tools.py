"""Reads the results of other tools' checks: asset checks, in a run or outside one, and dbt's tests."""

import sys
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import Any

import dagster as dg

from ....channels.wording import one_line
from ....incidents.check_event import CheckEvent
from ....records.finding import Finding, Severity
from ....records.judgement import Judgement
from ....records.personal import without_personal
from ....records.settings.checks import CHECK_PREFIX
from ....records.wording import counted
from ...definitions.project import Project
from ...internals import evaluation_in, location_of_run
from ...store.dbt_commands import DBT_COMMAND, DbtCommand
from ...store.events import stored_in, time_of
from .check_events import check_event_of, series_and_start

_MAX_SENTENCE = 500

_Result = tuple[dg.AssetCheckEvaluation, dg.EventLogRecord]


def event_types(project: Project) -> set[dg.DagsterEventType]:
    """Gives the types of event that may hold such results. Observations are many, so they are read only for dbt."""
    observations = {dg.DagsterEventType.ASSET_OBSERVATION} if "dagster_dbt" in sys.modules else set()
    return {dg.DagsterEventType.ASSET_CHECK_EVALUATION, *observations} if project.settings.other_checks else set()


def check_events(
    events: Iterable[dg.EventLogRecord], run: dg.DagsterRun | None, project: Project, state_name: str
) -> Iterator[CheckEvent]:
    """Yields an event for each batch that other tools' checks judged. Of a retried check, the last result counts."""
    location = location_of_run(run) if run else None
    # A dbt source is in the graph but is nobody's own, so it belongs to the code location that tested it.
    ours = project.specs if run and (not location or state_name.startswith(f"{location}/")) else project.own_assets
    batches: dict[tuple[str, str | None, bool], dict[str, _Result]] = defaultdict(dict)
    for evaluation, event in _results(events, project):
        asset, name = evaluation.asset_key.to_user_string(), evaluation.check_name
        declared = (asset, name) in project.other_checks
        if declared or (asset in ours and not name.startswith(CHECK_PREFIX)):
            partitioned = run and asset in project.specs and project.specs[asset].partitions_def is not None
            partition = evaluation.partition or (run.tags.get("dagster/partition") if run and partitioned else None)
            batches[asset, partition, declared][name] = evaluation, event
    for (asset, partition, declared), results in batches.items():
        *_, (last, event) = results.values()
        judgement = Judgement(
            asset=asset,
            at=series_and_start(project, asset, partition)[1] or time_of(event),
            findings=tuple(_finding(evaluation, project) for evaluation, _ in results.values()),
            partition=partition,
            run_id=event.run_id or None,
            storage_id=last.target_materialization_data.storage_id if last.target_materialization_data else None,
        )
        yield replace(check_event_of(judgement, event, project), foreign=True, declared=declared)


def _results(events: Iterable[dg.EventLogRecord], project: Project) -> Iterator[_Result]:
    """Yields each check's result. dagster-dbt observes a test on every table that it reads, and it counts only once."""
    tests: dict[str, list[_Result]] = defaultdict(list)
    for event in events:
        if command := stored_in(event, DBT_COMMAND, DbtCommand):
            yield from ((result, event) for result in _unit_tests(command, project))
        content = event.asset_observation or evaluation_in(event)
        test, status = _entry(content, "unique_id"), _entry(content, "status")
        if content is None or (test and status == "skipped"):
            continue
        if isinstance(content, dg.AssetCheckEvaluation):
            yield content, event
        elif str(test).startswith("test.") and status in ("pass", "warn", "fail", "error"):
            severity = dg.AssetCheckSeverity.WARN if status == "warn" else dg.AssetCheckSeverity.ERROR
            fields = {"passed": status == "pass", "severity": severity, "metadata": content.metadata}
            tests[test].append((dg.AssetCheckEvaluation(content.asset_key, test.split(".")[2], **fields), event))
    for results in tests.values():
        declared = [r for r in results if (r[0].asset_key.to_user_string(), r[0].check_name) in project.other_checks]
        yield (declared or results)[-1]  # dbt lists the tested table last.


def _unit_tests(command: DbtCommand, project: Project) -> Iterator[dg.AssetCheckEvaluation]:
    """Yields the results of a command's unit tests, for which dagster-dbt has no event."""
    for asset, node in project.dbt_nodes.items() if command.unit_tests else ():
        for name, status in command.unit_tests.get(node.unique_id, {}).items():
            yield dg.AssetCheckEvaluation(
                project.key(asset),
                name,
                passed=status in ("pass", "success"),
                severity=dg.AssetCheckSeverity.ERROR,
                description="it is a unit test of dbt's, whose log has the details.",
            )


def _entry(content: dg.AssetObservation | dg.AssetCheckEvaluation | None, name: str) -> Any:
    return content.metadata[name].value if content and name in content.metadata else None


def _finding(evaluation: dg.AssetCheckEvaluation, project: Project) -> Finding:
    name, policy = evaluation.check_name, project.policies.get(evaluation.asset_key.to_user_string())
    if evaluation.passed:
        return Finding(check=name, rule="asset_check", status="pass", message=f"The check {name} passed.")
    # A description can quote cells. An asset that isn't monitored may hold the private columns of one that is.
    private = policy.private if policy else any(each.private for each in project.policies.values())
    # Only the first line: tools such as pandera go on to print the rows that failed.
    said = one_line(without_personal((evaluation.description or "").strip().partition("\n")[0]), _MAX_SENTENCE)
    if said and private:
        said = "its description may quote a private value, so it is only in Dagster."
    rows = _entry(evaluation, "dagster_dbt/failed_row_count")
    count = rows if isinstance(rows, int) and rows > 0 else None
    return Finding(
        check=name,
        rule="asset_check",
        status="fail",
        severity=Severity.HIGH if evaluation.severity == dg.AssetCheckSeverity.ERROR else Severity.MEDIUM,
        message=f"The check {name} failed"
        + (f" on {counted(count, 'row')}" if count else "")
        + (f": {said}" if said else "."),
        value=count,
    )
