"""A verdict in DataHub: a tag, an incident, a document and, if asked for, a line in the description."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from datetime import datetime

import datahub.metadata.schema_classes as aspects
from datahub.emitter.mcp import MetadataChangeProposalWrapper as Proposal
from datahub.ingestion.graph.client import DataHubGraph
from datahub.specific.dataset import DatasetPatchBuilder

from ...records.judgement import Judgement
from ...records.verdict import LEVELS, MAX_FINDINGS, Level, Verdict, verdict_in
from ...records.wording import counted, listed, markdown_text
from .datahub_assertions import id_of, millis, time_of

TAGS: Mapping[Level, str] = {"WARN": "urn:li:tag:sentinel-model-warn", "BLOCK": "urn:li:tag:sentinel-model-block"}
ACTOR = "urn:li:corpuser:__datahub_system"

# Visible, since an editor's rich text may drop a comment.
LABEL = "**Model validity (Sentinel):**"
OUR_LINE = re.compile(rf"(\n\n)?^{re.escape(LABEL)}.*$", re.MULTILINE)

AnyProposal = Proposal | aspects.MetadataChangeProposalClass


def verdict_proposals(
    graph: DataHubGraph, dataset: str, judgement: Judgement, *, edit_description: bool
) -> Iterator[AnyProposal]:
    verdict = verdict_in(judgement.findings)
    if verdict is None:
        return
    entry = _Entry(graph, dataset, verdict, time_of(judgement, judgement.findings))
    standing = entry.standing()
    summary = max(standing.values(), key=lambda summary: LEVELS.index(_level_of(summary)), default=None)
    yield from entry.tags(_level_of(summary))
    yield from entry.incident(summary)
    yield from entry.document(standing)
    if edit_description:
        yield from entry.description(summary)


@dataclass(frozen=True)
class _Entry:
    """One model's entry in DataHub. A `summary` is that of its worst series, or None when all of them pass."""

    graph: DataHubGraph
    dataset: str
    verdict: Verdict
    at: datetime

    @property
    def _stamp(self) -> aspects.AuditStampClass:
        return aspects.AuditStampClass(time=millis(self.at), actor=ACTOR)

    def _urn(self, entity: str) -> str:
        return f"urn:li:{entity}:{id_of(self.dataset, 'verdict')}"

    def standing(self) -> dict[str, str]:
        """The summary of each series that doesn't pass, kept in the document: one region mustn't clear another."""
        document = self.graph.get_aspect(self._urn("document"), aspects.DocumentInfoClass)
        standing = dict(document.customProperties if document else {})
        series = self.verdict.series or "verdict"
        standing.pop(series, None)
        if self.verdict.level != "PASS":
            standing[series] = self.verdict.summary
        return dict(sorted(standing.items()))

    def tags(self, level: Level) -> Iterator[AnyProposal]:
        present = self.graph.get_aspect(self.dataset, aspects.GlobalTagsClass)
        ours = {association.tag for association in (present.tags if present else ())} & set(TAGS.values())
        wanted = {TAGS[level]} if level in TAGS else set()
        patch = DatasetPatchBuilder(self.dataset)
        for tag in sorted(ours - wanted):
            patch.remove_tag(tag)
        for tag in wanted - ours:
            yield Proposal(entityUrn=tag, aspect=aspects.TagKeyClass(name=tag.rpartition(":")[2]))
            patch.add_tag(aspects.TagAssociationClass(tag=tag))
        yield from patch.build()

    def incident(self, summary: str | None) -> Iterator[AnyProposal]:
        incident = self.graph.get_aspect(self._urn("incident"), aspects.IncidentInfoClass)
        active = incident if incident and incident.status.state == "ACTIVE" else None
        if summary and _level_of(summary) == "BLOCK":
            active = active or aspects.IncidentInfoClass(
                type="CUSTOM",
                customType="Model validity",
                title=f"The model {self.verdict.model} is no longer valid",
                entities=[self.dataset],
                priority=1,
                status=aspects.IncidentStatusClass(state="ACTIVE", lastUpdated=self._stamp),
                created=self._stamp,
            )
            active.description = markdown_text(summary)
        elif active:
            message = markdown_text(self.verdict.summary)
            active.status = aspects.IncidentStatusClass(state="RESOLVED", lastUpdated=self._stamp, message=message)
        if active:
            yield Proposal(entityUrn=self._urn("incident"), aspect=active)

    def document(self, standing: dict[str, str]) -> Iterator[AnyProposal]:
        known = self.graph.get_aspect(self._urn("document"), aspects.DocumentInfoClass)
        if not standing and not (known and known.customProperties):
            return
        info = aspects.DocumentInfoClass(
            title=f"Model validity: {self.verdict.model}",
            contents=aspects.DocumentContentsClass(text=_markdown(self.verdict, standing)),
            source=aspects.DocumentSourceClass(sourceType="NATIVE"),
            status=aspects.DocumentStatusClass(state="PUBLISHED"),
            relatedAssets=[aspects.RelatedAssetClass(asset=self.dataset)],
            customProperties=standing,
            created=known.created if known else self._stamp,
            lastModified=self._stamp,
        )
        yield Proposal(entityUrn=self._urn("document"), aspect=aspects.StatusClass(removed=not standing))
        yield Proposal(entityUrn=self._urn("document"), aspect=info)

    def description(self, summary: str | None) -> Iterator[AnyProposal]:
        """An edited description hides the ingested one, so ours starts from that, and steps aside for it again."""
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


def _level_of(summary: str | None) -> Level:
    """A summary starts with its level."""
    return next((level for level in LEVELS if (summary or "").startswith(level)), "PASS")


def _markdown(verdict: Verdict, standing: Mapping[str, str]) -> str:
    risks = [f"{risk.level}: {risk.sentence} {risk.next_step}" for risk in verdict.risks[:MAX_FINDINGS]]
    if left_out := len(verdict.risks[MAX_FINDINGS:]):
        risks.append(counted(left_out, "more risk"))
    sections = {
        "Risks": risks,
        "The judge says": [claim.text for claim in (verdict.opinion.claims if verdict.opinion else ())],
        "Could not be verified": verdict.unverified,
        "Consumers": [c.asset + (f" ({listed(c.owners)})" if c.owners else "") for c in verdict.consumers],
        "By partition": [f"{series}: {summary}" for series, summary in standing.items() if verdict.series],
    }
    lists = (
        f"## {heading}\n\n" + "\n".join(f"- {markdown_text(line)}" for line in lines)
        for heading, lines in sections.items()
        if lines
    )
    return "\n\n".join([markdown_text(verdict.summary), *lists])
