"""How a check's findings read in Dagster's UI: one sentence, numbers to plot, a picture, and tables."""

from base64 import b64encode
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import dagster as dg

from ...records.alerts.graph import Graph
from ...records.batch import Batch
from ...records.finding import Finding, anomalies_of
from ...records.settings.checks import PROFILE_CHECKS
from ...records.settings.policy import Policy
from ...records.wording import counted, markdown_text
from ...report.chart import chart, small_image
from ...report.periods import picture_of
from ..definitions.project import Project
from .acquire import POSTPONED

MAX_ROWS = 50
MAX_DRAWN = 24
"""The most periods in a picture, which keeps it to about 2 kB."""
PENDING = "to be measured later"
"""The metadata entry of a result that only stands in until the table can be read."""


@dataclass(frozen=True)
class Result:
    """One check's result on one batch, as Dagster's UI shows it."""

    passed: bool
    description: str
    severity: dg.AssetCheckSeverity = dg.AssetCheckSeverity.WARN
    metadata: Mapping[str, Any] = field(default_factory=dict)
    is_measured: bool = True
    blocks: bool = False

    @classmethod
    def not_measured(cls, reason: str, *, yet: bool) -> "Result":
        """Gives a pass that says why it means nothing. A skipped check would hold up Dagster's automation for ever."""
        return cls(True, f"Not measured{' yet' if yet else ''}. {reason}", is_measured=False)


def results_of(
    batch: Batch,
    checks: Sequence[str],
    asset: str,
    project: Project,
    notes: Sequence[str] = (),
    extra: Mapping[str, Mapping[str, Any]] | None = None,
) -> dict[str, Result]:
    """Gives the result of each of these checks on a judged batch. `extra` holds more metadata, by check."""
    at_risk = project.graph.downstream(asset) if batch.anomalies else {}
    results = {}
    for check in checks:
        findings = [finding for finding in batch.findings if finding.check == check]
        result = result_of(
            findings,
            at_risk=at_risk,
            graph=project.graph,
            notes=(*batch.profile.notes, *notes) if check in PROFILE_CHECKS else (),
            extra={**_picture(findings, batch, project.policies[asset]), **(extra or {}).get(check, {})},
        )
        results[check] = replace(result, blocks=project.policies[asset].blocks(check))
    return results


def result_of(
    findings: Sequence[Finding],
    *,
    at_risk: Mapping[str, int] | None = None,
    graph: Graph | None = None,
    notes: Sequence[str] = (),
    extra: Mapping[str, Any] | None = None,
) -> Result:
    """Gives one check's result from its findings. `at_risk` has the distance of each asset downstream.

    The sentence is that of the worst anomaly, of a watched, accepted or adopted change, or else of the first finding.
    """
    anomalies = anomalies_of(findings)
    lead = (anomalies or [f for f in findings if f.watched] or [f for f in findings if f.resolution] or findings)[0]
    pending = {PENDING: True} if lead.rule == POSTPONED else {}
    if all(finding.status == "unchecked" for finding in findings):
        return replace(Result.not_measured(" ".join([lead.message, *notes]), yet=bool(pending)), metadata=pending)

    harmed = at_risk if at_risk and any(finding.status == "fail" for finding in anomalies) else {}
    sentences = [lead.message]
    if len(anomalies) > 1:
        sentences.append(f"{counted(len(anomalies) - 1, 'more finding')}.")
    if harmed:
        sentences.append(f"{counted(len(harmed), 'asset')} at risk.")

    metadata = {**_numbers(findings), **(extra or {}), **pending}
    if lead.severity:
        metadata["severity"] = lead.severity.value
    metadata |= _suspect_rows(anomalies)
    if anomalies or len(findings) > 1:  # The table of a lone pass would only repeat its sentence, at a kilobyte each.
        metadata["findings"] = _findings_table([*anomalies, *(finding for finding in findings if not finding.failed)])
    if harmed and graph:
        metadata["assets at risk"] = _risk_table(harmed, graph)
    severity = dg.AssetCheckSeverity.ERROR if lead.severity and lead.severity.is_error else dg.AssetCheckSeverity.WARN
    return Result(not anomalies, " ".join([*sentences, *notes]), severity, metadata)


def summary_of(results: Mapping[str, Result]) -> Result:
    """Gives one result that stands for those of several partitions."""
    last, result = list(results.items())[-1]
    failed = {partition: each for partition, each in results.items() if not each.passed}
    measured, total = sum(each.is_measured for each in results.values()), counted(len(results), "partition")
    if len(results) == 1 or not measured:
        return replace(result, description=f"{last}: {result.description}")
    if not failed:
        count = f"All {total}" if measured == len(results) else f"The {measured:,} measured of {total}"
        return replace(result, description=f"{count} pass. {last}: {result.description}", metadata={})
    worst = max(failed, key=lambda partition: failed[partition].severity == dg.AssetCheckSeverity.ERROR)
    rows = [{"partition": partition, "result": each.description} for partition, each in failed.items()]
    description = f"{len(failed):,} of {total} failed. {worst}: {failed[worst].description}"
    return replace(failed[worst], description=description, metadata={"failed partitions": table_of(rows)})


def _picture(findings: Sequence[Finding], batch: Batch, policy: Policy) -> dict[str, Any]:
    """Draws the worst anomaly that is about periods. The UI shows an image only inside Markdown."""
    pictures = (picture_of(anomaly, batch, policy) for anomaly in anomalies_of(findings))
    if not (batch.has_results and (series := next(filter(None, pictures), None))):
        return {}
    image = b64encode(small_image(chart(series.window(MAX_DRAWN))).encode()).decode()
    return {"picture": dg.MetadataValue.md(f"{markdown_text(series.title)}\n\n![](data:image/svg+xml;base64,{image})")}


def _suspect_rows(anomalies: Sequence[Finding]) -> dict[str, Any]:
    """Gives the slice and the SQL of the worst anomaly that has any, as text that can be copied."""
    found = next((each for each in anomalies if each.predicate or each.query), None)
    entries = {"where": found.where, "predicate": found.predicate, "query": found.query} if found else {}
    return {name: value for name, value in entries.items() if value}


def _numbers(findings: Sequence[Finding]) -> dict[str, Any]:
    """Gives the numbers that the UI plots over time, so a name must mean the same in every batch."""
    plotted: dict[str, Finding] = {}
    for finding in findings:
        # A restatement's totals are those of other days each time.
        if finding.metric and finding.value is not None and finding.check != "restatement":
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
            {"result": str(f.severity or (f.watched and "watched") or f.resolution or f.status), "finding": f.message}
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
