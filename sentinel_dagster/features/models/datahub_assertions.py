"""A judgement as DataHub assertions. Every id and time comes from the judgement, so a repeat overwrites itself."""

from collections.abc import Iterator, Sequence
from datetime import datetime

import datahub.metadata.schema_classes as aspects
from datahub.emitter.mce_builder import datahub_guid, make_assertion_urn
from datahub.emitter.mcp import MetadataChangeProposalWrapper as Proposal

from ...records.checks import CHECK_PREFIX
from ...records.finding import Finding, Severity, anomalies_of
from ...records.judgement import Judgement
from ...records.verdict import verdict_in

MAX_SENTENCES = 20


def id_of(dataset: str, what: str) -> str:
    return "sentinel-" + datahub_guid({"dataset": dataset, "what": what})


def millis(at: datetime) -> int:
    return int(at.timestamp() * 1000)


def time_of(judgement: Judgement, findings: Sequence[Finding]) -> datetime:
    """A table's findings speak of its batch. A verdict speaks of the moment when it was given or accepted."""
    verdict = verdict_in(findings)
    if verdict is None:
        return judgement.at
    return judgement.acceptance.at if judgement.acceptance else verdict.at


def assertion_proposals(dataset: str, judgement: Judgement) -> Iterator[Proposal]:
    for check in dict.fromkeys(finding.check for finding in judgement.findings):
        findings = [finding for finding in judgement.findings if finding.check == check]
        assertion = make_assertion_urn(id_of(dataset, check))
        info = aspects.AssertionInfoClass(
            type="CUSTOM",
            description=CHECK_PREFIX + check,
            customAssertion=aspects.CustomAssertionInfoClass(type="Sentinel", entity=dataset),
            source=aspects.AssertionSourceClass(type="EXTERNAL"),
        )
        run = aspects.AssertionRunEventClass(
            timestampMillis=millis(time_of(judgement, findings)),
            messageId=judgement.partition,
            runId=judgement.run_id or "runless",
            asserteeUrn=dataset,
            assertionUrn=assertion,
            status="COMPLETE",
            result=_result(findings),
            runtimeContext={"partition": judgement.partition} if judgement.partition else None,
        )
        yield Proposal(entityUrn=assertion, aspect=info)
        yield Proposal(entityUrn=assertion, aspect=run)


def _result(findings: Sequence[Finding]) -> aspects.AssertionResultClass:
    anomalies = anomalies_of(findings)
    shown = (anomalies or findings[:1])[:MAX_SENTENCES]
    first = shown[0]
    return aspects.AssertionResultClass(
        type={"pass": "SUCCESS", "fail": "FAILURE", "learning": "INIT", "unknown": "ERROR"}[first.status],
        severity=min(first.severity, Severity.HIGH).value if first.severity and first.status == "fail" else None,
        nativeResults={f"finding {number}": finding.message for number, finding in enumerate(shown, 1)},
    )
