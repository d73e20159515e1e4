"""Turns a judgement into DataHub proposals: assertions and, for a verdict, a tag, an incident and a document.

Every id and time comes from the judgement, so a repeated write overwrites itself.
"""

import json
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime

import datahub.metadata.schema_classes as aspects
from datahub.emitter.mce_builder import datahub_guid, make_assertion_urn, make_ts_millis
from datahub.emitter.mcp import MetadataChangeProposalWrapper as Proposal
from datahub.ingestion.graph.client import DataHubGraph

from ...records.finding import Finding, Severity, anomalies_of
from ...records.judgement import Judgement
from ...records.settings.checks import CHECK_PREFIX
from ...records.stored import Stored, UnreadableRecord
from ...records.wording import counted, listed, markdown_text
from . import CHECK
from .records import LEVELS, MAX_FINDINGS, Level, Verdict, verdict_in

TAGS: Mapping[Level, str] = {"WARN": "urn:li:tag:sentinel-model-warn", "BLOCK": "urn:li:tag:sentinel-model-block"}
ACTOR = "urn:li:corpuser:__datahub_system"

# Visible, since an editor's rich text may drop a comment.
LABEL = "**Model validity (Sentinel):**"
OUR_LINE = re.compile(rf"(\n\n)?^{re.escape(LABEL)}.*$", re.MULTILINE)
MAX_SENTENCES = 20


class _Shown(Stored):
    """The verdict that DataHub shows for one series. The model's assertion holds it as a property."""

    level: Level
    summary: str = ""
    at: int = 0
    """The time of the verdict or of its acceptance, in milliseconds."""

    @classmethod
    def from_property(cls, text: str) -> "_Shown":
        try:
            return cls.from_text(text)
        except UnreadableRecord:  # Earlier releases stored only the summary of a series that didn't pass.
            return cls(level="BLOCK" if text.startswith("BLOCK") else "WARN", summary=text)


def proposals(graph: DataHubGraph, dataset: str, judgement: Judgement, edit_description: bool) -> list[Proposal]:
    """Lists all that is to be written of a judgement, leaving out what the server is too old to know."""
    severities, documents = _is_at_least(graph, (1, 6)), _is_at_least(graph, (1, 4))
    assertion, is_model = make_assertion_urn(id_of(dataset, CHECK)), any(f.check == CHECK for f in judgement.findings)
    known = graph.get_aspect(assertion, aspects.AssertionInfoClass) if is_model else None
    properties = known.customProperties if known else {}
    verdict = verdict_in(judgement.findings)
    if verdict is None:
        return list(assertion_proposals(dataset, judgement, judgement.at, properties, severities=severities))
    entry = _ModelEntry(graph, dataset, verdict, judgement.acceptance.at if judgement.acceptance else verdict.at)
    document = graph.get_aspect(entry.urn("document"), aspects.DocumentInfoClass) if documents else None
    stored = {**(document.customProperties if document else {}), **properties}
    shown = {series: _Shown.from_property(text) for series, text in stored.items()}
    series, at = verdict.series or "verdict", make_ts_millis(max(verdict.at, entry.at))
    if series in shown and at < shown[series].at and not judgement.withdraws:
        return list(assertion_proposals(dataset, judgement, entry.at, properties, severities=severities))
    shown[series] = _Shown(level=verdict.level, summary=verdict.summary, at=at)
    properties = {series: json.dumps(each.pack()) for series, each in shown.items()}
    failing = {series: each for series, each in sorted(shown.items()) if each.level != "PASS"}
    worst = max(failing.values(), key=lambda each: LEVELS.index(each.level), default=_Shown(level="PASS"))
    return [
        *assertion_proposals(dataset, judgement, entry.at, properties, severities=severities),
        *entry.tags(worst.level),
        *entry.incident(worst),
        *(entry.document(document, {series: each.summary for series, each in failing.items()}) if documents else ()),
        *(entry.description(worst.summary) if edit_description else ()),
    ]


def _is_at_least(graph: DataHubGraph, release: tuple[int, int]) -> bool:
    """Says whether the server is at least this release. DataHub Cloud and builds from source always count."""
    config = graph.server_config
    numbers = re.match(r"v?(\d+)\.(\d+)\.", config.service_version or "")
    return config.is_datahub_cloud or not numbers or (int(numbers[1]), int(numbers[2])) >= release


@dataclass(frozen=True)
class _ModelEntry:
    """One model's entry in DataHub. It shows the worst series, so that one region never clears another."""

    graph: DataHubGraph
    dataset: str
    verdict: Verdict
    at: datetime

    @property
    def _stamp(self) -> aspects.AuditStampClass:
        return aspects.AuditStampClass(time=make_ts_millis(self.at), actor=ACTOR)

    def urn(self, entity: str) -> str:
        return f"urn:li:{entity}:{id_of(self.dataset, 'verdict')}"

    def tags(self, level: Level) -> Iterator[Proposal]:
        """Sets the verdict's tag. It writes the whole list of tags back, since older servers can't patch it."""
        aspect = self.graph.get_aspect(self.dataset, aspects.GlobalTagsClass) or aspects.GlobalTagsClass([])
        wanted = [TAGS[level]] if level in TAGS else []
        if wanted != [each.tag for each in aspect.tags if each.tag in TAGS.values()]:
            yield from (Proposal(entityUrn=tag, aspect=aspects.TagKeyClass(tag.rpartition(":")[2])) for tag in wanted)
            theirs = [each for each in aspect.tags if each.tag not in TAGS.values()]
            aspect.tags = [*theirs, *map(aspects.TagAssociationClass, wanted)]
            yield Proposal(entityUrn=self.dataset, aspect=aspect)

    def incident(self, worst: _Shown) -> Iterator[Proposal]:
        incident = self.graph.get_aspect(self.urn("incident"), aspects.IncidentInfoClass)
        active = incident if incident and incident.status.state == "ACTIVE" else None
        if worst.level == "BLOCK":
            active = active or aspects.IncidentInfoClass(
                type="CUSTOM",
                customType="Model validity",
                title=f"The model {self.verdict.model} is no longer valid",
                entities=[self.dataset],
                priority=1,
                status=aspects.IncidentStatusClass(state="ACTIVE", lastUpdated=self._stamp),
                created=self._stamp,
            )
            active.description = markdown_text(worst.summary)
        elif active:
            message = markdown_text(self.verdict.summary)
            active.status = aspects.IncidentStatusClass(state="RESOLVED", lastUpdated=self._stamp, message=message)
        if active:
            yield Proposal(entityUrn=self.urn("incident"), aspect=active)

    def document(self, known: aspects.DocumentInfoClass | None, failing_series: dict[str, str]) -> Iterator[Proposal]:
        if not failing_series and not (known and known.customProperties):
            return
        info = aspects.DocumentInfoClass(
            title=f"Model validity: {self.verdict.model}",
            contents=aspects.DocumentContentsClass(text=_markdown(self.verdict, failing_series)),
            source=aspects.DocumentSourceClass(sourceType="NATIVE"),
            status=aspects.DocumentStatusClass(state="PUBLISHED"),
            relatedAssets=[aspects.RelatedAssetClass(asset=self.dataset)],
            customProperties=failing_series,
            created=known.created if known else self._stamp,
            lastModified=self._stamp,
        )
        yield Proposal(entityUrn=self.urn("document"), aspect=aspects.StatusClass(removed=not failing_series))
        yield Proposal(entityUrn=self.urn("document"), aspect=info)

    def description(self, summary: str) -> Iterator[Proposal]:
        """Keeps one line with the verdict in the model's description, and leaves the rest of the text as it is."""
        ingested = self.graph.get_aspect(self.dataset, aspects.DatasetPropertiesClass)
        edited = self.graph.get_aspect(self.dataset, aspects.EditableDatasetPropertiesClass)
        original = (ingested and ingested.description) or ""
        shown = (edited and edited.description) or original
        theirs = OUR_LINE.sub("", shown)
        wanted = "\n\n".join(filter(None, [theirs, summary and f"{LABEL} {markdown_text(summary)}"]))
        if wanted != shown:
            edited = edited or aspects.EditableDatasetPropertiesClass(created=self._stamp)
            edited.description = None if wanted in (original, "") else wanted
            edited.lastModified = self._stamp
            yield Proposal(entityUrn=self.dataset, aspect=edited)


def _markdown(verdict: Verdict, failing_series: Mapping[str, str]) -> str:
    risks = [f"{risk.level}: {risk.sentence} {risk.next_step}" for risk in verdict.risks[:MAX_FINDINGS]]
    if left_out := len(verdict.risks[MAX_FINDINGS:]):
        risks.append(counted(left_out, "more risk"))
    sections = {
        "Risks": risks,
        "The judge says": [claim.text for claim in (verdict.opinion.claims if verdict.opinion else ())],
        "Could not be verified": verdict.unverified,
        "Consumers": [c.asset + (f" ({listed(c.owners)})" if c.owners else "") for c in verdict.consumers],
        "By partition": [f"{series}: {summary}" for series, summary in failing_series.items() if verdict.series],
    }
    lists = (
        f"## {heading}\n\n" + "\n".join(f"- {markdown_text(line)}" for line in lines)
        for heading, lines in sections.items()
        if lines
    )
    return "\n\n".join([markdown_text(verdict.summary), *lists])


def id_of(dataset: str, what: str) -> str:
    return "sentinel-" + datahub_guid({"dataset": dataset, "what": what})


def assertion_proposals(
    dataset: str, judgement: Judgement, verdict_at: datetime, properties: dict[str, str], *, severities: bool
) -> Iterator[Proposal]:
    """Writes an assertion and a run for each check. The model's is dated `verdict_at`, and holds `properties`."""
    for check in dict.fromkeys(finding.check for finding in judgement.findings):
        findings = [finding for finding in judgement.findings if finding.check == check]
        assertion = make_assertion_urn(id_of(dataset, check))
        info = aspects.AssertionInfoClass(
            type="CUSTOM",
            description=CHECK_PREFIX + check,
            customAssertion=aspects.CustomAssertionInfoClass(type="Sentinel", entity=dataset),
            source=aspects.AssertionSourceClass(type="EXTERNAL"),
            customProperties=properties if check == CHECK else {},
        )
        run = aspects.AssertionRunEventClass(
            timestampMillis=make_ts_millis(verdict_at if check == CHECK else judgement.at),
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
