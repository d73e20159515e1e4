"""How a check's findings read in Dagster's UI: one sentence, numbers to plot, and tables."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import dagster as dg

from ...records.alerts.graph import Graph
from ...records.finding import Finding, anomalies_of
from ...records.settings.checks import CHECK_PREFIX
from ...records.wording import counted, markdown_text
from ..internals import evaluation_target
from .subject import Outcome, Result

MAX_ROWS = 50


def evaluations_of(
    key: dg.AssetKey, check: str, outcomes: Sequence[Outcome], *, summary: bool = False, blocking: bool = False
) -> list[dg.AssetCheckEvaluation]:
    """Gives one check's result for each batch and, with `summary`, one more for all of their partitions.

    What wasn't measured gets none, so that Dagster shows the check as skipped. A blocking check passes instead, since
    automation that waits for it would otherwise wait for ever.
    """

    def evaluation(result: Result, outcome: Outcome | None) -> dg.AssetCheckEvaluation:
        made = outcome.materialization if outcome else None
        return dg.AssetCheckEvaluation(
            key,
            CHECK_PREFIX + check,
            passed=result.passed,
            severity=result.severity,
            description=markdown_text(result.description),  # The UI reads it as Markdown.
            metadata=result.metadata,
            partition=outcome.partition if outcome else None,
            target_materialization_data=evaluation_target(made) if made else None,
            blocking=blocking,
        )

    shown = [outcome for outcome in outcomes if blocking or not outcome.results[check].unchecked]
    evaluations = [evaluation(outcome.results[check], outcome) for outcome in shown]
    if summary and (by_partition := {each.partition: each.results[check] for each in shown if each.partition}):
        evaluations.append(evaluation(_summary(by_partition), None))
    return evaluations


def result_of(
    findings: Sequence[Finding],
    *,
    at_risk: Mapping[str, int] | None = None,
    graph: Graph | None = None,
    notes: Sequence[str] = (),
    extra: Mapping[str, Any] | None = None,
) -> Result:
    """One check's result. `at_risk` gives each downstream asset's distance."""
    anomalies = anomalies_of(findings)
    lead = (anomalies or [finding for finding in findings if finding.resolution] or findings)[0]
    harmed = at_risk if at_risk and any(finding.status == "fail" for finding in anomalies) else {}
    sentences = [lead.message]
    if len(anomalies) > 1:
        sentences.append(f"{counted(len(anomalies) - 1, 'more finding')}.")
    if harmed:
        sentences.append(f"{counted(len(harmed), 'asset')} at risk.")

    metadata = {**_numbers(findings), **(extra or {})}
    if lead.severity:
        metadata["severity"] = lead.severity.value
    metadata |= _suspect_rows(anomalies)
    if anomalies or len(findings) > 1:  # The table of a lone pass would only repeat its sentence, at a kilobyte each.
        metadata["findings"] = _findings_table([*anomalies, *(finding for finding in findings if not finding.failed)])
    if harmed and graph:
        metadata["assets at risk"] = _risk_table(harmed, graph)
    return Result(
        passed=not anomalies,
        severity=dg.AssetCheckSeverity.ERROR
        if lead.severity and lead.severity.is_error
        else dg.AssetCheckSeverity.WARN,
        description=" ".join([*sentences, *notes]),
        metadata=metadata,
        unchecked=all(finding.status == "unchecked" for finding in findings),
    )


def _summary(results: Mapping[str, Result]) -> Result:
    """One result for all the partitions of a range run."""
    if len(results) == 1:
        ((partition, result),) = results.items()
        return replace(result, description=f"{partition}: {result.description}")
    failed = {partition: result for partition, result in results.items() if not result.passed}
    total = counted(len(results), "partition")
    if not failed:
        last, result = list(results.items())[-1]
        return Result(True, result.severity, f"All {total} pass. {last}: {result.description}", {})
    worst = max(failed, key=lambda partition: failed[partition].severity == dg.AssetCheckSeverity.ERROR)
    rows = [{"partition": partition, "result": result.description} for partition, result in failed.items()]
    description = f"{len(failed):,} of {total} failed. {worst}: {failed[worst].description}"
    return Result(False, failed[worst].severity, description, {"failed partitions": table_of(rows)})


def _suspect_rows(anomalies: Sequence[Finding]) -> dict[str, Any]:
    """The slice and the SQL of the worst anomaly that has any, as text that can be copied."""
    found = next((each for each in anomalies if each.predicate or each.query), None)
    entries = {"where": found.where, "predicate": found.predicate, "query": found.query} if found else {}
    return {name: value for name, value in entries.items() if value}


def _numbers(findings: Sequence[Finding]) -> dict[str, Any]:
    """The UI plots each name over time, so a name holds the same kind of number in every batch."""
    plotted: dict[str, Finding] = {}
    for finding in findings:
        if finding.metric and finding.value is not None:
            plotted.setdefault(finding.metric, finding)
    numbers: dict[str, Any] = {}
    for metric, finding in plotted.items():
        bounds = {"": finding.value, " expected": finding.expected, " at least": finding.low, " at most": finding.high}
        numbers |= {metric + suffix: _rounded(value) for suffix, value in bounds.items() if _is_finite(value)}
    return numbers


def _is_finite(value: float | None) -> bool:
    return value is not None and abs(value) < float("inf")


def _rounded(value: Any) -> int | float:
    return round(value) if 100 <= abs(value) < 2**53 else float(f"{value:.3g}")


def _findings_table(findings: Sequence[Finding]) -> dg.TableMetadataValue:
    return table_of(
        [
            {"result": f.severity.value if f.severity else f.resolution or f.status, "finding": f.message}
            for f in findings
        ]
    )


def _risk_table(at_risk: Mapping[str, int], graph: Graph) -> dg.TableMetadataValue:
    return table_of(
        [
            {"asset": asset, "steps away": str(distance), "owners": ", ".join(graph.owners.get(asset, ()))}
            for asset, distance in at_risk.items()
        ]
    )


def table_of(rows: Sequence[Mapping[str, str]]) -> dg.TableMetadataValue:
    names = list(rows[0])
    if len(rows) > MAX_ROWS:
        rows = [*rows[:MAX_ROWS], {**dict.fromkeys(names, ""), names[0]: f"and {len(rows) - MAX_ROWS:,} more"}]
    schema = dg.TableSchema([dg.TableColumn(name) for name in names])
    return dg.MetadataValue.table([dg.TableRecord(dict(row)) for row in rows], schema)
