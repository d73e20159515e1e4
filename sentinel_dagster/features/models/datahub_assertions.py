"""Writes a judgement as DataHub assertions. Every id and time comes from it, so a repeat overwrites itself."""

from collections.abc import Iterator, Sequence
from datetime import datetime

import datahub.metadata.schema_classes as aspects
from datahub.emitter.mce_builder import datahub_guid, make_assertion_urn, make_ts_millis
from datahub.emitter.mcp import MetadataChangeProposalWrapper as Proposal

from ...records.finding import Finding, Severity, anomalies_of
from ...records.judgement import Judgement
from ...records.settings.checks import CHECK_PREFIX
from . import CHECK as MODEL

MAX_SENTENCES = 20


def id_of(dataset: str, what: str) -> str:
    return "sentinel-" + datahub_guid({"dataset": dataset, "what": what})


def assertion_proposals(
    dataset: str, judgement: Judgement, verdict_at: datetime, standing: dict[str, str], *, severities: bool
) -> Iterator[Proposal]:
    """A table's findings speak of its batch, and a model's of `verdict_at`. Its assertion keeps `standing`."""
    for check in dict.fromkeys(finding.check for finding in judgement.findings):
        findings = [finding for finding in judgement.findings if finding.check == check]
        assertion = make_assertion_urn(id_of(dataset, check))
        info = aspects.AssertionInfoClass(
            type="CUSTOM",
            description=CHECK_PREFIX + check,
            customAssertion=aspects.CustomAssertionInfoClass(type="Sentinel", entity=dataset),
            source=aspects.AssertionSourceClass(type="EXTERNAL"),
            customProperties=standing if check == MODEL else {},
        )
        run = aspects.AssertionRunEventClass(
            timestampMillis=make_ts_millis(verdict_at if check == MODEL else judgement.at),
            messageId=judgement.partition,
            runId=judgement.run_id or "runless",
            asserteeUrn=dataset,
            assertionUrn=assertion,
            status="COMPLETE",
            result=_result(findings, severities),
            runtimeContext={"partition": judgement.partition} if judgement.partition else None,
        )
        yield Proposal(entityUrn=assertion, aspect=info)
        yield Proposal(entityUrn=assertion, aspect=run)


def _result(findings: Sequence[Finding], severities: bool) -> aspects.AssertionResultClass:
    shown = (anomalies_of(findings) or findings[:1])[:MAX_SENTENCES]
    status, severity = shown[0].status, shown[0].severity
    return aspects.AssertionResultClass(
        type={"pass": "SUCCESS", "fail": "FAILURE", "unknown": "ERROR"}.get(status, "INIT"),
        severity=min(severity, Severity.HIGH).value if severities and severity and status == "fail" else None,
        nativeResults={f"finding {number}": finding.message for number, finding in enumerate(shown, 1)},
    )
